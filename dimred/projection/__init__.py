"""Fits that are one eigenproblem or a closed form. The functions are `dimred.<name>`; their results are here."""

from dimred.projection._linear import Projection
from dimred.projection._pca import PCA

__all__ = ["PCA", "Projection"]
