"""NCA, LMNN and KDR."""

from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks import datasets
from benchmarks.case import Arrays, Case, ours, peer

_COMPONENTS = 16


def _split(x: np.ndarray, y: np.ndarray, n_fitted: int, n_held_out: int) -> Arrays:
    return {"x": x[:n_fitted], "y": y[:n_fitted], "new": x[-n_held_out:], "truth": y[-n_held_out:]}


def _error(x: np.ndarray, y: np.ndarray, new: np.ndarray, truth: np.ndarray) -> Callable[[np.ndarray], dict]:
    from sklearn.neighbors import KNeighborsClassifier

    def score(components: np.ndarray) -> dict[str, float]:
        classifier = KNeighborsClassifier(3, algorithm="brute").fit(x @ components.T, y)
        return {"3-neighbour error": 1 - classifier.score(new @ components.T, truth)}

    return score


def _regression(n_rows: int, width: int = 10) -> Arrays:
    """A target that depends on the first two columns alone."""
    random = np.random.default_rng(0)
    x = random.standard_normal((n_rows, width), np.float32)
    y = x[:, 0] / (0.5 + (x[:, 1] + 1.5) ** 2) + (1 + x[:, 1]) ** 2 + 0.1 * random.standard_normal(n_rows, np.float32)
    return {"x": x, "y": y}


def _subspace_error(x: np.ndarray, y: np.ndarray) -> Callable[[np.ndarray], dict[str, float]]:
    truth = np.diag(np.arange(x.shape[1]) < 2)
    return lambda components: {"projector error": np.linalg.norm(components.T @ components - truth)}


def _ours(name: str, n_components: int | None) -> Any:
    return ours(lambda dimred, x, y, **_: getattr(dimred, name)(x, y, n_components), lambda fit: fit.components)


def _theirs(name: str, module: str, model: Callable[[Any], Any]) -> Any:
    return peer(name, module, lambda module, x, y, **_: model(module).fit(x, y).components_)


_NCA = (
    _ours("nca", _COMPONENTS),
    _theirs("scikit-learn", "sklearn.neighbors", lambda module: module.NeighborhoodComponentsAnalysis(_COMPONENTS)),
)
_LMNN = _ours("lmnn", None), _theirs("metric-learn", "metric_learn", lambda module: module.LMNN(n_neighbors=3))

CASES = [
    Case(
        "nca-5k",
        "NCA to 16, 5,000 of Fashion-50",
        lambda: _split(datasets.fashion_50(), datasets.fashion()[1], 5000, 10_000),
        _NCA,
        _error,
    ),
    Case("nca-digits", "NCA to 16, 1,201 digits", lambda: _split(*datasets.labelled_digits(), 1201, 596), _NCA, _error),
    Case("lmnn-letter", "LMNN, 14,000 of Letter", lambda: _split(*datasets.letter(), 14_000, 6000), _LMNN, _error),
    Case(
        "lmnn-3k",
        "LMNN, 3,001 of Fashion-50",
        lambda: _split(datasets.fashion_50(), datasets.fashion()[1], 3001, 10_000),
        _LMNN,
        _error,
    ),
    Case("kdr-20k", "KDR to 2, 20,000 × 10", lambda: _regression(20_000), (_ours("kdr", 2),), _subspace_error),
]
