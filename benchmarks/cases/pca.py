"""Principal component analysis."""

from collections.abc import Callable

import numpy as np

from benchmarks import datasets
from benchmarks.case import Case, ours, peer

_K = 50


def scorer(x: np.ndarray) -> Callable[[np.ndarray], dict[str, float]]:
    """The largest relative error in the eigenvalues, against float64."""
    centered = x - x.mean(0, dtype=np.float64)
    products = centered.T @ centered if len(x) > x.shape[1] else centered @ centered.T
    truth = np.linalg.eigvalsh(products / len(x))[: -_K - 1 : -1]
    return lambda values: {"eigenvalue error": np.abs(values / truth - 1).max()}


_CONTESTANTS = (
    ours(lambda dimred, x: dimred.pca(x, _K), lambda fit: fit.eigenvalues),
    peer(
        "scikit-learn",
        "sklearn.decomposition",
        lambda module, x: module.PCA(_K).fit(x),
        output=lambda fit: fit.explained_variance_ * (1 - 1 / fit.n_samples_),
    ),
)

CASES = [
    Case("pca-fashion", "PCA to 50, Fashion", lambda: {"x": datasets.fashion()[0]}, _CONTESTANTS, scorer),
    Case(
        "pca-tall",
        "PCA to 50, mixture 200,003 × 211",
        lambda: {"x": datasets.mixture(200_003, 211)[0]},
        _CONTESTANTS,
        scorer,
    ),
    Case(
        "pca-wide",
        "PCA to 50, mixture 1,009 × 20,011",
        lambda: {"x": datasets.mixture(1009, 20_011)[0]},
        _CONTESTANTS,
        scorer,
    ),
]
