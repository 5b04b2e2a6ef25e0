"""Fits that are one eigenproblem or a closed form. The functions are `dimred.<name>`; their results are here."""

from dimred.projection._classifier import Classifier
from dimred.projection._discriminant import Discriminant
from dimred.projection._gkdr import GKDR
from dimred.projection._kernel_lda import KernelLDA
from dimred.projection._kernel_pca import KernelPCA
from dimred.projection._kernel_projection import KernelProjection
from dimred.projection._lda import LDA, TraceRatioLDA
from dimred.projection._linear import Projection
from dimred.projection._pca import PCA
from dimred.projection._qda import QDA
from dimred.projection._rca import Whitening
from dimred.projection._robust_fisher import RobustFisher

__all__ = [
    "GKDR",
    "LDA",
    "PCA",
    "QDA",
    "Classifier",
    "Discriminant",
    "KernelLDA",
    "KernelPCA",
    "KernelProjection",
    "Projection",
    "RobustFisher",
    "TraceRatioLDA",
    "Whitening",
]
