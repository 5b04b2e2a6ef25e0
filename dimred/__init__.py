"""Dimension reduction as pure JAX functions."""

import importlib
from typing import TYPE_CHECKING, Any

from dimred import (
    graph,
    kernels,
    linalg,
    losses,
    metric_learning,
    neighbor_embedding,
    pairwise,
    projection,
    quality,
    sensitivity,
    spectral,
    stats,
)
from dimred._core import DimredWarning, Status
from dimred._storage import load, save
from dimred.graph import Graph
from dimred.metric_learning._kdr import kdr
from dimred.metric_learning._lmnn import lmnn
from dimred.metric_learning._nca import nca
from dimred.neighbor_embedding._fits import sne, symmetric_sne, tsne
from dimred.projection._dca import dca
from dimred.projection._gkdr import gkdr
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

if TYPE_CHECKING:
    from dimred import nn
    from dimred import plot as plot  # not in __all__, or `import *` would need the extras
    from dimred import sklearn as sklearn
    from dimred.nn._autoencoder import autoencoder
    from dimred.nn._vae import vae

__version__ = "0.1.0"

# The names that need Flax or an extra, and the modules that they are loaded from on first use.
_LAZY = {
    "nn": "dimred.nn",
    "plot": "dimred.plot",
    "sklearn": "dimred.sklearn",
    "autoencoder": "dimred.nn._autoencoder",
    "vae": "dimred.nn._vae",
}

__all__ = [
    "DimredWarning",
    "Graph",
    "Status",
    "autoencoder",
    "dca",
    "double_supervised",
    "gkdr",
    "graph",
    "kdr",
    "kernel_lda",
    "kernel_pca",
    "kernels",
    "kmeans",
    "laplacian_eigenmaps",
    "lda",
    "linalg",
    "lmnn",
    "load",
    "losses",
    "metric_learning",
    "nca",
    "neighbor_embedding",
    "nn",
    "pairwise",
    "pca",
    "projection",
    "qda",
    "quality",
    "rca",
    "robust_fisher",
    "roweis",
    "save",
    "sensitivity",
    "sne",
    "spectral",
    "spectral_clustering",
    "stats",
    "supervised_pca",
    "symmetric_sne",
    "tsne",
    "vae",
]


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = importlib.import_module(_LAZY[name])
    return module if module.__name__ == f"{__name__}.{name}" else getattr(module, name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_LAZY})
