"""k-means."""

from dataclasses import KW_ONLY
from typing import Any, ClassVar

import jax
import numpy as np
from sklearn.base import ClusterMixin

from dimred._core import as_count, one_of
from dimred.pairwise import distances
from dimred.sklearn._base import Transformer, Weighted, as_sample_weight, to_numpy
from dimred.sklearn._translate import key_of
from dimred.spectral._kmeans import MAX_STEPS, kmeans

_RANDOM_STARTS = 10


class KMeans(ClusterMixin, Transformer, Weighted):
    """`dimred.kmeans`, with scikit-learn's parameters.

    Args:
        n_clusters: K.
        init: `"k-means++"`, `"random"` for rows drawn by weight, or K×p centres.
        n_init: The number of starts. `"auto"` is 10, or 1 for centres that are given and for k-means++ on large data.
        max_iter: The most steps from each start.
        tol: The iteration stops when a step gains less than this share of the inertia; 1e-6 by default.
        random_state: For the starts.
        algorithm: No effect.
        verbose: No effect: a long fit shows a progress bar on a terminal.
        copy_x: No effect: `X` is never changed.

    Attributes:
        cluster_centers_: K×p.
        labels_: Each row's nearest centre.
        inertia_: The weighted sum of the squared distances to those centres.
        n_iter_: The steps of the best start.
    """

    n_clusters: int = 8
    _: KW_ONLY
    init: Any = "k-means++"
    n_init: int | str = "auto"
    max_iter: int = MAX_STEPS
    tol: float | None = None
    random_state: Any = None
    algorithm: str = "lloyd"
    verbose: int = 0
    copy_x: bool = True

    _published: ClassVar = {"cluster_centers": "centers", "labels": "labels", "inertia": "inertia", "n_iter": "n_steps"}

    def _fit(self, x: Any, y: None, weights: np.ndarray | None) -> Any:
        key, n_starts = key_of(self.random_state), None if self.n_init == "auto" else as_count("n_init", self.n_init)
        options = self._options("init", "n_init", "random_state", "algorithm", "verbose", "copy_x")
        if not isinstance(self.init, str):
            return kmeans(key, x, weights=weights, init=self.init, **options)
        if one_of("init", self.init, "k-means++", "random") == "k-means++":
            return kmeans(key, x, weights=weights, n_restarts=n_starts, **options)
        k = as_count("n_clusters", self.n_clusters, len(x), "the number of rows")
        keys = jax.random.split(key, n_starts or _RANDOM_STARTS)
        chosen = (np.asarray(jax.random.choice(each, len(x), (k,), replace=False, p=weights)) for each in keys)
        fits = (kmeans(key, x, weights=weights, init=np.asarray(x)[rows], **options) for rows in chosen)
        return min(fits, key=lambda fit: float(fit.inertia))

    def predict(self, X: Any) -> np.ndarray:
        """The nearest centre of each row."""
        return self._call("predict", X)

    def transform(self, X: Any) -> np.ndarray:
        """The n×K distances to the centres."""
        return to_numpy(distances(self._rows(X), self.cluster_centers_))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the inertia of the rows `X`."""
        squares = np.asarray(self.transform(X), np.float64).min(1) ** 2
        weights = as_sample_weight(sample_weight, squares)
        return -float(squares.sum() if weights is None else weights @ squares)

    @property
    def _n_features_out(self) -> int:
        return len(self.result_.centers)
