"""Principal component analysis."""

import dataclasses
import sys
from typing import Any, Self

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from dimred._core import (
    Faults,
    Names,
    Status,
    as_array,
    as_count,
    as_csr,
    as_data,
    as_new_rows,
    as_weights,
    checked,
    column_names,
    each_batch,
    eps,
    fault,
    inherited,
    is_concrete,
    is_large_file,
    is_source,
    is_sparse,
    matmul,
    non_finite,
    one_of,
    require_memory,
    safe_divide,
    static,
)
from dimred.projection._linear import Projection, no_variance
from dimred.projection._principal_axes import Axes, axes_of_moments, axes_of_rows, choose_route
from dimred.projection._sparse_axes import SparseData, as_sparse_data, axes_of_sparse, sparse_route
from dimred.stats import Moments, moments


class PCA(Projection):
    """Principal components. `components` are orthonormal and `eigenvalues` are the variances along them (divisor n).

    Attributes:
        total_variance: The sum of all eigenvalues, those dropped included.
        scale: What each column is divided by after centring: its deviation with `scale=True`, otherwise 1.
        whitening: With `whiten=True`, the d×d matrix that gives the codes unit variance; otherwise `None`.
        method: The route that was taken.
        n_steps: The steps of the iterative route; 0 on the others.
        residual: The relative residual of the iterative route; 0 on the others.
    """

    total_variance: Array
    scale: Array = dataclasses.field(repr=False)
    whitening: Array | None = dataclasses.field(repr=False)
    n_steps: Array = dataclasses.field(repr=False)
    residual: Array = dataclasses.field(repr=False)
    method: str = static()

    @property
    def explained_variance_ratio(self) -> Array:
        """Each component's share of the total variance."""
        return safe_divide(self.eigenvalues, self.total_variance[..., None])

    def inverse_transform(self, z: Any) -> Array:
        """The rows, in the original units, that the n×d codes `z` stand for."""
        self._require_single("inverse_transform")
        return _inverse_transform(self, as_new_rows("z", z, len(self.components), self.mean.dtype))

    def n_components_for(self, share: float) -> int:
        """The fewest components that hold `share` of the variance. It is a size, so the fit must be concrete."""
        self._require_single("n_components_for")
        if not is_concrete((self.eigenvalues, share)):
            raise ValueError("`n_components_for` gives a size, so it cannot be called on a traced fit or `share`.")
        if not 0 < share <= 1:
            raise ValueError(f"`share` must lie in (0, 1], but is {share}.")
        held, total = np.cumsum(np.asarray(self.eigenvalues, np.float64)), float(self.total_variance)
        enough = held >= (share - 32 * eps(self.mean)) * total
        if not enough[-1]:
            raise ValueError(f"`share` is {share}, but these components hold {held[-1] / total:.4g}. Fit more of them.")
        return int(enough.argmax()) + 1

    def _encode(self, x: Any) -> Array:
        codes = self._centered_times(x, (self.components / self.scale[None]).T)
        return codes if self.whitening is None else matmul(codes, self.whitening)

    def _select(self, k: int, signs: Array) -> Self:
        whitening = None if self.whitening is None else self.whitening[:k, :k] * signs[:, None] * signs[None]
        return super()._select(k, signs).replace(whitening=whitening)


def pca(
    x: Any,
    n_components: int | None = None,
    *,
    weights: Any = None,
    scale: bool = False,
    whiten: bool = False,
    method: str = "auto",
    key: Array | None = None,
) -> PCA:
    """Principal component analysis: the top eigenvectors A of the covariance, and the codes z = A(x − μ).

    Differentiable in `x` and `weights`, at tied eigenvalues too. The cost is O(np·min(n, p)), or O(npd) a step on
    the iterative route.

    Args:
        x: n×p rows, dense or SciPy sparse; or their `stats.moments`; or a memory-mapped array or a source of batches,
            which are read in one pass as `stats.moments` reads them.
        n_components: d; min(n, p) by default.
        weights: A frequency for each row.
        scale: Whether to divide each column by its standard deviation first. A constant column is left as it is.
        whiten: Whether to give the codes unit variance. A component with no variance gets the code 0.
        method: `"covariance"` for tall data, `"gram"` for wide data, `"iterative"` for a few components of data that
            is large both ways. `"auto"` chooses from the shape.
        key: Draws the start of the iterative route; a fixed draw by default.

    >>> fit = pca([[0.0, 0.0], [3.0, 4.0], [6.0, 8.0]], 1)
    >>> [round(value, 3) for value in fit.components[0].tolist()], round(float(fit.explained_variance_ratio[0]), 3)
    ([0.6, 0.8], 1.0)
    """
    method = one_of("method", method, "auto", "covariance", "gram", "iterative")
    if is_sparse(x):
        x = as_csr("x", x)
        method = sparse_route(x, _size(n_components, x.shape)) if method == "auto" else method
        if method == "gram":
            raise ValueError('`x` is sparse, so `method` is "covariance" or "iterative".')
        if method == "iterative":
            return _sparse_pca(x, _size(n_components, x.shape), weights, key, bool(scale), bool(whiten))
    is_tall_file = is_large_file(x) and method in ("auto", "covariance") and x.shape[1] <= len(x)
    if is_sparse(x) or is_tall_file:
        n_components, x, weights = _size(n_components, x.shape), moments(x, weights=weights), None
    if isinstance(x, Moments) or is_source(x):
        return _of_summary(x, n_components, weights, bool(scale), bool(whiten), method)
    rows = as_data("x", x)
    k = _size(n_components, rows.shape)
    method = choose_route(rows, k) if method == "auto" else method
    if method != "iterative":
        side = rows.shape[method == "covariance"]
        require_memory(side, side, rows, 'Ask for fewer components, with `method="iterative"`.', copies=4)
    return _pca_of_rows(rows, as_weights(weights, rows), key, k, bool(scale), bool(whiten), method, column_names(x))


