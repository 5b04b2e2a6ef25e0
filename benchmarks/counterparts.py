"""Every estimator method and score that scikit-learn also has, warm, from NumPy to NumPy, at several sizes."""

import argparse
import functools
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from sklearn import cluster, decomposition, discriminant_analysis, manifold, metrics, neighbors

import dimred
from benchmarks import datasets
from benchmarks.timing import milliseconds, write_row

Call = Callable[[], Any]

_SHAPES = ["1009x10", "10007x30", "100003x30"]
_NEIGHBORS = {"affinity": "nearest_neighbors", "n_neighbors": 10}

# The class, its parameters in both libraries, the most rows, and the methods besides `fit`.
_ESTIMATORS: list[tuple[type, dict[str, Any], float, list[str]]] = [
    (decomposition.PCA, {"n_components": 2}, np.inf, ["transform"]),
    (discriminant_analysis.LinearDiscriminantAnalysis, {}, np.inf, ["transform", "predict"]),
    (discriminant_analysis.QuadraticDiscriminantAnalysis, {}, np.inf, ["predict"]),
    (cluster.KMeans, {"n_clusters": 8, "random_state": 0}, np.inf, ["transform", "predict"]),
    (decomposition.KernelPCA, {"n_components": 2, "kernel": "rbf", "gamma": 1e-3}, 11_000, ["transform"]),
    (manifold.SpectralEmbedding, _NEIGHBORS, 11_000, []),
    (cluster.SpectralClustering, {"n_clusters": 5, **_NEIGHBORS}, 11_000, []),
    (neighbors.NeighborhoodComponentsAnalysis, {"n_components": 2}, 3000, ["transform"]),
    (manifold.TSNE, {}, 3000, []),
]


def main(arguments: list[str] | None = None) -> None:
    """Print a row of milliseconds, dimred's and then scikit-learn's, for each call."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.counterparts", description=__doc__)
    parser.add_argument("calls", nargs="*", help="the beginnings of their names; all by default")
    parser.add_argument("--shapes", nargs="+", default=_SHAPES, help="rows x columns")
    parser.add_argument("--dtype", default="float32", choices=["float32", "float64"], help="of the NumPy rows")
    options = parser.parse_args(arguments)
    warnings.filterwarnings("ignore", "Graph is not fully connected|The graph has")
    wanted = tuple(options.calls or [""])
    table: dict[str, dict[str, str]] = {}
    for shape in options.shapes:
        x, y = datasets.mixture(*map(int, shape.split("x")), n_clusters=5)
        for name, ours, theirs in _pairs(x.astype(options.dtype), y, wanted):
            if name.startswith(wanted):
                table.setdefault(name, {})[shape] = f"{milliseconds(ours)} / {milliseconds(theirs)}"
    write_row(["call", *(shape.replace("x", " × ") for shape in options.shapes)], header=True)
    for name, cells in table.items():
        write_row([f"`{name}`", *(cells.get(shape, "") for shape in options.shapes)])


def _pairs(x: np.ndarray, y: np.ndarray, wanted: tuple[str, ...]) -> Iterator[tuple[str, Call, Call]]:
    for kind, parameters, most, methods in _ESTIMATORS:
        if len(x) <= most:
            both = getattr(dimred.sklearn, kind.__name__)(**parameters), kind(**parameters)
            if any(f"{kind.__name__}.{method}".startswith(wanted) for method in methods):
                both = tuple(one.fit(x, y) for one in both)
            for method in ["fit", *methods]:
                given = (x, y) if method == "fit" else (x,)
                yield f"{kind.__name__}.{method}", *(functools.partial(getattr(one, method), *given) for one in both)
    yield (
        "pairwise.knn",
        lambda: np.asarray(dimred.pairwise.knn(x, 15).indices),
        lambda: neighbors.NearestNeighbors(n_neighbors=15).fit(x).kneighbors(),
    )
    if len(x) <= 11_000:
        yield (
            "pairwise.distances",
            lambda: np.asarray(dimred.pairwise.distances(x)),
            lambda: metrics.pairwise_distances(x),
        )
        yield (
            "kernels.gram",
            lambda: np.asarray(dimred.kernels.gram(dimred.kernels.RBF(20.0), x)),
            lambda: metrics.pairwise.rbf_kernel(x, gamma=0.5 / 20**2),
        )
        yield (
            "quality.trustworthiness",
            lambda: float(dimred.quality.trustworthiness(x, x[:, :2], 5)),
            lambda: manifold.trustworthiness(x, x[:, :2]),
        )


if __name__ == "__main__":
    main()
