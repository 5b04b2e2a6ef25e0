"""A scikit-learn estimator for every fit. Each holds the fit itself as `result_`."""

# ruff: noqa: E402
from dimred._core.extras import require_extra

require_extra("sklearn")

from dimred.sklearn._discriminants import (
    DCA,
    KernelLDA,
    LinearDiscriminantAnalysis,
    QuadraticDiscriminantAnalysis,
    RobustFisher,
)
from dimred.sklearn._kmeans import KMeans
from dimred.sklearn._maps import SNE, TSNE, SymmetricSNE
from dimred.sklearn._neural import VAE, Autoencoder, Encoder, ParametricTSNE
from dimred.sklearn._pca import PCA, KernelPCA
from dimred.sklearn._spectral import SpectralClustering, SpectralEmbedding
from dimred.sklearn._supervised import (
    GKDR,
    KDR,
    LMNN,
    RCA,
    DoubleSupervised,
    NeighborhoodComponentsAnalysis,
    Roweis,
    SupervisedPCA,
)

__all__ = [
    "DCA",
    "GKDR",
    "KDR",
    "LMNN",
    "PCA",
    "RCA",
    "SNE",
    "TSNE",
    "VAE",
    "Autoencoder",
    "DoubleSupervised",
    "Encoder",
    "KMeans",
    "KernelLDA",
    "KernelPCA",
    "LinearDiscriminantAnalysis",
    "NeighborhoodComponentsAnalysis",
    "ParametricTSNE",
    "QuadraticDiscriminantAnalysis",
    "RobustFisher",
    "Roweis",
    "SpectralClustering",
    "SpectralEmbedding",
    "SupervisedPCA",
    "SymmetricSNE",
]
