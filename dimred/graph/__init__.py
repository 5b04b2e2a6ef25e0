"""Sparse weighted graphs, and the affinities of neighbour embeddings."""

from dimred.graph._graph import Graph
from dimred.graph._matrices import from_matrix
from dimred.graph._perplexity import perplexity_bandwidths, perplexity_graph

__all__ = ["Graph", "from_matrix", "perplexity_bandwidths", "perplexity_graph"]
