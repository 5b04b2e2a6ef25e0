"""Graphs from matrices of affinities and from edge lists."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from dimred._core import (
    Faults,
    Status,
    as_array,
    as_count,
    as_rows,
    checked,
    fault,
    is_concrete,
    non_finite,
    safe_divide,
)
from dimred.graph._graph import Graph
from dimred.linalg._dense import asymmetry

_LIST_LENGTH = 8


def from_matrix(w: Any) -> Graph:
    """The symmetric graph with the weights `w`: n×n, dense or SciPy sparse, symmetric and not negative.

    The diagonal is ignored. A sparse matrix takes memory in proportion to its edges, hubs included. The graph is
    differentiable in a dense `w`.

    >>> (from_matrix([[0.0, 2.0], [2.0, 0.0]]) @ [1.0, 10.0]).tolist()
    [20.0, 2.0]
    """
    sparse = hasattr(w, "tocoo")
    w = w if sparse else as_rows("w", w)
    if len(w.shape) != 2 or w.shape[0] != w.shape[1] or w.shape[0] == 0:
        raise ValueError(f"`w` must be square, but has shape {w.shape}.")
    return _from_sparse(w) if sparse else _from_dense(w)


def from_edges(sources: Any, targets: Any, weights: Any = None, *, n_nodes: int | None = None) -> Graph:
    """The symmetric graph of an edge list, in memory proportional to it. Differentiable in `weights`.

    An edge that is listed more than once, in either direction, gets the mean of its weights. Loops are ignored.

    Args:
        sources: The node at one end of each edge. They set the graph's shape, so they cannot be traced.
        targets: The node at the other end.
        weights: One for each edge; 1 by default.
        n_nodes: By default one more than the highest node.

    >>> from_edges([0], [1], [2.0]).to_dense().tolist()
    [[0.0, 2.0], [2.0, 0.0]]
    """
    if not is_concrete((sources, targets)):
        raise ValueError("`sources` and `targets` set the graph's shape, so they cannot be traced. `weights` can.")
    first, second = np.asarray(sources), np.asarray(targets)
    values = as_array("weights", np.ones(first.shape, np.float32) if weights is None else weights)
    if not (first.ndim == 1 and first.size and first.shape == second.shape == values.shape):
        raise ValueError(
            "`sources`, `targets` and `weights` must be vectors of one length, with an entry for each edge."
        )
    if not {first.dtype.kind, second.dtype.kind} <= set("iu") or min(first.min(), second.min()) < 0:
        raise ValueError("`sources` and `targets` must be node numbers: integers from 0 up.")
    needed = int(max(first.max(), second.max())) + 1
    n = needed if n_nodes is None else as_count("n_nodes", n_nodes, least=needed)
    return _from_edges(*_pack(first.astype(np.int64), second.astype(np.int64), n), values, n)


@checked()
def _from_dense(w: Array) -> tuple[Graph, Faults]:
    n = len(w)
    w = jnp.where(jnp.eye(n, dtype=bool), 0, w)
    graph = Graph(jnp.tile(jnp.arange(n, dtype=jnp.int32), (n, 1)), (w + w.T) / 4, None, n, True)
    return graph, _faults(w, w.T)


def _from_sparse(w: Any) -> Graph:
    n, w = w.shape[0], w.tocsr()
    pattern = (w != 0).maximum(w.T != 0).tocoo()
    upper = pattern.row < pattern.col
    rows, columns = pattern.row[upper], pattern.col[upper]
    both = np.zeros((2, len(rows)), w.dtype)
    if len(rows):
        both[:] = np.asarray(w[rows, columns]).ravel(), np.asarray(w[columns, rows]).ravel()
    return _from_pairs(*_pack(rows, columns, n), as_array("w", both), n)


def _pack(first: np.ndarray, second: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Cut each node's edges to later nodes into lists of one length: their indices and owners, and each edge's place.

    An edge that is given twice, in either direction, has one place.
    """
    pairs, edges = np.unique(
        np.minimum(first, second).astype(np.int64) * n + np.maximum(first, second), return_inverse=True
    )
    rows, columns = np.divmod(pairs, n)
    degrees = np.bincount(rows, minlength=n)
    n_lists = -(-degrees // _LIST_LENGTH)
    n_lists[-1] = 1  # the last node has no later one; this list gives a graph without edges a shape
    places = np.arange(len(rows)) + (_LIST_LENGTH * (np.cumsum(n_lists) - n_lists) - np.cumsum(degrees) + degrees)[rows]
    owners = np.repeat(np.arange(n, dtype=np.int32), n_lists)
    indices = np.repeat(owners, _LIST_LENGTH)
    indices[places] = columns
    return indices.reshape(-1, _LIST_LENGTH), owners, places[edges].astype(np.int32)


def _placed(indices: Array, owners: Array, places: Array, weights: Array, n: int) -> Graph:
    """The graph with the mean of the weights at each place, and no loops."""
    sums, counts = (jax.ops.segment_sum(part, places, indices.size) for part in (weights, jnp.ones_like(weights)))
    means = safe_divide(sums, counts).reshape(indices.shape)
    return Graph(indices, jnp.where(indices == owners[:, None], 0, means), owners, n, True)


@checked("n")
def _from_pairs(indices: Any, owners: Any, places: Any, both: Array, n: int) -> tuple[Graph, Faults]:
    return _placed(indices, owners, places, both.mean(0), n), _faults(both[:1], both[1:])


@checked("n")
def _from_edges(indices: Any, owners: Any, places: Any, weights: Array, n: int) -> tuple[Graph, Faults]:
    negative = fault(Status.INVALID_GRAPH, weights < 0, "`weights` has negative entries.")
    return _placed(indices, owners, places, weights, n), [*non_finite(weights=weights), negative]


def _faults(weights: Array, opposite: Array) -> Faults:
    negative = (weights < 0) | (opposite < 0)
    return [
        *non_finite(w=weights + opposite),
        fault(Status.INVALID_GRAPH, negative, "`w` has negative entries, so it does not hold affinities."),
        asymmetry("w", weights, opposite),
    ]
