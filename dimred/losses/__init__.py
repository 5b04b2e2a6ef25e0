"""Objectives as functions of the codes, so that any encoder can be trained on them."""

from dimred.losses._fisher import fisher
from dimred.losses._sne import map_probabilities, sne, symmetric_sne, tsne

__all__ = ["fisher", "map_probabilities", "sne", "symmetric_sne", "tsne"]
