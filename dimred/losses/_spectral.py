"""The objective of Laplacian eigenmaps as a loss on codes."""

from typing import Any

from jaxtyping import Array

from dimred._core import Faults, Status, as_rows, as_weights, checked, fault, matmul, non_finite, take, weight_faults
from dimred.graph import Graph
from dimred.graph._graph import as_graph, graph_faults, undirected
from dimred.graph._laplacian import roughness
from dimred.linalg._dense import inverse_root
from dimred.stats._moments import measure


def spectral(z: Any, graph: Graph, *, weights: Any = None) -> Array:
    """Tr[(ZᵀDZ)⁻¹ZᵀLZ] of the codes, centred with the degrees as weights.

    Its minimum is the sum of the eigenvalues of `laplacian_eigenmaps`. It ignores any invertible affine map of the
    codes, so they cannot lower it by collapsing. Differentiable in `z`, the graph's weights and `weights`.

    Args:
        z: n×d codes, whose columns must be linearly independent.
        graph: W. A directed graph is first made (W + Wᵀ)/2.
        weights: A frequency for each row; 0 masks padding.

    >>> import dimred
    >>> round(float(spectral([[-1.0], [0.0], [1.0]], dimred.graph.from_edges([0, 1], [1, 2]))), 4)
    1.0
    """
    z = as_rows("z", z)
    return _spectral(z, as_graph("graph", graph, z), as_weights(weights, z))


@checked()
def _spectral(z: Array, graph: Graph, weights: Array | None) -> tuple[Array, Faults]:
    faults, graph = [*non_finite(z=z), *graph_faults("graph", graph), *weight_faults(weights)], undirected(graph)
    if weights is not None:
        graph = graph.replace(weights=graph.weights * graph.at_sources(weights)[:, None] * take(weights, graph.indices))
    moments, _ = measure(z, None, graph.row_sums())
    whitener, definite = inverse_root(moments.covariance)
    value = roughness(graph, matmul(z - moments.mean[None], whitener.T)).sum() / moments.count
    message = "The columns of `z` are constant or linearly dependent on the graph's nodes, so the loss is undefined."
    return value, [*faults, fault(Status.NOT_POSITIVE_DEFINITE, ~definite, message)]
