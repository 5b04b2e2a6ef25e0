"""Lists of nearest neighbours, found here or by another library."""

from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from dimred._core import Faults, Result, Status, as_count, as_rows, checked, fault, is_concrete, safe_sqrt, static
from dimred.pairwise._select import smallest

_ROUNDING = 1e-3  # of the typical distance: other libraries' formulas give slightly negative ones


class Neighbors(Result):
    """Each row's k nearest rows, nearest first.

    A fit takes `Neighbors(indices, distances)` built from any library's lists, and cleans them as `from_lists` does.

    Attributes:
        indices: n×k row numbers.
        distances: n×k. A row with fewer than k neighbours ends in infinite distances.
        recall: The estimated share of the true neighbours that are listed; `None` for another library's lists.
        source: `"rows"` for the neighbours of a data set in itself, `"queries"` for those of other rows in it, and
            `"lists"` for lists that have not been cleaned.
    """

    indices: Any
    distances: Any
    recall: Array | None = None
    source: str = static(default="lists")

    @classmethod
    def from_lists(cls, indices: Any, distances: Any, *, squared: bool = False, queries: bool = False) -> "Neighbors":
        """Clean another library's lists: drop self-matches, repeats and padding, and put the nearest first.

        If most rows list themselves, the result has one column fewer. Traced lists keep their width.

        Args:
            indices: n×k row numbers. A negative one is padding.
            distances: n×k. An infinite one is padding.
            squared: Whether the distances are squared, as those of Faiss and hnswlib are.
            queries: Whether the lists belong to other rows than the ones that they name, so that none is a self-match.

        >>> indices, squares = [[0, 1, 2], [1, 0, -1], [2, 0, 1]], [[0, 4, 9], [0, 4, 0], [0, 9, 25]]
        >>> Neighbors.from_lists(indices, squares, squared=True).distances.tolist()
        [[2.0, 3.0], [2.0, inf], [3.0, 5.0]]
        """
        distances = as_rows("distances", distances)
        indices = indices if isinstance(indices, jax.Array) else np.asarray(indices)
        if indices.dtype.kind not in "iu" or indices.shape != distances.shape:
            raise ValueError(
                f"`indices` must be integers in the shape of `distances`, {distances.shape}, but is {indices.dtype} "
                f"of shape {indices.shape}. Are the two swapped?"
            )
        indices = indices.astype(np.int32)
        n, k = indices.shape
        if not queries and is_concrete(indices) and k > 1:
            k -= bool((np.asarray(indices) == np.arange(n)[:, None]).any(1).mean() > 0.5)
        return _clean(jnp.asarray(indices), distances, k, bool(squared), bool(queries))

    def truncate(self, k: int) -> Self:
        """The nearest k of each list."""
        self._require_single("truncate")
        clean: Any = self.cleaned()
        k = as_count("k", k, clean.indices.shape[1], "the length of the lists")
        if k == clean.indices.shape[1]:
            return clean
        return clean.replace(indices=clean.indices[:, :k], distances=clean.distances[:, :k])

    def cleaned(self) -> "Neighbors":
        """These lists if they are clean already, otherwise `from_lists` of them."""
        return Neighbors.from_lists(self.indices, self.distances) if self.source == "lists" else self


@checked("k", "squared", "queries")
def _clean(indices: Array, distances: Array, k: int, squared: bool, queries: bool) -> tuple[Neighbors, Faults]:
    n = len(indices)
    own = jnp.arange(n, dtype=jnp.int32)[:, None]
    listed = (indices >= 0) & (distances != jnp.inf) & (queries | (indices != own))
    known = jnp.where(listed, distances, 0)
    faults = [
        fault(Status.NON_FINITE, jnp.isnan(known), "`distances` contains NaN."),
        fault(Status.INVALID_GRAPH, known < -_ROUNDING * jnp.abs(known).mean(), "`distances` has negative entries."),
        fault(
            Status.INVALID_GRAPH,
            listed & (indices >= n) & (not queries),
            f"`indices` names rows beyond the {n} that have lists. For the lists of other rows, pass `queries=True`.",
        ),
    ]
    # Sorted by index, a neighbour that is listed twice stands beside itself.
    indices, distances = jax.lax.sort((jnp.where(listed, indices, -1), known), num_keys=1)
    listed = (indices >= 0) & (jnp.diff(indices, prepend=-1) != 0)
    distances = safe_sqrt(distances) if squared else jnp.maximum(distances, 0)
    _, order = smallest(jax.lax.stop_gradient(jnp.where(listed, distances, jnp.inf)), k)
    indices, distances, listed = (jnp.take_along_axis(part, order, 1) for part in (indices, distances, listed))
    indices = jnp.where(listed, indices, 0) if queries else jnp.where(listed & (indices < n), indices, own)
    return Neighbors(indices, jnp.where(listed, distances, jnp.inf), None, "queries" if queries else "rows"), faults
