"""Dimension reduction as pure JAX functions."""

from dimred import graph, kernels, linalg, losses, neighbor_embedding, pairwise, projection, quality, spectral, stats
from dimred._core import DimredWarning, Status
from dimred.graph import Graph
from dimred.neighbor_embedding._fits import sne, symmetric_sne, tsne
from dimred.projection._dca import dca
from dimred.projection._kernel_lda import kernel_lda
from dimred.projection._kernel_pca import kernel_pca
from dimred.projection._lda import lda
from dimred.projection._pca import pca
from dimred.projection._qda import qda
from dimred.projection._rca import rca
from dimred.projection._robust_fisher import robust_fisher
from dimred.projection._roweis import double_supervised, roweis, supervised_pca
from dimred.spectral._clustering import spectral_clustering
from dimred.spectral._eigenmaps import laplacian_eigenmaps
from dimred.spectral._kmeans import kmeans

__version__ = "0.1.0"

__all__ = [
    "DimredWarning",
    "Graph",
    "Status",
    "dca",
    "double_supervised",
    "graph",
    "kernel_lda",
    "kernel_pca",
    "kernels",
    "kmeans",
    "laplacian_eigenmaps",
    "lda",
    "linalg",
    "losses",
    "neighbor_embedding",
    "pairwise",
    "pca",
    "projection",
    "qda",
    "quality",
    "rca",
    "robust_fisher",
    "roweis",
    "sne",
    "spectral",
    "spectral_clustering",
    "stats",
    "supervised_pca",
    "symmetric_sne",
    "tsne",
]
