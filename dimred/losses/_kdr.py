"""The kernel conditional covariance of a response given the codes."""

from typing import Any

import jax
from jaxtyping import Array, Float

from dimred._core import (
    Faults,
    Record,
    as_data,
    as_option,
    as_weights,
    checked,
    fixed_at_zero,
    inherited,
    matmul,
    one_of,
    or_ones,
    positive,
    safe_sqrt,
    static,
    weight_faults,
)
from dimred.kernels import Kernel
from dimred.kernels._features import as_landmarks, nystrom, ridge_solve, unsolved
from dimred.kernels._gram import as_kernel, centered, kernel_faults
from dimred.kernels._response import Response, as_response
from dimred.kernels._subset import subset

DEFAULT_RIDGE = 1e-3
_EXACT_ROWS, _LANDMARKS = 1000, 256


def kdr(
    z: Any,
    y: Any,
    *,
    n_classes: int | None = None,
    weights: Any = None,
    kernel: Any = None,
    kernel_y: Any = None,
    ridge: Any = DEFAULT_RIDGE,
    criterion: str = "trace",
    n_landmarks: int | None = None,
) -> Array:
    """Tr C for C = εG_Y(G_Z + nεI)⁻¹, with centred Gram matrices: what the codes leave unexplained of `y`.

    C is the kernel conditional covariance of Fukumizu, Bach and Jordan (2009). Differentiable in the codes, real
    targets, the weights, the kernels and `ridge`. The time is O(n³), or O(nm²) with m landmarks.

    Args:
        z: n×d codes.
        y: A label, a real target or a row of targets for each row.
        n_classes: If given, the labels are codes in `[0, n_classes)`, and may be traced.
        weights: A frequency for each row; 0 masks padding.
        kernel: On the codes. By default a Gaussian with their median distance, so that their scale does not matter.
        kernel_y: On `y`. By default `Delta()` for classes and `RBF()` for floats.
        ridge: ε.
        criterion: `"trace"`, or `"hilbert_schmidt"` for Tr C².
        n_landmarks: The rank of the factor that stands for G_Z. By default G_Z is exact up to 1,000 rows, and has
            rank 256 beyond.

    >>> round(float(kdr([[0.0], [1.0], [0.0], [1.0]], [0, 0, 1, 1])), 4)  # nothing is explained
    0.5
    """
    codes = as_data("z", z)
    options = as_criterion(as_kernel("kernel", kernel, "z", codes), ridge, criterion, n_landmarks, codes)
    counts = as_weights(weights, codes)
    return _kdr(codes, as_response(y, codes, counts, n_classes, kernel_y, centering=True), counts, options)


class Criterion(Record):
    """The options of the loss."""

    kernel: Kernel
    ridge: Array
    squared: bool = static()
    n_landmarks: int | None = static()

    def against(self, response: Response, z: Array, weights: Array | None) -> tuple["KDRLoss", Faults]:
        """The loss for this response, with the kernel's defaults taken from the codes `z`."""
        counts = fixed_at_zero(or_ones(weights, z))
        shares = counts / counts.sum()
        landmarks = None if self.n_landmarks is None else subset(counts, self.n_landmarks)
        resolved = self.replace(kernel=self.kernel.for_centering(z, counts))
        faults = [
            *weight_faults(weights),
            *self.kernel.faults(),
            *positive(ridge=self.ridge),
            *inherited("y", response),
        ]
        return KDRLoss(resolved, shares, _deviations(response.features, shares), landmarks), faults


class KDRLoss(Record):
    """Maps codes to the loss and its gradient. `targets` is Ψ, with ΨΨᵀ = G_Y / n."""

    criterion: Criterion
    shares: Array
    targets: Array
    landmarks: tuple[Array, Array] | None

    def __call__(self, z: Float[Array, "n d"]) -> tuple[Array, Float[Array, "n d"]]:
        return jax.value_and_grad(self.value)(z)

    def value(self, z: Float[Array, "n d"]) -> Array:
        """The loss alone."""
        kernel, ridge, targets = self.criterion.kernel, self.criterion.ridge, self.targets
        if self.landmarks is None:
            gram, roots = kernel.matrix(z, kernel.reference(z)), safe_sqrt(self.shares)
            gram = centered(gram, gram, self.shares) * roots[:, None] * roots[None]
            left = ridge * ridge_solve(gram, ridge, targets)
        else:
            features = _deviations(nystrom(kernel, z, *self.landmarks).features, self.shares)
            left = targets - matmul(
                features, ridge_solve(matmul(features.T, features), ridge, matmul(features.T, targets))
            )
        return (matmul(targets.T, left) ** 2).sum() if self.criterion.squared else (targets * left).sum()

    @property
    def largest(self) -> Array:
        """The loss of codes that explain nothing."""
        targets = self.targets
        return (matmul(targets.T, targets) ** 2).sum() if self.criterion.squared else (targets**2).sum()


def as_criterion(kernel: Kernel, ridge: Any, criterion: str, n_landmarks: int | None, rows: Array) -> Criterion:
    """Convert the options of the loss."""
    squared = one_of("criterion", criterion, "trace", "hilbert_schmidt") == "hilbert_schmidt"
    size = as_landmarks(n_landmarks, rows, _EXACT_ROWS, _LANDMARKS)
    return Criterion(kernel, as_option("ridge", ridge, rows.dtype), squared, size)


def _deviations(features: Float[Array, "n m"], shares: Float[Array, " n"]) -> Float[Array, "n m"]:
    return safe_sqrt(shares)[:, None] * (features - matmul(shares[None], features))


@checked()
def _kdr(z: Array, response: Response, weights: Array | None, criterion: Criterion) -> tuple[Array, Faults]:
    loss, faults = criterion.against(response, z, weights)
    value = loss.value(z)
    return value, [*kernel_faults(criterion.kernel, "z", z), *faults, unsolved(value)]
