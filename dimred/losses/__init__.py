"""Objectives as functions of the codes, so that any encoder can be trained on them."""

from dimred.losses._fisher import fisher
from dimred.losses._sne import map_probabilities, sne, symmetric_sne, tsne
from dimred.losses._spectral import spectral

__all__ = ["fisher", "map_probabilities", "sne", "spectral", "symmetric_sne", "tsne"]
