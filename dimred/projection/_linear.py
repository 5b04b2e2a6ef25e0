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
    Status,
    as_count,
    as_new_rows,
    as_rows,
    block_size,
    checked,
    column_names,
    column_order,
    fault,
    inherited,
    map_blocks,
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
        """The n×d codes of the rows `x`. The columns of a frame are matched by name."""
        self._require_single("transform")
        return _transform(self, self._new_rows(x))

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

    def _encode(self, x: Array) -> Array:
        return matmul(x - self.mean[None], self.components.T)

    def _select(self, k: int, signs: Array) -> Self:
        return self.replace(components=self.components[:k] * signs[:, None], eigenvalues=self.eigenvalues[:k])


def no_variance(total: Array) -> Fault:
    """Check the total variance of the rows `x`."""
    message = f"`x` has no variance: its rows are all the same, or too small to square in {total.dtype}."
    return fault(Status.NO_VARIANCE, total == 0, message)


@checked()
def _transform(fit: Projection, x: Array) -> tuple[Array, Faults]:
    codes = map_blocks(fit._encode, x, block_size(x.shape[1]))
    # A row that is not finite has no finite code, and the codes are the smaller array to read.
    return codes, [*inherited("fit", fit), *non_finite(x=codes)]
