"""What every linear fit can do."""

from collections import OrderedDict
from collections.abc import Hashable
from typing import Any, Self

import jax.numpy as jnp
from jaxtyping import Array

from dimred._core import (
    Fault,
    Faults,
    Names,
    Result,
    SparseRows,
    Status,
    as_count,
    as_csr,
    as_new_rows,
    as_rows,
    as_sparse_rows,
    block_size,
    checked,
    column_names,
    column_order,
    fault,
    inherited,
    is_sparse,
    map_blocks,
    map_shards,
    map_windows,
    matmul,
    non_finite,
    static,
)


class Projection(Result):
    """A linear map z = A(x − μ) from p columns to d codes.

    Attributes:
        components: A, d×p, the most important first.
        mean: μ.
        eigenvalues: One for each component.
        feature_names: The columns of the frame that was fitted, or `None`.
    """

    components: Array
    mean: Array
    eigenvalues: Array
    feature_names: Names = static()

    def transform(self, x: Any) -> Array:
        """The n×d codes of the rows `x`. The columns of a frame are matched by name.

        The rows may be sparse, memory-mapped or a source of batches; only their codes are then held whole.
        """
        self._require_single("transform")
        return map_windows(self._transform, "x", x, self.feature_names, sparse=True)

    def truncate(self, k: int) -> Self:
        """The same fit with its first k components only."""
        self._require_single("truncate")
        k = as_count("k", k, len(self.components), "the number of components")
        return self._select(k, jnp.ones(k, self.mean.dtype))

    def align(self, reference: Any) -> Self:
        """The same fit with each component's sign chosen to agree with `reference`, a fit or a d×p matrix."""
        self._require_single("align")
        other = reference.components if isinstance(reference, Projection) else as_rows("reference", reference)
        if other.shape != self.components.shape:
            raise ValueError(f"`reference` must have components of shape {self.components.shape}, not {other.shape}.")
        names = getattr(reference, "feature_names", None) or column_names(reference)
        if names and self.feature_names and names != self.feature_names:
            other = other[:, column_order("reference", names, self.feature_names)]
        agreement = (self.components * other.astype(self.mean.dtype)).sum(1)
        return self._select(len(other), jnp.where(agreement < 0, -1, jnp.ones_like(agreement)))

    def loadings(self) -> OrderedDict[Hashable, Array]:
        """Each column's entries in the d components, by its name or position; `pandas.DataFrame` makes it a table."""
        self._require_single("loadings")
        names = self.feature_names or range(len(self.mean))
        if len(set(names)) < len(names):
            raise ValueError("Some column names are repeated, so they cannot be keys. Read `components` instead.")
        return OrderedDict(zip(names, self.components.T, strict=True))

    def _new_rows(self, x: Any) -> Array:
        return as_new_rows("x", x, len(self.mean), self.mean.dtype, self.feature_names)

    def _transform(self, x: Any) -> Array:
        if not is_sparse(x):
            return _transform(self, self._new_rows(x))
        if x.shape[1] != len(self.mean):
            raise ValueError(f"`x` has {x.shape[1]} columns, but {len(self.mean)} were expected.")
        return _transform(self, as_sparse_rows("x", as_csr("x", x), self.mean.dtype))

    def _encode(self, x: Any) -> Array:
        return self._centered_times(x, self.components.T)

    def _centered_times(self, x: Array | SparseRows, vectors: Array) -> Array:
        if isinstance(x, SparseRows):
            return x @ vectors - matmul(self.mean[None], vectors)
        return matmul(x - self.mean[None], vectors)

    def _select(self, k: int, signs: Array) -> Self:
        return self.replace(components=self.components[:k] * signs[:, None], eigenvalues=self.eigenvalues[:k])


def no_variance(total: Array) -> Fault:
    """Check the total variance of the rows `x`."""
    message = f"`x` has no variance: its rows are all the same, or too small to square in {total.dtype}."
    return fault(Status.NO_VARIANCE, total == 0, message)


@checked(per_row=True)
def _transform(fit: Projection, x: Array | SparseRows) -> tuple[Array, Faults]:
    if isinstance(x, SparseRows):
        codes = fit._encode(x)
    else:
        codes = map_shards(lambda x, fit: map_blocks(fit._encode, x, block_size(x.shape[1])), x, fit)
    # A row that is not finite has no finite code, and the codes are the smaller array to read.
    return codes, [*inherited("fit", fit), *non_finite(x=codes)]
