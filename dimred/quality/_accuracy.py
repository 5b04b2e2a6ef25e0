"""How well the nearest rows of an embedding predict a label."""

from typing import Any

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from dimred._core import (
    Faults,
    as_count,
    as_data,
    as_known_labels,
    as_labels,
    as_new_rows,
    block_size,
    checked,
    column_names,
    label_fault,
    map_blocks,
)
from dimred.pairwise._distances import row_faults
from dimred.pairwise._exact import own_rows
from dimred.pairwise._pruned import search_exactly


def knn_accuracy(
    z: Any, y: Any, k: int = 10, *, queries: Any = None, query_labels: Any = None, n_classes: int | None = None
) -> Array:
    """The share of rows whose k nearest other rows vote for their label, or of `queries` if there are any.

    A tied vote goes to the class of the nearest of the tied voters, so the names of the classes do not matter.

    Args:
        z: n×d codes.
        y: Their labels.
        k: The number of voters.
        queries: Held-out codes to score instead of leaving one row out at a time.
        query_labels: Their labels.
        n_classes: If given, the labels are codes in `[0, n_classes)`, and may be traced.

    >>> float(knn_accuracy([[0], [1], [8], [9]], ["a", "a", "b", "a"], 1))
    0.5
    """
    rows = as_data("z", z)
    codes, classes = as_labels("y", y, len(rows), n_classes)
    if (queries is None) != (query_labels is None):
        raise ValueError("`queries` and `query_labels` must be given together.")
    if queries is None:
        k = as_count("k", k, len(rows) - 1, "the other rows of `z`")
        return _accuracy(rows, codes, None, codes, k, n_classes)
    queries = as_new_rows("queries", queries, rows.shape[1], rows.dtype, column_names(z))
    query_codes = as_known_labels("query_labels", query_labels, len(queries), classes, n_classes)
    return _accuracy(rows, codes, queries, query_codes, as_count("k", k, len(rows), "the rows of `z`"), n_classes)


@checked("k", "n_classes")
def _accuracy(
    z: Array, codes: Array, queries: Array | None, truth: Array, k: int, n_classes: int | None
) -> tuple[Array, Faults]:
    faults = row_faults(z=z, queries=queries)
    if n_classes is not None:
        faults += [label_fault("y", codes, n_classes), label_fault("query_labels", truth, n_classes)]
    _, neighbors = search_exactly(*lax.stop_gradient((z, queries)), own_rows(z, queries), k)

    def winners(voters: Array) -> Array:
        votes = (voters[:, :, None] == voters[:, None]).sum(2)
        return jnp.take_along_axis(voters, votes.argmax(1, keepdims=True), 1)[:, 0]

    return (map_blocks(winners, codes[neighbors], block_size(k * k)) == truth).mean(dtype=z.dtype), faults
