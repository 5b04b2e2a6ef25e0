"""Sparse weighted graphs: builders, components, Laplacians and cuts."""

from dimred.graph._builders import kernel_graph, knn_graph
from dimred.graph._components import connected_components
from dimred.graph._cuts import cut, indicators, ncut, volumes
from dimred.graph._graph import Graph
from dimred.graph._laplacian import Laplacian, degrees, laplacian
from dimred.graph._matrices import from_edges, from_matrix
from dimred.graph._perplexity import perplexity_bandwidths, perplexity_graph

__all__ = [
    "Graph",
    "Laplacian",
    "connected_components",
    "cut",
    "degrees",
    "from_edges",
    "from_matrix",
    "indicators",
    "kernel_graph",
    "knn_graph",
    "laplacian",
    "ncut",
    "perplexity_bandwidths",
    "perplexity_graph",
    "volumes",
]
