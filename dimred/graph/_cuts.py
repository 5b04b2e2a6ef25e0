"""The cuts of a partition of a graph. A directed graph is first made (W + Wᵀ)/2."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array

from dimred._core import Faults, as_labels, checked, label_fault, safe_divide, safe_sqrt, take
from dimred.graph._graph import Graph, as_graph, graph_faults, undirected


def cut(graph: Graph, labels: Any, n_clusters: int | None = None) -> Array:
    """The total weight of the edges between clusters, ½∑_k cut(V_k). Differentiable in the weights.

    Args:
        graph: W.
        labels: Each node's cluster.
        n_clusters: If given, the labels are codes in `[0, n_clusters)`, and may be traced.

    >>> import dimred
    >>> float(cut(dimred.graph.from_edges([0, 1], [1, 2], [2.0, 3.0]), [0, 0, 1]))
    3.0
    """
    return _measure(*_arguments(graph, labels, n_clusters), "cut")


def ncut(graph: Graph, labels: Any, n_clusters: int | None = None) -> Array:
    """The normalised cut ∑_k cut(V_k) / vol(V_k) of Shi and Malik, not halved. A cluster without volume adds 0."""
    return _measure(*_arguments(graph, labels, n_clusters), "ncut")


def volumes(graph: Graph, labels: Any, n_clusters: int | None = None) -> Array:
    """The total degree of each cluster."""
    return _measure(*_arguments(graph, labels, n_clusters), "volumes")


def indicators(graph: Graph, labels: Any, n_clusters: int | None = None) -> Array:
    """The n×K matrix Y_ik = 1[i ∈ V_k] / √vol(V_k), for which YᵀDY = I and Tr(YᵀLY) is the normalised cut."""
    return _measure(*_arguments(graph, labels, n_clusters), "indicators")


def _arguments(graph: Graph, labels: Any, n_clusters: int | None) -> tuple[Graph, Array, int]:
    graph = as_graph("graph", graph)
    codes, clusters = as_labels("labels", labels, graph.n_nodes, n_clusters)
    return graph, codes, len(clusters)


@checked("k", "wanted")
def _measure(graph: Graph, codes: Array, k: int, wanted: str) -> tuple[Array, Faults]:
    faults, graph = [*graph_faults("graph", graph), label_fault("labels", codes, k)], undirected(graph)
    crossing = graph.at_sources(codes)[:, None] != take(codes, graph.indices)
    between = graph.replace(weights=jnp.where(crossing, graph.weights, 0))
    cuts, sizes = (jax.ops.segment_sum(part.row_sums(), codes, k) for part in (between, graph))
    if wanted == "indicators":
        return jax.nn.one_hot(codes, k, dtype=sizes.dtype) * safe_divide(1, safe_sqrt(sizes))[None], faults
    return {"cut": cuts.sum() / 2, "ncut": safe_divide(cuts, sizes).sum(), "volumes": sizes}[wanted], faults
