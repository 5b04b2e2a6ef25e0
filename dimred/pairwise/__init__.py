"""Distances, and exact and approximate nearest neighbours."""

from dimred.pairwise._distances import distances, sq_distances
from dimred.pairwise._knn import knn
from dimred.pairwise._neighbors import Neighbors

__all__ = ["Neighbors", "distances", "knn", "sq_distances"]
