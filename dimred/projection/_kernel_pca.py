"""Kernel principal component analysis."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from dimred._core import (
    Faults,
    Status,
    as_count,
    as_data,
    as_weights,
    checked,
    column_names,
    eps,
    fault,
    inherited,
    matmul,
    one_of,
    replicated,
    require_memory,
    safe_sqrt,
    take_rows,
)
from dimred.kernels._gram import as_kernel, centered, unbounded
from dimred.kernels._subset import subset
from dimred.linalg import Eigenpairs
from dimred.linalg._dense import inverse_root, standard
from dimred.linalg._eigenpairs import ROUNDING, eigenpairs
from dimred.linalg._iterative import Search, search, spectrum_of, unconverged
from dimred.projection._kernel_projection import PER_ROW, KernelProjection, Sample, projection, route, sample
from dimred.projection._linear import no_variance
from dimred.projection._principal_axes import axes_of_rows
from dimred.stats._kernel_sums import typical_value

_SPARE_VECTORS = 16  # a wide block costs little beside the kernel itself, and saves passes over it


class KernelPCA(KernelProjection):
    """Kernel principal components. `eigenvalues` are the variances of the codes.

    Attributes:
        n_steps: The passes over the kernel on the iterative route; 0 on the others.
        residual: The relative residual of the iterative route; 0 on the others.
    """

    n_steps: Array = dataclasses.field(repr=False)
    residual: Array = dataclasses.field(repr=False)


def kernel_pca(
    x: Any,
    n_components: int,
    *,
    kernel: Any = None,
    weights: Any = None,
    method: str = "auto",
    n_landmarks: int | None = None,
    key: Array | None = None,
) -> KernelPCA:
    """Kernel PCA: the top eigenpairs of HKH/n, with codes of variance λ (Schölkopf, Smola and Müller, 1998).

    A component whose eigenvalue is not positive, as an indefinite kernel can give, has the code 0. Differentiable in
    `x`, the kernel and the positive `weights`.

    Args:
        x: n×p rows, or their n×n Gram matrix with `kernels.Precomputed()`.
        n_components: d.
        kernel: A kernel or a function of two rows; `RBF()` with the median bandwidth by default.
        weights: A frequency for each row. A row of weight 0 is placed like a new one.
        method: `"dense"` takes O(n³) time. `"iterative"` is as exact, in O(n²) time and linear memory. `"nystrom"`
            approximates a positive definite kernel through landmarks, in linear time. `"auto"` takes the quicker
            exact route, or the landmarks if their number is given.
        n_landmarks: 2,000 by default.
        key: Draws the landmarks or the iterative start; a fixed draw by default.

    >>> from dimred.kernels import Linear
    >>> kernel_pca([[0.0], [1.0], [5.0]], 1, kernel=Linear()).embedding.round().tolist()
    [[-2.0], [-1.0], [3.0]]
    """
    rows = as_data("x", x)
    n, method = len(rows), one_of("method", method, "auto", "dense", "iterative", "nystrom")
    k = as_count("n_components", n_components, n, "the number of rows")
    method, m = route(method, n_landmarks, n, "iterative" if n > 300 + 20 * k else "dense")
    as_count("n_components", k, m, "the number of landmarks")
    if method != "iterative":
        require_memory(n, m, rows, 'Use `method="iterative"` with fewer components, or fewer landmarks.', copies=4)
    data = sample(rows, as_kernel("kernel", kernel, "x", rows), as_weights(weights, rows), column_names(x))
    if method == "nystrom":
        return _nystrom(data, key, k, m)
    if method == "dense":
        return _exact(data, None, k)
    return _exact(data, search(_operator(data), n, k, rows.dtype, key=key, spare=_SPARE_VECTORS), k)


def _operator(data: Sample) -> Any:
    return jax.tree_util.Partial(_centered_times, data)


def _centered_times(data: Sample, vectors: Array) -> Array:
    """√S HKHᵀ √S times vectors, with S the shares: the weighted form of HKH/n."""
    shares, roots = data.shares[:, None], safe_sqrt(data.shares)[:, None]
    vectors *= roots
    image = data.kernel.gram_times(data.x, vectors - shares * vectors.sum(0, keepdims=True))
    return roots * (image - matmul(shares.T, image))


@checked("k", per_row=PER_ROW, brief=True)
def _exact(data: Sample, state: Search | None, k: int) -> tuple[KernelPCA, Faults]:
    reference, roots = data.kernel.reference(data.x), safe_sqrt(data.shares)[:, None]
    if state is None:
        gram = data.features(reference, lambda values: values)
        matrix = replicated(roots * centered(gram, gram, data.shares) * roots.T)
        pairs, faults = standard((matrix + matrix.T) / 2, k), unbounded("kernel", gram)
    else:
        pairs = eigenpairs(_operator(data), None, spectrum_of(state), k)
        faults = [*unbounded("kernel", state.image), unconverged(pairs)]
    # Centring cancels the kernel's own size, and leaves its rounding behind.
    rounding = ROUNDING * eps(roots) * jnp.abs(typical_value(data.kernel, data.x, data.counts)) / len(roots) ** 0.5
    real = pairs.values > jnp.maximum(pairs.resolution, rounding)
    coefficients = roots * matmul(pairs.vectors, pairs.inverse_roots(real))
    coefficients -= data.shares[:, None] * coefficients.sum(0, keepdims=True)
    return _result(data, reference, coefficients, pairs, real, "dense" if state is None else "iterative", faults)


@checked("k", "m", per_row=PER_ROW, brief=True)
def _nystrom(data: Sample, key: Array | None, k: int, m: int) -> tuple[KernelPCA, Faults]:
    """PCA of the features K_mm^(−1/2) k(x), whose inner products are the kernel's within the landmarks' span."""
    chosen, counts = subset(data.counts, m, key)
    reference, used = data.kernel.reference(data.x, chosen), (counts > 0).astype(counts.dtype)
    gram = data.kernel.matrix(take_rows(data.x, chosen), reference) * used[:, None] * used[None]
    jitter = ROUNDING * eps(gram) * lax.stop_gradient(jnp.trace(gram))
    whitener, _ = inverse_root(gram + jnp.where(jitter == 0, 1, jitter) * jnp.eye(m, dtype=gram.dtype))
    whitener *= used[None]
    message = '`kernel` is not positive definite, which landmarks need. Use `method="iterative"`.'
    faults = [*unbounded("kernel", gram), fault(Status.NOT_POSITIVE_DEFINITE, jnp.isnan(whitener), message)]
    features = data.features(reference, matmul, whitener.T)
    pairs = axes_of_rows(features, data.counts, k, False, "covariance")[0].pairs
    real = pairs.values > pairs.resolution
    coefficients = jnp.where(real[None], matmul(whitener.T, pairs.vectors), 0)
    return _result(data, reference, coefficients, pairs, real, "nystrom", faults)


def _result(
    data: Sample, reference: Array, coefficients: Array, pairs: Eigenpairs, real: Array, method: str, faults: Faults
) -> tuple[KernelPCA, Faults]:
    fit, first = projection(data, reference, coefficients, pairs.values, method)
    fit = KernelPCA(**vars(fit), n_steps=pairs.n_steps, residual=pairs.residual)
    flags = [
        *inherited("x", pairs),
        no_variance(real.sum(dtype=coefficients.dtype)),
        fault(Status.RANK_DEFICIENT, ~real),
    ]
    return fit, first + faults + flags
