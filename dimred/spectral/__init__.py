"""Laplacian eigenmaps, spectral clustering and k-means. The fits are `dimred.<name>`; their results are here."""

from dimred.spectral._clustering import SpectralClustering
from dimred.spectral._eigenmaps import Eigenmap
from dimred.spectral._kmeans import KMeans

__all__ = ["Eigenmap", "KMeans", "SpectralClustering"]
