"""A million rows, and a tenth of that to show the growth. The scores are those of a sample of the rows."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks import datasets
from benchmarks.case import Arrays, Case, ours, peer

_SAMPLE = 2000


def _nearest(x: np.ndarray, k: int) -> np.ndarray:
    from sklearn.neighbors import NearestNeighbors

    return NearestNeighbors(n_neighbors=k + 1).fit(x).kneighbors(x[:_SAMPLE], return_distance=False)[:, 1:]


def _shared(first: np.ndarray, second: np.ndarray) -> dict[str, float]:
    return {"recall": (first[:, :, None] == second[:, None]).sum() / first.size}


def _map_recall(x: np.ndarray) -> Callable[[np.ndarray], dict[str, float]]:
    truth = _nearest(x, 10)
    return lambda z: _shared(truth, _nearest(z, 10))


def _list_recall(x: np.ndarray) -> Callable[[np.ndarray], dict[str, float]]:
    return functools.partial(_shared, _nearest(x, 15))


def _cosine_recall(x: np.ndarray) -> Callable[[np.ndarray], dict[str, float]]:
    """By distance, since repeated rows tie."""
    from sklearn.neighbors import NearestNeighbors

    radii = NearestNeighbors(n_neighbors=16, metric="cosine").fit(x).kneighbors(x[:_SAMPLE])[0][:, -1:]
    return lambda distances: {"recall": (distances <= radii + 1e-6).mean()}


def _residual(x: np.ndarray) -> Callable[[np.ndarray], dict[str, float]]:
    return lambda residual: {"residual": float(residual)}


def _rows(n_rows: int) -> Arrays:
    return {"x": datasets.shifted_fashion(n_rows)}


def _embeddings() -> Arrays:
    return {"x": datasets.embeddings(10**6)}


def _search(dimred: Any, x: Any, metric: str = "euclidean") -> Any:
    return dimred.pairwise.knn(x, 15, metric=metric, method="approximate")


_TSNE = (
    ours(lambda dimred, x: dimred.tsne(x), lambda fit: fit.embedding),
    peer("openTSNE", "openTSNE", lambda module, x: module.TSNE(n_jobs=-1, random_state=0).fit(x)),
)
_KNN = (ours(_search, lambda found: found.indices[:_SAMPLE]),)
_COSINE = (ours(functools.partial(_search, metric="cosine"), lambda found: found.distances[:_SAMPLE]),)
_EIGENMAPS = (ours(lambda dimred, x: dimred.laplacian_eigenmaps(x), lambda fit: fit.residual),)
_MILLION = functools.partial(_rows, 10**6)

CASES = [
    Case("million-tenth", "t-SNE, 100,000 shifted images", functools.partial(_rows, 10**5), _TSNE[:1], _map_recall),
    Case("million-tsne", "t-SNE, 1,000,000 shifted images", _MILLION, _TSNE, _map_recall),
    Case("million-knn", "15 approximate neighbours, 1,000,000", _MILLION, _KNN, _list_recall),
    Case("million-cosine", "15 cosine neighbours, 1,000,000 × 768", _embeddings, _COSINE, _cosine_recall),
    Case("million-eigenmaps", "Laplacian eigenmap, 1,000,000", _MILLION, _EIGENMAPS, _residual),
]
