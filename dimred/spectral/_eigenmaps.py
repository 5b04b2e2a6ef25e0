"""Laplacian eigenmaps."""

import dataclasses
from typing import Any

from jaxtyping import Array

from dimred._core import (
    Faults,
    Names,
    Result,
    Status,
    as_count,
    brief_jit,
    checked,
    column_names,
    fault,
    inherited,
    safe_divide,
)
from dimred.graph import Graph, knn_graph
from dimred.graph._builders import local_scales, local_weights, positive_scales
from dimred.graph._data import as_searched, nearest, require_no_search
from dimred.graph._source import Source, placement_faults, source_of
from dimred.graph._spectrum import MAX_STEPS, Modes, lowest_modes
from dimred.pairwise import Neighbors
from dimred.pairwise._knn import Metric

DEFAULT_NEIGHBORS = 15


class Eigenmap(Result):
    """Coordinates that vary as little as possible along a graph's edges.

    Attributes:
        embedding: n×d solutions of Ly = λDy, with YᵀDY = I. Signs are fixed as in `linalg.eigh`.
        eigenvalues: Their λ, rising.
        n_connected: The number of connected components of the graph.
        n_steps: The products with the graph on the iterative route; 0 on the dense one.
        residual: The largest residual on the iterative route, over the largest eigenvalue; 0 on the dense one.
        graph: W.
    """

    embedding: Array
    eigenvalues: Array
    n_connected: Array
    n_steps: Array
    residual: Array
    graph: Graph = dataclasses.field(repr=False)
    source: Source = dataclasses.field(repr=False)
    scales: Array | None = dataclasses.field(repr=False)

    @property
    def feature_names(self) -> Names:
        """The columns of the frame that was fitted, or `None`."""
        return self.source.feature_names

    def transform(self, data: Any) -> Array:
        """Place new rows, or their `Neighbors`: each gets the weighted mean of its neighbours' codes, over 1 − λ."""
        self._require_single("transform")
        return _transform(self, self.source.neighbors_of(data))


def laplacian_eigenmaps(
    data: Any,
    n_components: int = 2,
    *,
    n_neighbors: int | None = None,
    metric: Metric = "euclidean",
    method: str = "auto",
    tolerance: Any = None,
    max_steps: int = MAX_STEPS,
    key: Array | None = None,
) -> Eigenmap:
    """Laplacian eigenmaps: the lowest solutions of Ly = λDy after the constant one (Belkin and Niyogi, 2003).

    A graph of c connected components has c − 1 more with λ = 0, which only tell the components apart; that sets
    `Status.DISCONNECTED`. Differentiable in the rows or the graph's weights, with the neighbours held fixed.

    Args:
        data: n×p rows or their `pairwise.Neighbors`, for `graph.knn_graph`; or a `Graph`.
        n_components: d.
        n_neighbors: 15 by default.
        metric: As for `pairwise.knn`.
        method: `"dense"` takes O(n³) time. `"iterative"` needs only products with the graph. `"auto"` takes that
            above 400 nodes.
        tolerance: The `residual` to reach: 5e-3 in float32, which gives the eigenvalues to about 1e-4, and 1e-9 in
            float64.
        max_steps: The most products to spend.
        key: For the approximate search and the iterative start; a fixed draw by default.

    >>> import dimred
    >>> path = dimred.graph.from_edges([0, 1, 2], [1, 2, 3])
    >>> round(float(laplacian_eigenmaps(path, 1).eigenvalues[0]), 4)
    0.5
    """
    graph, *origin = as_graph_and_source(data, n_neighbors, metric, key)
    d = as_count("n_components", n_components, graph.n_nodes - 1, "one fewer than the rows")
    return _without_constant(eigenmap(lowest_modes(graph, d + 1, method, tolerance, max_steps, key), graph, *origin))


def as_graph_and_source(
    data: Any, n_neighbors: int | None, metric: Metric, key: Array | None
) -> tuple[Graph, Source, Array | None]:
    """The graph of a spectral fit, and what `transform` will need: its source and the rows' local scales."""
    if isinstance(data, Graph):
        data._require_single("fit")
        require_no_search(metric, n_neighbors=n_neighbors)
        return data, Source(), None
    searched, available, limit = as_searched(data, metric)
    k = as_count(
        "n_neighbors",
        max(1, min(DEFAULT_NEIGHBORS, available)) if n_neighbors is None else n_neighbors,
        available,
        limit,
    )
    neighbors = nearest(searched, k, metric, key)
    return knn_graph(neighbors, k), source_of(searched, metric, k, column_names(data)), _scales(neighbors.distances)


def eigenmap(modes: Modes, graph: Graph, source: Any, scales: Any) -> Eigenmap:
    """The result that holds all these modes."""
    return Eigenmap(
        modes.vectors,
        modes.values,
        modes.n_connected,
        modes.n_steps,
        modes.residual,
        graph,
        source,
        scales,
        status=modes.status,
    )


@brief_jit
def _scales(distances: Array) -> Array:
    return positive_scales(local_scales(distances))


@checked(brief=True)
def _without_constant(fit: Eigenmap) -> tuple[Eigenmap, Faults]:
    message = (
        "The graph has {} connected components, so the leading coordinates only tell them apart. Use more neighbours, "
        "or embed each component of `graph.connected_components` on its own."
    )
    fit = fit.replace(embedding=fit.embedding[:, 1:], eigenvalues=fit.eigenvalues[1:])
    return fit, [fault(Status.DISCONNECTED, fit.n_connected > 1, message, fit.n_connected)]


@checked()
def _transform(fit: Eigenmap, neighbors: Neighbors) -> tuple[Array, Faults]:
    indices, distances, n = neighbors.indices, neighbors.distances.astype(fit.embedding.dtype), len(fit.embedding)
    own = local_scales(distances)[:, None]
    weights = local_weights(distances, own, own if fit.scales is None else fit.scales[indices])
    totals = weights.sum(1, keepdims=True)
    means = (weights[:, :, None] * fit.embedding[indices]).sum(1) / totals
    return safe_divide(means, 1 - fit.eigenvalues[None]), [
        *inherited("fit", fit),
        *inherited("data", neighbors),
        *placement_faults(neighbors, n),
    ]
