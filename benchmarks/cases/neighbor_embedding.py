"""t-SNE and SNE."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks import datasets
from benchmarks.case import Case, ours, peer


def scorer(x: np.ndarray, cost: str = "tsne", **options: Any) -> Callable[[np.ndarray], dict[str, float]]:
    """The cost with P from 90 exact neighbours and the exact normaliser; local structure; global structure."""
    from scipy.spatial.distance import pdist
    from scipy.stats import spearmanr

    import dimred

    graph = dimred.graph.perplexity_graph(dimred.pairwise.knn(x, 90), 30)
    sample = np.random.default_rng(0).permutation(len(x))[:2000]

    def score(z: np.ndarray) -> dict[str, float]:
        return {
            "KL": float(getattr(dimred.losses, cost)(z, graph, method="exact", **options)),
            "recall": float(dimred.quality.neighbor_recall(x, z, 10)),
            "rank correlation": spearmanr(pdist(x[sample]), pdist(z[sample])).statistic,
        }

    return score


def _tensor(array: np.ndarray) -> Any:
    import torch

    return torch.from_numpy(array)


def _map_and_new_rows() -> dict[str, np.ndarray]:
    import dimred

    x, new = np.split(datasets.fashion_50(), [60_000])
    return {"x": x, "z": np.asarray(dimred.tsne(x).embedding), "new": new}


def _our_map(x: Any, z: Any, new: Any) -> dict[str, Any]:
    import dimred

    return {"fit": dimred.tsne(x, init=z, fixed=np.ones(len(x), bool), n_steps=0), "new": new}


def _open_map(x: np.ndarray, z: np.ndarray, new: np.ndarray) -> dict[str, Any]:
    from openTSNE import TSNEEmbedding, affinity

    affinities = affinity.PerplexityBasedNN(x, n_jobs=-1, random_state=0)
    return {"fit": TSNEEmbedding(np.float64(z), affinities, n_jobs=-1), "new": new}


def _accuracy(z: np.ndarray, **_: Any) -> Callable[[np.ndarray], dict[str, float]]:
    from sklearn.neighbors import KNeighborsClassifier

    known, truth = np.split(datasets.fashion()[1], [len(z)])
    voters = KNeighborsClassifier(10).fit(z, known)
    return lambda places: {"10-neighbour accuracy": voters.score(places, truth)}


def _distance_gradient(dimred: Any, x: Any) -> Any:
    import jax

    def distance(x: Any) -> Any:
        z = dimred.tsne(x, converge=True).embedding
        return jax.numpy.linalg.norm(z[0] - z[1]), z

    return jax.grad(distance, has_aux=True)(x)


def _transform(module: Any, fit: Any, new: Any, **options: Any) -> Any:
    return fit.transform(new, **options)


def _open_transform(module: Any, fit: Any, new: np.ndarray) -> np.ndarray:
    """openTSNE centres the map in place, so the shift is undone."""
    before = np.array(fit[:1])
    places = np.array(fit.transform(new))
    shift = before - np.asarray(fit[:1])
    np.asarray(fit)[:] += shift
    return places + shift


_TRANSFORM = (
    ours(_transform, np.asarray, prepare=_our_map),
    peer("openTSNE", "openTSNE", _open_transform, prepare=_open_map),
)
_NARROW = (ours(functools.partial(_transform, perplexity=5), np.asarray, prepare=_our_map), _TRANSFORM[1])
_TSNE = (
    ours(lambda dimred, x: dimred.tsne(x), lambda fit: fit.embedding),
    peer("scikit-learn-intelex", "sklearnex.manifold", lambda module, x: module.TSNE(random_state=0).fit_transform(x)),
    peer("openTSNE", "openTSNE", lambda module, x: module.TSNE(n_jobs=-1, random_state=0).fit(x)),
)
_SPACE = (
    ours(lambda dimred, x: dimred.tsne(x, 3, dof=2), lambda fit: fit.embedding),  # scikit-learn's kernel
    peer("scikit-learn", "sklearn.manifold", lambda module, x: module.TSNE(3, random_state=0).fit_transform(x)),
)
_CONVERGED = (ours(lambda dimred, x: dimred.tsne(x, converge=True), lambda fit: fit.embedding),)
_GRADIENT = (ours(_distance_gradient, lambda pair: pair[1]),)
_SNE = (
    ours(lambda dimred, x: dimred.sne(x), lambda fit: fit.embedding),
    peer(
        "TorchDR",
        "torchdr",
        lambda module, x: module.SNE().fit_transform(x),
        to_native=_tensor,
        output=lambda z: z.detach(),
    ),
)

CASES = [
    Case("tsne-digits", "t-SNE, digits", lambda: {"x": datasets.digits()}, _TSNE, scorer),
    Case("tsne-10k", "t-SNE, 10,000 of Fashion-50", lambda: {"x": datasets.fashion_50()[:10_000]}, _TSNE, scorer),
    Case("tsne-70k", "t-SNE, Fashion-50", lambda: {"x": datasets.fashion_50()}, _TSNE, scorer),
    Case("tsne-5k", "t-SNE, mixture 5,003 × 31", lambda: {"x": datasets.mixture(5003, 31)[0]}, _TSNE, scorer),
    Case("tsne-30k", "t-SNE, mixture 30,011 × 97", lambda: {"x": datasets.mixture(30_011, 97)[0]}, _TSNE, scorer),
    Case("transform-10k", "10,000 new rows on a t-SNE map of 60,000", _map_and_new_rows, _TRANSFORM, _accuracy),
    Case("transform-narrow", "10,000 new rows, at openTSNE's perplexity of 5", _map_and_new_rows, _NARROW, _accuracy),
    Case(
        "space-20k",
        "t-SNE to 3, 20,000 of Fashion-50",
        lambda: {"x": datasets.fashion_50()[:20_000]},
        _SPACE,
        functools.partial(scorer, dof=2),
    ),
    Case("converged-fit", "converged t-SNE, digits", lambda: {"x": datasets.digits()}, _CONVERGED, scorer),
    Case("converged-gradient", "that fit and a gradient", lambda: {"x": datasets.digits()}, _GRADIENT, scorer),
    Case("sne-digits", "SNE, digits", lambda: {"x": datasets.digits()}, _SNE, functools.partial(scorer, cost="sne")),
]
