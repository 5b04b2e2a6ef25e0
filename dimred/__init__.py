"""Dimension reduction as pure JAX functions."""

from dimred import graph, linalg, losses, neighbor_embedding, pairwise, projection, quality, stats
from dimred._core import DimredWarning, Status
from dimred.graph import Graph
from dimred.neighbor_embedding._fits import sne, symmetric_sne, tsne
from dimred.projection._pca import pca

__version__ = "0.1.0"

__all__ = [
    "DimredWarning",
    "Graph",
    "Status",
    "graph",
    "linalg",
    "losses",
    "neighbor_embedding",
    "pairwise",
    "pca",
    "projection",
    "quality",
    "sne",
    "stats",
    "symmetric_sne",
    "tsne",
]
