"""Principal axes of sparse rows, which are centred and scaled only inside their products."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from dimred._core import Faults, Record, SparseRows, as_array, as_sparse_rows, matmul, overflow, weight_faults
from dimred.linalg._eigenpairs import Spectrum
from dimred.linalg._iterative import search, spectrum_of, unconverged
from dimred.projection._principal_axes import Axes, column_units, in_layers, outside, unresolvable
from dimred.stats._moments import above_rounding

_SAMPLE_ROWS = 63
_PANEL_ROWS = 2**14
_PANEL_ENTRIES = 128  # of a column in a panel, at least, on average
_ENTRY_COST = 400  # dense multiplications that take as long as an entry does for one vector, over a whole iteration


class SparseData(Record):
    """The rows less `origin`, and their transpose, since a gather is far quicker than a scatter.

    `columns` stacks the transposes of panels of rows, so that what each of them gathers stays in the cache.
    """

    rows: SparseRows
    columns: SparseRows
    origin: Array

    def column_sums(self, vectors: Array, values: Array | None = None) -> Array:
        """Xᵀ times `vectors`, with other `values` in the places of those of `columns` if they are given."""
        columns = self.columns if values is None else self.columns.replace(values=values)
        return (columns @ vectors).reshape(-1, len(self.origin), vectors.shape[1]).sum(0)


def sparse_route(matrix: Any, k: int) -> str:
    """The quicker route for these rows."""
    n, p = matrix.shape
    is_narrow = p <= max(256, 4 * k) or p * p * (n / 2 + 30 * p) < _ENTRY_COST * (k + 4) * matrix.nnz
    return "covariance" if is_narrow else "iterative"


def as_sparse_data(name: str, matrix: Any) -> SparseData:
    """Convert a SciPy matrix in compressed rows.

    Centring inside a product cancels where a column's mean is large beside its deviation. Such a column is mostly
    filled, so it can be moved to its median at little cost, and all the others have the median 0.
    """
    (n, p), dtype = matrix.shape, as_array(name, matrix.data[:0]).dtype
    sample = matrix[np.unique(np.random.default_rng(0).integers(0, n, _SAMPLE_ROWS))]
    filled = np.flatnonzero(2 * np.bincount(sample.indices, minlength=p) > sample.shape[0])
    block = sample[:, filled].toarray().astype(np.float64)
    medians = np.median(block, axis=0)
    far = np.abs(medians) > 4 * np.median(np.abs(block - medians), axis=0)
    origin = np.zeros(p)
    origin[filled[far]] = medians[far].astype(dtype)
    if moved := np.count_nonzero(origin):
        entries = np.tile(origin[origin != 0], n), np.tile(np.flatnonzero(origin), n), moved * np.arange(n + 1)
        matrix = matrix - type(matrix)(entries, shape=(n, p))
    n_panels = max(1, min(n // _PANEL_ROWS, matrix.nnz // (_PANEL_ENTRIES * p)))
    offsets = (p * (np.arange(n) * n_panels // n)).astype(matrix.indices.dtype)
    entries = matrix.data, matrix.indices + np.repeat(offsets, np.diff(matrix.indptr)), matrix.indptr
    panels = type(matrix)(entries, shape=(n, n_panels * p))
    rows, columns = (as_sparse_rows(name, each, dtype) for each in (matrix, panels.T.tocsr()))
    return SparseData(rows, columns, as_array(name, origin, dtype))


def axes_of_sparse(
    data: SparseData, weights: Array | None, k: int, scale: bool, key: Array | None
) -> tuple[Axes, Faults]:
    """The principal axes by the iterative route, with the faults found on the way."""
    counts = jnp.ones(data.rows.n_rows, data.origin.dtype) if weights is None else weights
    shares, columns = counts[:, None] / counts.sum(), data.columns
    center = data.column_sums(shares)[:, 0]
    # The zeros' part of the variance is added apart from that of the entries, so that little cancels.
    stored = columns.values != 0
    squares = jnp.where(stored, (columns.values - center[columns.rows % len(center)][..., None]) ** 2, 0)
    unstored = 1 - data.column_sums(shares, stored.astype(center.dtype))[:, 0]
    variances = data.column_sums(shares, squares)[:, 0] + jnp.maximum(unstored, 0) * center**2
    mean = data.origin + center
    units = column_units(above_rounding(variances, mean), scale)
    total = (variances / units**2).sum()
    operator = jax.tree_util.Partial(_covariance_times, data, shares, center[None], units[:, None])

    def solve(basis: Array) -> Spectrum:
        rest = jax.tree_util.Partial(_beside, basis, jax.lax.stop_gradient(operator))
        return spectrum_of(search(rest, len(mean), k, total.dtype, key=key, noise=unresolvable(total)))

    pairs = in_layers(operator, solve, len(mean), k, len(shares) - 1, total)
    return Axes(pairs, mean, units, total), [*weight_faults(weights), overflow("x", variances), unconverged(pairs)]


def _beside(basis: Array, operator: Any, vectors: Array) -> Array:
    return outside(basis, operator(outside(basis, vectors)))


def _covariance_times(data: SparseData, shares: Array, center: Array, units: Array, vectors: Array) -> Array:
    vectors /= units
    codes = shares * (data.rows @ vectors - matmul(center, vectors))
    return (data.column_sums(codes) - center.T * codes.sum(0, keepdims=True)) / units
