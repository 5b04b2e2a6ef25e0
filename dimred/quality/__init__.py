"""Scores of an embedding, in memory linear in the number of rows. They count ranks, so their derivatives are 0."""

from dimred.quality._accuracy import knn_accuracy
from dimred.quality._neighborhoods import continuity, neighbor_recall, trustworthiness

__all__ = ["continuity", "knn_accuracy", "neighbor_recall", "trustworthiness"]
