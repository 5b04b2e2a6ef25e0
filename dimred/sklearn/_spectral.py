"""Laplacian eigenmaps and spectral clustering."""

from dataclasses import KW_ONLY
from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClusterMixin
from sklearn.utils import Tags

from dimred._core import one_of
from dimred.graph import from_matrix, kernel_graph
from dimred.sklearn._base import Embedder, Estimator
from dimred.sklearn._translate import KERNELS, kernel_of, metric_of, optional_key
from dimred.spectral._clustering import spectral_clustering
from dimred.spectral._eigenmaps import laplacian_eigenmaps


class _Spectral(Estimator):
    """The parameters that choose the graph and its solver."""

    _: KW_ONLY
    affinity: Any = "auto"
    n_neighbors: int | None = None
    metric: Any = "euclidean"
    gamma: float | None = None
    eigen_tol: float | str = "auto"
    random_state: Any = None
    eigen_solver: str | None = None
    n_jobs: int | None = None

    def _problem(self, x: Any, gamma: float) -> dict[str, Any]:
        """The arguments that the two fits share. `gamma` is scikit-learn's default, which differs between them."""
        affinity = self.affinity
        tolerance = None if self.eigen_tol in ("auto", 0) else self.eigen_tol
        options = {"tolerance": tolerance, "key": optional_key(self.random_state)}
        if callable(affinity):
            return {"data": from_matrix(affinity(x)), **options}
        if isinstance(affinity, str) and one_of("affinity", affinity, "auto", "nearest_neighbors", *KERNELS) == "auto":
            affinity = "nearest_neighbors" if self.gamma is None else "rbf"
        if affinity == "nearest_neighbors":
            return {"data": x, "n_neighbors": self.n_neighbors, "metric": metric_of(self.metric), **options}
        if affinity == "precomputed":
            return {"data": from_matrix(x), **options}
        return {"data": kernel_graph(x, kernel_of(affinity, gamma if self.gamma is None else self.gamma)), **options}

    def _place(self, method: str, X: Any) -> np.ndarray:
        rows = self._rows(X)
        if self.result_.source.rows is None:
            raise ValueError(
                f'`{method}` places rows among their neighbours, so it needs `affinity="nearest_neighbors"`.'
            )
        return np.array(getattr(self.result_, method)(rows))

    @property
    def affinity_matrix_(self) -> Any:
        """The graph's weights, as a SciPy sparse array without a diagonal."""
        return self.result_.graph.to_scipy()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = isinstance(self.affinity, str) and self.affinity == "precomputed"
        return tags


class SpectralEmbedding(Embedder, _Spectral):
    """`dimred.laplacian_eigenmaps`, with scikit-learn's parameters. Unlike scikit-learn's, it places new rows.

    Args:
        n_components: d.
        affinity: `"nearest_neighbors"` for `graph.knn_graph`, whose weights follow the local scale; `"precomputed"`
            for a dense or sparse matrix of weights; `"rbf"` or another kernel, as for `KernelPCA`; or a function from
            `X` to the matrix. `"auto"` is `"rbf"` if `gamma` is given, otherwise `"nearest_neighbors"`.
        n_neighbors: 15 by default.
        metric: For the neighbours, as for `TSNE`.
        gamma: For a named kernel; 1/p by default.
        eigen_tol: The `tolerance` of the iterative route.
        random_state: For the approximate search and the iterative start.
        eigen_solver: No effect.
        n_jobs: No effect: JAX uses all cores.

    Attributes:
        embedding_: n×d.
        eigenvalues_: Those of its columns.
    """

    n_components: int = 2

    _published: ClassVar = {"embedding": "embedding", "eigenvalues": "eigenvalues"}

    def _fit(self, x: Any, y: None, weights: Any) -> Any:
        fit = laplacian_eigenmaps(n_components=self.n_components, **self._problem(x, 1 / x.shape[1]))
        self.n_neighbors_ = fit.source.n_neighbors
        return fit

    def transform(self, X: Any) -> np.ndarray:
        """Place new rows by the codes of their neighbours."""
        return self._place("transform", X)


class SpectralClustering(ClusterMixin, _Spectral):
    """`dimred.spectral_clustering`, with scikit-learn's parameters. Unlike scikit-learn's, it assigns new rows.

    The other parameters are those of `SpectralEmbedding`, but `gamma` is 1 by default.

    Args:
        n_clusters: K.
        assign_labels: `"kmeans"`; or `"cluster_qr"` or `"discretize"`, which both give `rounding="argmax"`.
        normalize: As for `dimred.spectral_clustering`.
        n_init: No effect: k-means has one start, which is not random.
        verbose: No effect.

    Attributes:
        labels_: Each row's cluster.
    """

    n_clusters: int = 8
    _: KW_ONLY
    assign_labels: str = "kmeans"
    normalize: bool = False
    n_init: int = 10
    verbose: bool = False

    _published: ClassVar = {"labels": "labels"}

    def _fit(self, x: Any, y: None, weights: Any) -> Any:
        by_kmeans = one_of("assign_labels", self.assign_labels, "kmeans", "cluster_qr", "discretize") == "kmeans"
        rounding, problem = "kmeans" if by_kmeans else "argmax", self._problem(x, 1.0)
        return spectral_clustering(n_clusters=self.n_clusters, rounding=rounding, normalize=self.normalize, **problem)

    def predict(self, X: Any) -> np.ndarray:
        """The clusters of new rows, placed by the codes of their neighbours."""
        return self._place("predict", X)
