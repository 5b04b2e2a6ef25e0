"""Graphs from matrices of affinities."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from dimred._core import Faults, Status, as_array, as_rows, checked, fault, non_finite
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


@checked()
def _from_dense(w: Array) -> tuple[Graph, Faults]:
    n = len(w)
    w = jnp.where(jnp.eye(n, dtype=bool), 0, w)
    graph = Graph(jnp.tile(jnp.arange(n, dtype=jnp.int32), (n, 1)), (w + w.T) / 4, None, n, True)
    return graph, _faults(w, w.T)


def _from_sparse(w: Any) -> Graph:
    n, w = w.shape[0], w.tocsr()
    pattern = (w != 0).maximum(w.T != 0).tocoo()
    rows, columns = pattern.row[pattern.row < pattern.col], pattern.col[pattern.row < pattern.col]
    order = np.argsort(rows, kind="stable")
    rows, columns = rows[order], columns[order]

    # Each node's edges to later nodes are cut into lists of one length, and the last of them is padded.
    degrees = np.bincount(rows, minlength=n)
    n_lists = -(-degrees // _LIST_LENGTH)
    n_lists[-1] = 1  # the last node has no later one; this list gives a graph without edges a shape
    places = np.arange(len(rows)) + (_LIST_LENGTH * (np.cumsum(n_lists) - n_lists) - np.cumsum(degrees) + degrees)[rows]
    owners = np.repeat(np.arange(n, dtype=np.int32), n_lists)
    indices = np.repeat(owners, _LIST_LENGTH)
    indices[places] = columns
    both = np.zeros((2, len(indices)), w.dtype)
    if len(rows):
        both[:, places] = np.asarray(w[rows, columns]).ravel(), np.asarray(w[columns, rows]).ravel()
    upper, lower = as_array("w", both.reshape(2, -1, _LIST_LENGTH))
    return _from_lists(jnp.asarray(indices.reshape(upper.shape)), upper, lower, jnp.asarray(owners), n)


@checked("n")
def _from_lists(indices: Array, upper: Array, lower: Array, owners: Array, n: int) -> tuple[Graph, Faults]:
    return Graph(indices, (upper + lower) / 2, owners, n, True), _faults(upper, lower)


def _faults(weights: Array, opposite: Array) -> Faults:
    negative = (weights < 0) | (opposite < 0)
    return [
        *non_finite(w=weights + opposite),
        fault(Status.INVALID_GRAPH, negative, "`w` has negative entries, so it does not hold affinities."),
        asymmetry("w", weights, opposite),
    ]
