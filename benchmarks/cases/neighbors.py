"""Exact nearest neighbours."""

from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks import datasets
from benchmarks.case import Case, ours, peer

_K = 15


def scorer(x: np.ndarray) -> Callable[[np.ndarray], dict[str, float]]:
    """The largest relative error in the distances of 500 rows, against a float64 search."""
    from scipy.spatial.distance import cdist

    sample = np.random.default_rng(0).permutation(len(x))[:500]
    truth = np.sort(cdist(x[sample], x), axis=1)[:, 1 : _K + 1]
    return lambda distances: {"distance error": (np.abs(distances[sample] - truth) / truth[:, -1:]).max()}


def _scikit(module: Any, x: np.ndarray) -> np.ndarray:
    return module.NearestNeighbors(n_neighbors=_K).fit(x).kneighbors()[0]


_CONTESTANTS = (
    ours(lambda dimred, x: dimred.pairwise.knn(x, _K), lambda found: found.distances),
    peer("scikit-learn-intelex", "sklearnex.neighbors", _scikit),
    peer("Faiss", "faiss", lambda faiss, x: faiss.knn(x, x, _K + 1)[0], output=lambda squares: np.sqrt(squares[:, 1:])),
    peer("scikit-learn", "sklearn.neighbors", _scikit),
)

CASES = [
    Case("knn-70k", "15 neighbours, Fashion-50", lambda: {"x": datasets.fashion_50()}, _CONTESTANTS, scorer),
    Case(
        "knn-30k",
        "15 neighbours, mixture 30,011 × 97",
        lambda: {"x": datasets.mixture(30_011, 97)[0]},
        _CONTESTANTS,
        scorer,
    ),
    Case(
        "knn-narrow",
        "15 neighbours, mixture 100,003 × 3",
        lambda: {"x": datasets.mixture(100_003, 3)[0]},
        _CONTESTANTS,
        scorer,
    ),
]
