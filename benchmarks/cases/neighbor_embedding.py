"""t-SNE and SNE."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks import datasets
from benchmarks.case import Case, ours, peer


def scorer(x: np.ndarray, cost: str = "tsne") -> Callable[[np.ndarray], dict[str, float]]:
    """The cost with P from 90 exact neighbours and the exact normaliser; local structure; global structure."""
    from scipy.spatial.distance import pdist
    from scipy.stats import spearmanr

    import dimred

    graph = dimred.graph.perplexity_graph(dimred.pairwise.knn(x, 90), 30)
    sample = np.random.default_rng(0).permutation(len(x))[:2000]

    def score(z: np.ndarray) -> dict[str, float]:
        return {
            "KL": float(getattr(dimred.losses, cost)(z, graph, method="exact")),
            "recall": float(dimred.quality.neighbor_recall(x, z, 10)),
            "rank correlation": spearmanr(pdist(x[sample]), pdist(z[sample])).statistic,
        }

    return score


def _tensor(array: np.ndarray) -> Any:
    import torch

    return torch.from_numpy(array)


_TSNE = (
    ours(lambda dimred, x: dimred.tsne(x), lambda fit: fit.embedding),
    peer("scikit-learn-intelex", "sklearnex.manifold", lambda module, x: module.TSNE(random_state=0).fit_transform(x)),
    peer("openTSNE", "openTSNE", lambda module, x: module.TSNE(n_jobs=-1, random_state=0).fit(x)),
)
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
    Case("sne-digits", "SNE, digits", lambda: {"x": datasets.digits()}, _SNE, functools.partial(scorer, cost="sne")),
]
