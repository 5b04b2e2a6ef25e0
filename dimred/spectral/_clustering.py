"""Spectral clustering."""

import dataclasses
from typing import Any

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from dimred._core import Faults, Status, as_count, brief_jit, checked, fault, iterate, matmul, one_of, static
from dimred.graph._spectrum import MAX_STEPS, lowest_modes
from dimred.linalg._procrustes import nearest_rotation
from dimred.pairwise._knn import Metric, unit_rows
from dimred.spectral import _kmeans
from dimred.spectral._eigenmaps import Eigenmap, as_graph_and_source, eigenmap
from dimred.spectral._lloyd import Lloyd, assign, mean_offsets, unmoved


class SpectralClustering(Eigenmap):
    """Clusters of a graph. Its `embedding` has all K columns, the constant one first.

    Attributes:
        labels: Each row's cluster, from 0 to K − 1.
        centers: K×K, a row for each cluster: its centre among the codes, or its axis for `rounding="argmax"`.
    """

    labels: Array
    centers: Array = dataclasses.field(repr=False)
    rounding: str = static()
    normalize: bool = static(repr=False)

    def predict(self, data: Any) -> Array:
        """The clusters of new rows, or of their `Neighbors`. Under a trace, invalid input gives −1."""
        return _labels(self, self.transform(data))


def spectral_clustering(
    data: Any,
    n_clusters: int,
    *,
    n_neighbors: int | None = None,
    metric: Metric = "euclidean",
    rounding: str = "kmeans",
    normalize: bool = False,
    method: str = "auto",
    tolerance: Any = None,
    max_steps: int = MAX_STEPS,
    key: Array | None = None,
) -> SpectralClustering:
    """Spectral clustering: relax the normalised cut to the K lowest solutions of Ly = λDy, and round them.

    The other arguments and the derivatives of the embedding are those of `laplacian_eigenmaps`. If the graph has more
    than K connected components, the K − 1 largest are clusters and the others share one, with `Status.DISCONNECTED`.

    Args:
        n_clusters: K.
        rounding: `"argmax"` rotates the codes so that K well-spread rows lie along the axes, and gives each row its
            largest coordinate (Damle, Minden and Ying, 2019). `"kmeans"` goes on from there with Lloyd's iteration.
            Neither is random.
        normalize: Whether k-means sees the codes scaled to length 1.

    >>> x = [[0.0], [0.1], [0.3], [5.0], [5.2], [5.3]]
    >>> labels = spectral_clustering(x, 2, n_neighbors=2).labels.tolist()
    >>> len(set(labels[:3])), len(set(labels))
    (1, 2)
    """
    rounding = one_of("rounding", rounding, "kmeans", "argmax")
    graph, *origin = as_graph_and_source(data, n_neighbors, metric, key)
    k = as_count("n_clusters", n_clusters, graph.n_nodes, "the number of rows")
    fit = eigenmap(lowest_modes(graph, k, method, tolerance, max_steps, key), graph, *origin)
    return _round(fit, rounding, bool(normalize))


@checked("rounding", "normalize", brief=True)
def _round(found: Eigenmap, rounding: str, normalize: bool) -> tuple[SpectralClustering, Faults]:
    y = lax.stop_gradient(found.embedding)
    n, k = y.shape
    fit = SpectralClustering(
        **vars(found), labels=jnp.zeros(n, jnp.int32), centers=_axes(y), rounding="argmax", normalize=normalize
    )
    if rounding == "kmeans":
        codes, ones = unit_rows(y) if normalize else y, jnp.ones(n, y.dtype)
        _, means = mean_offsets(codes, ones, _labels(fit, y), jnp.zeros((k, k), y.dtype))
        solver = Lloyd(codes, ones, jnp.asarray(_kmeans.TOLERANCE, y.dtype))
        fit = fit.replace(centers=iterate(solver, unmoved(means), _kmeans.MAX_STEPS).centers, rounding=rounding)
    labels = _labels(fit, y)
    n_used = (jnp.bincount(labels, length=k) > 0).sum()
    message = f"The graph has {{}} connected components, more than the {k} clusters, so the smallest share a cluster."
    return fit.replace(labels=labels), [
        fault(Status.DISCONNECTED, fit.n_connected > k, message + " Use more neighbours.", fit.n_connected),
        fault(Status.EMPTY_CLUSTERS, n_used < k, "Only {} clusters have rows.", n_used),
    ]


def _axes(y: Float[Array, "n k"]) -> Float[Array, "k k"]:
    """The rotation nearest to the K rows that a pivoted QR picks. Unrotated, the largest coordinate is arbitrary."""

    def pick(rest: Array, _: None) -> tuple[Array, Array]:
        pivot = jnp.argmax((rest * rest).sum(1))
        direction = unit_rows(rest[pivot][None])
        return rest - matmul(matmul(rest, direction.T), direction), y[pivot]

    return nearest_rotation(lax.scan(pick, y, length=y.shape[1])[1], True)


@brief_jit
def _labels(fit: SpectralClustering, codes: Array) -> Array:
    codes, centers = lax.stop_gradient((codes, fit.centers))
    if fit.rounding == "argmax":
        labels = jnp.abs(matmul(codes, centers.T)).argmax(1).astype(jnp.int32)
    else:
        labels, _ = assign(unit_rows(codes) if fit.normalize else codes, centers)
    return jnp.where(jnp.isnan(codes[:, 0]), -1, labels)
