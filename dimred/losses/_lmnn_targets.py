"""The target neighbours of LMNN."""

from typing import Any

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from dimred._core import Faults, Result, Status, as_array, as_count, checked, fault, inherited
from dimred.losses._pair_sums import Labelled, as_labelled
from dimred.pairwise import Neighbors
from dimred.pairwise._distances import row_faults
from dimred.pairwise._exact import own_rows, search_euclidean


class Targets(Result):
    """For each row, the rows of its class that should become its nearest.

    Attributes:
        indices: n×k, nearest first. A row of weight 2 can be listed twice, and is its own first target.
        present: n×k, false for the places that a class of k rows or fewer cannot fill.
    """

    indices: Array
    present: Array

    def faults(self, labels: Labelled) -> Faults:
        """Check that the targets are rows of the same class."""
        n, codes = len(self.indices), labels.codes
        outside = self.present & ((self.indices < 0) | (self.indices >= n))
        foreign = self.present & (codes[self.indices] != codes[:, None])
        return [
            *inherited("targets", self),
            fault(Status.INVALID_GRAPH, outside, f"`targets` must hold row numbers from 0 to {n - 1}."),
            fault(Status.INVALID_GRAPH, foreign, "`targets` lists rows of another class. Use `target_neighbors`."),
        ]


def target_neighbors(x: Any, y: Any, k: int = 3, *, n_classes: int | None = None, weights: Any = None) -> Targets:
    """The k nearest rows of each row's own class, by Euclidean distance, in memory linear in the rows.

    Args:
        x: n×p rows, or codes from an earlier fit.
        y: A label for each row.
        k: The number of targets.
        n_classes: If given, the labels are codes in `[0, n_classes)`, and may be traced.
        weights: A frequency for each row. It is rounded here, but only 0 deletes a row.

    >>> target_neighbors([[0.0], [1.0], [2.0], [9.0]], ["a", "b", "a", "b"], 1).indices.tolist()
    [[2], [3], [0], [1]]
    """
    rows, labels = as_labelled("x", x, y, n_classes, weights)
    return _target_neighbors(rows, labels, as_count("k", k, len(rows) - 1, "the other rows of `x`"))


def as_targets(targets: Any, n_rows: int) -> Targets:
    """Convert `Targets`, `Neighbors`, or an n×k array of row numbers."""
    if not isinstance(targets, Targets):
        given = as_array("targets", targets.indices if isinstance(targets, Neighbors) else targets)
        whole = given.astype(jnp.int32)
        targets = Targets(jnp.where(whole == given, whole, -1), jnp.ones(given.shape, bool))
    shape = targets.indices.shape
    if len(shape) != 2 or shape[0] != n_rows or not shape[1]:
        raise ValueError(f"`targets` must list at least one row for each of {n_rows} rows, but has shape {shape}.")
    return targets


def search_targets(x: Float[Array, "n p"], labels: Labelled, k: int) -> Targets:
    """`target_neighbors` of converted arguments."""
    x, counts = lax.stop_gradient((x, labels.counts(x)))
    n_classes, own = len(labels.classes), own_rows(x, None)
    groups = jnp.where(counts > 0, labels.codes, n_classes)
    # One plain search serves: the bits of the class, as further columns, put every other class out of reach.
    reach = 2.5 * jnp.linalg.norm(labels.centered(x), axis=1).max()
    bits = groups[:, None] >> jnp.arange(n_classes.bit_length(), dtype=groups.dtype)[None] & 1
    kept = jnp.where(counts[:, None] > 0, x, x[jnp.argmax(counts)][None])
    apart = jnp.hstack([kept, jnp.where(reach > 0, reach, 1) * bits.astype(x.dtype)])
    _, nearest = search_euclidean(apart, apart, own, k)

    listed = jnp.hstack([own[:, None], nearest])
    copies = jnp.where(counts > 0, jnp.maximum(jnp.round(counts), 1), 0)[listed].at[:, 0].add(-1)
    filled = jnp.cumsum(jnp.where(groups[listed] == groups[:, None], copies, 0), axis=1)
    places = (filled[:, None] <= jnp.arange(k)[None, :, None]).sum(2)
    present = places <= k
    return Targets(jnp.take_along_axis(listed, jnp.where(present, places, 0), 1), present)


@checked("k")
def _target_neighbors(x: Array, labels: Labelled, k: int) -> tuple[Targets, Faults]:
    return search_targets(x, labels, k), [*row_faults(x=x), *labels.faults()]