def _of_summary(x: Any, n_components: int | None, weights: Any, scale: bool, whiten: bool, method: str) -> PCA:
    """PCA of moments, or of the batches that they are merged from."""
    if method not in ("auto", "covariance") or (weights is not None and isinstance(x, Moments)):
        raise ValueError(
            'When `x` is moments or batches, give `weights` to `stats.moments`, and `method` is "covariance".'
        )
    if not isinstance(x, Moments):
        _n_components(n_components, sys.maxsize, "any size")  # before the pass, which may be the only one
        x = (
            moments(x, weights=weights)
            if weights is not None
            else moments(batch._replace(y=None) for batch in each_batch(x))
        )
    x._require_single("pca")
    return _pca_of_moments(x, _n_components(n_components, len(x.origin), "the number of columns"), scale, whiten)


def _sparse_pca(x: Any, k: int, weights: Any, key: Array | None, scale: bool, whiten: bool) -> PCA:
    like = as_array("x", x.data[:0])
    require_memory(sum(x.shape), k, like, "Ask for fewer components.", copies=4)
    weights = as_weights(weights, jnp.zeros((x.shape[0], 0), like.dtype))
    return _pca_of_sparse(as_sparse_data("x", x), weights, key, k, scale, whiten)


def _size(given: int | None, shape: tuple[int, ...]) -> int:
    return _n_components(given, min(shape), f"the smaller side of `x`, whose shape is {shape}")


def _n_components(given: int | None, most: int, limit: str) -> int:
    if isinstance(given, float) and 0 < given < 1:
        raise ValueError(f"`n_components` is a count. For a share, use `fit.truncate(fit.n_components_for({given}))`.")
    return most if given is None else as_count("n_components", given, most, limit)


@checked("k", "scale", "whiten", "method", "names", brief=True)
def _pca_of_rows(
    x: Array, weights: Array | None, key: Array | None, k: int, scale: bool, whiten: bool, method: str, names: Names
) -> tuple[PCA, Faults]:
    return _result(*axes_of_rows(x, weights, k, scale, method, key), whiten, method, names)


@checked("k", "scale", "whiten", brief=True)
def _pca_of_moments(x: Moments, k: int, scale: bool, whiten: bool) -> tuple[PCA, Faults]:
    axes, faults = axes_of_moments(x, k, scale)
    return _result(axes, inherited("x", x) + faults, whiten, "covariance", x.feature_names)


@checked("k", "scale", "whiten")
def _pca_of_sparse(
    x: SparseData, weights: Array | None, key: Array | None, k: int, scale: bool, whiten: bool
) -> tuple[PCA, Faults]:
    return _result(*axes_of_sparse(x, weights, k, scale, key), whiten, "iterative", None)


def _result(axes: Axes, faults: Faults, whiten: bool, method: str, names: Names) -> tuple[PCA, Faults]:
    pairs = axes.pairs
    # Variance at the level of the rounding of the data's own values is no variance either.
    rounding = matmul((eps(axes.mean) * axes.mean / axes.scale) ** 2, pairs.vectors**2) / 4
    real = pairs.values > jnp.maximum(pairs.resolution, rounding)
    fit = PCA(
        components=pairs.vectors.T,
        mean=axes.mean,
        eigenvalues=jnp.where(pairs.values < 0, 0, pairs.values),
        feature_names=names,
        total_variance=axes.total_variance,
        scale=axes.scale,
        whitening=pairs.inverse_roots(real) if whiten else None,
        n_steps=pairs.n_steps,
        residual=pairs.residual,
        method=method,
        status=pairs.status,
    )
    return fit, [*faults, no_variance(axes.total_variance), fault(Status.RANK_DEFICIENT, ~real)]


@checked(per_row=True)
def _inverse_transform(fit: PCA, z: Array) -> tuple[Array, Faults]:
    faults = [*inherited("fit", fit), *non_finite(z=z)]
    if fit.whitening is not None:
        # The inverse of a diagonal matrix, to first order in its other entries, which are 0 but have derivatives.
        roots = safe_divide(1, jnp.diag(fit.whitening))
        z = matmul(z, 2 * jnp.diag(roots) - roots[:, None] * fit.whitening * roots[None])
    return fit.mean[None] + matmul(z, fit.components * fit.scale[None]), faults
