"""Graphs from rows: of their neighbours, or of a kernel."""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Float

from dimred._core import Faults, as_count, as_option, checked, inherited, one_of, positive, safe_divide, take
from dimred.graph._data import as_searched, coincident, nearest
from dimred.graph._graph import Graph, opposite_places
from dimred.graph._matrices import from_matrix
from dimred.kernels import gram
from dimred.pairwise import Neighbors
from dimred.pairwise._knn import Metric

_LEAST_LOG_WEIGHT = -16.0


def knn_graph(
    data: Any,
    k: int,
    *,
    weighting: str = "local",
    bandwidth: Any = None,
    mutual: bool = False,
    metric: Metric = "euclidean",
    key: Array | None = None,
) -> Graph:
    """The symmetric graph that joins each row to its k nearest. Differentiable, with the neighbours held fixed.

    No weight falls below e⁻¹⁶, so a far row stays attached to its neighbours.

    Args:
        data: n×p rows, or their `pairwise.Neighbors`.
        k: The number of neighbours.
        weighting: `"local"` is exp(−4d² / σ_iσ_j), with σ_i the distance to the k-th neighbour. `"gaussian"` is
            exp(−d² / 2s²). `"binary"` is 1.
        bandwidth: s; by default half the median of the σ_i.
        mutual: Whether an edge needs each row to list the other, rather than either.
        metric: As for `pairwise.knn`. The search is approximate where that is quicker.
        key: For the approximate search; a fixed draw by default.

    >>> knn_graph([[0.0], [1.0], [3.0]], 1, weighting="binary").to_dense().tolist()
    [[0.0, 1.0, 0.0], [1.0, 0.0, 1.0], [0.0, 1.0, 0.0]]
    """
    if one_of("weighting", weighting, "local", "gaussian", "binary") != "gaussian" and bandwidth is not None:
        raise ValueError('`bandwidth` belongs to `weighting="gaussian"`.')
    data, available, limit = as_searched(data, metric)
    neighbors = nearest(data, as_count("k", k, available, limit), metric, key)
    bandwidth = None if bandwidth is None else as_option("bandwidth", bandwidth, neighbors.distances.dtype)
    return _knn_graph(neighbors, bandwidth, weighting, bool(mutual))


def kernel_graph(x: Any, kernel: Any = None) -> Graph:
    """The complete graph whose weights are `kernels.gram(kernel, x)`, which must not be negative. It holds n² of them.

    >>> from dimred.kernels import Delta
    >>> kernel_graph([[0], [0], [1]], Delta()).to_dense().tolist()
    [[0.0, 1.0, 0.0], [1.0, 0.0, 0.0], [0.0, 0.0, 0.0]]
    """
    return from_matrix(gram(kernel, x))


def local_scales(distances: Float[Array, "n k"]) -> Float[Array, " n"]:
    """Each row's distance to its last neighbour. A row among its own duplicates has none, and gets 0."""
    return jnp.where(distances == jnp.inf, 0, distances).max(1)


def positive_scales(scales: Float[Array, " n"]) -> Float[Array, " n"]:
    """The scales, with the geometric mean of the positive ones standing in for 0."""
    logs = jnp.log(jnp.where(scales > 0, scales, 1))
    return jnp.where(scales == 0, jnp.exp(safe_divide(logs.sum(), (scales > 0).sum(dtype=logs.dtype))), scales)


def local_weights(distances: Array, own: Array, theirs: Array) -> Array:
    """exp(−4d² / σσ′), and 0 for a missing neighbour."""
    finite = jnp.where(distances == jnp.inf, 0, distances)
    weights = jnp.exp(jnp.maximum(-4 * safe_divide(finite, own) * safe_divide(finite, theirs), _LEAST_LOG_WEIGHT))
    return jnp.where(distances == jnp.inf, 0, weights)


@checked("weighting", "mutual", brief=True)
def _knn_graph(neighbors: Neighbors, bandwidth: Array | None, weighting: str, mutual: bool) -> tuple[Graph, Faults]:
    indices, distances = neighbors.indices, neighbors.distances
    scales = positive_scales(local_scales(distances))
    if weighting == "local":
        weights = local_weights(distances, scales[:, None], take(scales, indices))
    elif weighting == "gaussian":
        width = 8**0.5 * (jnp.median(scales) / 2 if bandwidth is None else bandwidth)
        weights = local_weights(distances, width, width)
    else:
        weights = (distances != jnp.inf).astype(distances.dtype)
    graph = Graph(indices, weights, None, len(indices), True)
    # W is A + Aᵀ, so an edge that both its ends list carries half its weight in each list.
    weights = jnp.where(opposite_places(graph) >= 0, weights / 2, 0 if mutual else weights)
    return graph.replace(weights=weights), [
        *inherited("data", neighbors),
        *positive(bandwidth=bandwidth),
        coincident(neighbors),
    ]
