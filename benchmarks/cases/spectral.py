"""Laplacian eigenvectors, spectral clustering and k-means."""

from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks import datasets
from benchmarks.case import Arrays, Case, ours, peer

_K = 10


def _graph_of(x: np.ndarray) -> Arrays:
    import dimred

    neighbors = dimred.pairwise.knn(x, 15)
    w = dimred.graph.knn_graph(neighbors, 15).to_scipy().tocoo()
    return {
        "indices": np.asarray(neighbors.indices),
        "distances": np.asarray(neighbors.distances),
        "rows": w.row,
        "columns": w.col,
        "weights": w.data,
    }


def _our_graph(indices: Any, distances: Any, **_: Any) -> dict[str, Any]:
    import dimred

    return {"w": dimred.graph.knn_graph(dimred.pairwise.Neighbors(indices, distances), 15)}


def _matrix(rows: np.ndarray, columns: np.ndarray, weights: np.ndarray, **_: Any) -> dict[str, Any]:
    from scipy.sparse import csr_matrix

    return {"w": csr_matrix((weights, (rows, columns)))}


def _eigsh(module: Any, w: Any, tolerance: float = 1e-3) -> np.ndarray:
    roots = np.sqrt(np.asarray(w.sum(1)))
    return (
        module.eigsh(w.multiply(1 / roots).multiply(1 / roots.T).tocsr(), _K + 1, which="LA", tol=tolerance)[1][
            :, -2::-1
        ]
        / roots
    )


def _eigenvalue_error(**arrays: np.ndarray) -> Callable[[np.ndarray], dict[str, float]]:
    """The Rayleigh quotients of the vectors, against those of a tight float64 solution."""
    from scipy.sparse import linalg

    w = _matrix(**arrays)["w"].astype(np.float64)

    def quotients(y: np.ndarray) -> np.ndarray:
        y = np.float64(y)
        return np.sort(1 - (y * (w @ y)).sum(0) / (np.asarray(w.sum(1)) * y * y).sum(0))

    truth = quotients(_eigsh(linalg, w, 1e-10))
    return lambda y: {"eigenvalue error": np.abs(quotients(y) / truth - 1).max()}


def _our_kmeans(dimred: Any, x: Any) -> Any:
    import jax

    return dimred.kmeans(jax.random.key(0), x, 100)


def _inertia(x: np.ndarray) -> Callable[[np.ndarray], dict[str, float]]:
    from scipy.spatial.distance import cdist

    return lambda centers: {"inertia a row": cdist(x, centers, "sqeuclidean").min(1).mean()}


def _agreement(x: np.ndarray) -> Callable[[np.ndarray], dict[str, float]]:
    from sklearn.metrics import adjusted_rand_score

    return lambda labels: {"adjusted Rand index": adjusted_rand_score(datasets.fashion()[1], labels)}


def _roll() -> np.ndarray:
    from sklearn.datasets import make_swiss_roll

    return np.float32(make_swiss_roll(20_011, noise=0.1, random_state=0)[0])


def _fashion_50() -> Arrays:
    return {"x": datasets.fashion_50()}


_EIGENVECTORS = (
    ours(lambda dimred, w: dimred.laplacian_eigenmaps(w, _K), lambda fit: fit.embedding, prepare=_our_graph),
    peer(
        "scikit-learn",
        "sklearn.manifold",
        lambda module, w: module.spectral_embedding(w, n_components=_K, eigen_solver="amg", random_state=0),
        prepare=_matrix,
    ),
    peer("SciPy eigsh", "scipy.sparse.linalg", _eigsh, prepare=_matrix),
)
_KMEANS = (
    ours(_our_kmeans, lambda fit: fit.centers),
    peer(
        "scikit-learn", "sklearn.cluster", lambda module, x: module.KMeans(100, random_state=0).fit(x).cluster_centers_
    ),
)
_CLUSTERING = (ours(lambda dimred, x: dimred.spectral_clustering(x, _K), lambda fit: fit.labels),)

CASES = [
    Case(
        "eigenmaps-70k",
        "10 eigenvectors, graph of Fashion-50",
        lambda: _graph_of(datasets.fashion_50()),
        _EIGENVECTORS,
        _eigenvalue_error,
    ),
    Case(
        "eigenmaps-roll",
        "10 eigenvectors, Swiss roll of 20,011",
        lambda: _graph_of(_roll()),
        _EIGENVECTORS,
        _eigenvalue_error,
    ),
    Case("clustering-70k", "spectral clustering, Fashion-50", _fashion_50, _CLUSTERING, _agreement),
    Case("kmeans-70k", "k-means to 100, Fashion-50", _fashion_50, _KMEANS, _inertia),
    Case(
        "kmeans-30k",
        "k-means to 100, mixture 30,011 × 97",
        lambda: {"x": datasets.mixture(30_011, 97)[0]},
        _KMEANS,
        _inertia,
    ),
]
