"""Objectives as functions of the codes, so that any encoder can be trained on them."""

from dimred.losses._fisher import fisher
from dimred.losses._kdr import kdr
from dimred.losses._lmnn import lmnn
from dimred.losses._lmnn_targets import Targets, target_neighbors
from dimred.losses._nca import nca, nca_probabilities
from dimred.losses._sne import map_probabilities, sne, symmetric_sne, tsne
from dimred.losses._spectral import spectral

__all__ = [
    "Targets",
    "fisher",
    "kdr",
    "lmnn",
    "map_probabilities",
    "nca",
    "nca_probabilities",
    "sne",
    "spectral",
    "symmetric_sne",
    "target_neighbors",
    "tsne",
]
