"""Gradient-based kernel dimension reduction."""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Float

from dimred._core import (
    Faults,
    Names,
    Status,
    as_count,
    as_data,
    as_option,
    as_weights,
    checked,
    column_names,
    fault,
    fixed_at_zero,
    inherited,
    matmul,
    or_ones,
    positive,
    safe_sqrt,
    sum_blocks,
    weight_faults,
)
from dimred.kernels import RBF
from dimred.kernels._features import as_landmarks, nystrom, ridge_solve, unsolved
from dimred.kernels._gram import as_kernel, kernel_faults
from dimred.kernels._response import Response, as_response
from dimred.kernels._subset import subset
from dimred.linalg._dense import standard
from dimred.projection._linear import Projection, no_variance

_EXACT_ROWS, _LANDMARKS = 2000, 1000


class GKDR(Projection):
    """The orthonormal directions along which a kernel regression changes most. `eigenvalues` are its squared slopes.

    Attributes:
        kernel: The kernel on the rows, with its bandwidth resolved.
    """

    kernel: RBF


def gkdr(
    x: Any,
    y: Any = None,
    n_components: int | None = None,
    *,
    n_classes: int | None = None,
    weights: Any = None,
    kernel: RBF | None = None,
    kernel_y: Any = None,
    ridge: Any = 1e-5,
    n_landmarks: int | None = None,
) -> GKDR:
    """Gradient-based KDR: the top eigenvectors of ∑_i D_iᵀFD_i / n (Fukumizu and Leng, 2014).

    F = (K + nεI)⁻¹K_Y(K + nεI)⁻¹, and row j of D_i is K_ij(x_j − x_i)/s². That is the mean outer product of the
    gradient of a kernel ridge regression of y's features on x. Differentiable in `x`, real targets, `weights`, the
    kernels and `ridge`. With m landmarks, or m = n, and r classes or r ≤ 128 for targets, the time is O(nm(m + rp)).

    Args:
        x: n×p rows, in comparable units.
        y: A label, a real target or a row of targets for each row.
        n_components: d, which must be given.
        n_classes: If given, the labels are codes in `[0, n_classes)`, and may be traced.
        weights: A frequency for each row.
        kernel: An `RBF` on the rows; by default with their median distance.
        kernel_y: On `y`. By default `Delta()` for classes and `RBF()` for floats.
        ridge: ε.
        n_landmarks: The rank of the factor that stands for K. By default K is exact up to 2,000 rows, and has rank
            1,000 beyond.

    >>> fit = gkdr([[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]], [0.5, 0.5, 2.0, 2.0], 1)
    >>> abs(fit.components).round(3).tolist()
    [[1.0, 0.0]]
    """
    rows = as_data("x", x)
    k, counts = as_dimension(n_components, rows), as_weights(weights, rows)
    response = as_response(y, rows, counts, n_classes, kernel_y, centering=False)
    return gradient_directions(rows, response, counts, k, column_names(x), kernel, ridge, n_landmarks)


def gradient_directions(
    x: Array,
    response: Response,
    weights: Array | None,
    k: int,
    names: Names,
    kernel: RBF | None = None,
    ridge: Any = 1e-5,
    n_landmarks: int | None = None,
) -> GKDR:
    """`gkdr` of converted data."""
    gaussian = as_kernel("kernel", kernel, "x", x)
    if not isinstance(gaussian, RBF):
        raise ValueError(f"`kernel` must be a `kernels.RBF`, whose gradient the method is made of, not {kernel!r}.")
    size = as_landmarks(n_landmarks, x, _EXACT_ROWS, _LANDMARKS)
    return _gkdr(x, response, weights, gaussian, as_option("ridge", ridge, x.dtype), k, size, names)


def as_dimension(n_components: int | None, rows: Array) -> int:
    """Check the size of a subspace that has no natural one."""
    if n_components is None:
        raise ValueError("`n_components` must be given: this method has no natural number of them.")
    return as_count("n_components", n_components, rows.shape[1], "the number of columns")


@checked("k", "n_landmarks", "names", brief=True)
def _gkdr(
    x: Array,
    response: Response,
    weights: Array | None,
    kernel: RBF,
    ridge: Array,
    k: int,
    n_landmarks: int | None,
    names: Names,
) -> tuple[GKDR, Faults]:
    counts = fixed_at_zero(or_ones(weights, x))
    faults = [*kernel_faults(kernel, "x", x), *weight_faults(weights), *positive(ridge=ridge)]
    shares, kernel = counts / counts.sum(), kernel.resolved(x, counts)
    anchor = x[jnp.argmax(counts)]
    mean = anchor + matmul(shares, x - anchor[None])
    rows, roots = (x - mean[None]) / kernel.bandwidth, safe_sqrt(shares)[:, None]
    targets, found = response.features, inherited("y", response)
    unit = RBF(jnp.ones_like(ridge))
    if n_landmarks is None:
        centers, cross = rows, unit.matrix(rows, rows)
        coefficients = roots * ridge_solve(roots * cross * roots.T, ridge, roots * targets)
    else:
        chosen, masses = subset(counts, n_landmarks)
        factor = nystrom(unit, rows, chosen, masses)
        centers, cross, features = rows[chosen], factor.cross, roots * factor.features
        slopes = ridge_solve(matmul(features.T, features), ridge, matmul(features.T, roots * targets))
        coefficients = matmul(factor.basis, slopes)
    products = _gradient_products(rows, centers, roots * cross, coefficients)
    pairs = standard(products, k)
    fit = GKDR(pairs.vectors.T, mean, pairs.values / kernel.bandwidth**2, names, kernel, status=pairs.status)
    constant = no_variance(((roots * rows) ** 2).sum())
    return fit, [*faults, *found, unsolved(products), constant, fault(Status.APPROXIMATE, n_landmarks is not None)]


def _gradient_products(
    rows: Float[Array, "n p"], centers: Float[Array, "m p"], cross: Float[Array, "n m"], coefficients: Array
) -> Float[Array, "p p"]:
    """∑ g gᵀ over the rows and the columns a of `coefficients`, with g_i = ∑_j K_ij a_j (c_j − x_i).

    The closed form in F = aaᵀ is quicker, but squares the cancellation in these sums, which float32 cannot bear.
    """
    width, extended = rows.shape[1], jnp.hstack([centers, jnp.ones_like(centers[:, :1])])

    def block(columns: Array, fresh: Array) -> Array:
        table = (columns * fresh[:, None]).T[:, :, None] * extended[:, None]
        sums = matmul(cross, table.reshape(len(centers), -1)).reshape(len(rows), -1, width + 1)
        gradients = (sums[:, :, :-1] - sums[:, :, -1:] * rows[:, None]).reshape(-1, width)
        return matmul(gradients.T, gradients)

    return sum_blocks(block, coefficients.T, max(1, 2**23 // rows.size))
