"""The cases of the building blocks, the projections, the spectral fits and the SNE family."""

import jax
import jax.numpy as jnp
import numpy as np

import dimred
from dimred import graph, kernels, linalg, losses, neighbor_embedding, pairwise, quality, sensitivity, stats
from tests.suite.case import LABELS, ROWS, Case, N, flat, product


def gram(x):
    return product(x.T, x)


def pairs(found):
    return flat(found.values, found.vectors)


def affinities(x):
    return graph.perplexity_graph(x, 5.0)


def fixed_graph():
    return graph.from_matrix(np.abs(ROWS @ ROWS.T))


def ring(x):
    return (np.arange(len(x))[:, None] + np.arange(1, x.shape[1] + 1)) % len(x)


def moments(x, y=LABELS, weights=None):
    found = stats.moments(x, y, n_classes=3, weights=weights, per_class=True)
    return flat(found.covariances, found.between)


def pca_case(method):
    def weighted(x, y, weights):
        fit = dimred.pca(x, 2, weights=weights, method=method, scale=True, whiten=True)
        return flat(fit.transform(ROWS), fit.eigenvalues)

    return Case(
        f"pca/{method}", lambda x: dimred.pca(x, 2, method=method).transform(x), power=1, order=(0,), weighted=weighted
    )


def fit_case(name):
    def call(x):
        return getattr(dimred, name)(x, perplexity=5.0).kl

    return Case(name, call, "data", power=0, order=(), derivative="refused", chaotic=True)


def loss_case(name, method="exact"):
    def call(x):
        return getattr(losses, name)(x[:, :2] / 3 + 0 * x[:, 2:], fixed_graph(), method=method)

    return Case(f"losses.{name}/{method}", call, "z", raw=False)


def score_case(name):
    return Case(f"quality.{name}", lambda x: getattr(quality, name)(x, ROWS[:, :2], 3), power=0, derivative="zero")


def one_step(x):
    state = neighbor_embedding.start(ROWS).replace(embedding=x[:, :2] + 0 * x[:, 2:])
    return neighbor_embedding.step(state, fixed_graph()).embedding


def supervised_case(name, variant="", power=0, **options):
    def weighted(x, y, weights, new=ROWS):
        return getattr(dimred, name)(x, y, n_classes=3, weights=weights, **options).transform(new)

    return Case(f"{name}/{variant}", lambda x: weighted(x, LABELS, None, x), power=power, weighted=weighted)


def qda(x, y=LABELS, weights=None, new=ROWS):
    return dimred.qda(x, y, n_classes=3, weights=weights).predict_log_proba(new)


def robust(x, y=LABELS, weights=None):
    return dimred.robust_fisher(x, y % 2, n_classes=2, weights=weights, mean_radius=0.2, covariance_radius="auto").ratio


def kernel_pca_case(method):
    def weighted(x, y, weights):
        return dimred.kernel_pca(x, 2, weights=weights, method=method).transform(ROWS)

    def call(x):
        return dimred.kernel_pca(x, 2, method=method).embedding

    return Case(f"kernel_pca/{method}", call, power=0, order=(0,), weighted=None if method == "nystrom" else weighted)


def hsic(x, y=LABELS, weights=None):
    return flat(*(stats.hsic(x, y, weights=weights, unbiased=both, normalized=both) for both in (False, True)))


def scatter(x, y=LABELS, weights=None):
    return stats.scatter(x, y, n_classes=3, weights=weights).within


def fisher(x, y=LABELS, weights=None):
    return losses.fisher(x, y, n_classes=3, weights=weights, shrinkage="auto")


def mmd(x, y=None, weights=None):
    return stats.mmd_squared(x, 1 + ROWS[:9], weights_x=weights)


def rv(x, y=LABELS, weights=None):
    return stats.rv(x, y, weights=weights)


def bandwidth(x, y=None, weights=None):
    return kernels.median_bandwidth(x, weights=weights)


def edges(x):
    """A graph whose weights hold every entry of `x`."""
    return graph.Graph(jnp.asarray(ring(x), jnp.int32), x**2, None, len(x), True)


def graph_case(name, call, **options):
    return Case(f"graph.{name}", lambda x: call(edges(x)), "graph", raw=False, **options)


def cut_case(name):
    return graph_case(name, lambda g: getattr(graph, name)(g, LABELS, 3))


def n_connected(g):
    count = graph.connected_components(g)[0]
    return jnp.where(count < 0, jnp.nan, count).astype(g.weights.dtype)


def eigenmap(x):
    return dimred.laplacian_eigenmaps(x, n_neighbors=6).transform(x)


def kmeans(x, y=None, weights=None):
    fit = dimred.kmeans(jax.random.key(0), x, 3, weights=weights, init=ROWS[:3])
    return flat(fit.centers, fit.inertia / 100)


def aligned(x, reference=ROWS**2, weights=None):
    return linalg.procrustes(x, reference, weights=weights, scale=True).transform(ROWS)


CASES = [
    Case("linalg.procrustes", aligned, "z", weighted=lambda x, y, weights: aligned(x, np.cos(x), weights)),
    Case("sensitivity.jacobian", lambda x: sensitivity.jacobian(dimred.kernel_pca(x, 2), x), power=-1),
    Case("sensitivity.propagate", lambda x: sensitivity.propagate(dimred.kernel_pca(x, 2), x, 1).radii, power=-1),
    *map(cut_case, ["cut", "ncut", "volumes", "indicators"]),
    graph_case("degrees", graph.degrees),
    graph_case("laplacian", lambda g: graph.laplacian(g, "symmetric") @ ROWS),
    graph_case("connected_components", n_connected, derivative="zero"),
    Case(
        "graph.from_edges",
        lambda x: graph.from_edges(np.arange(N).repeat(4), ring(x).ravel(), x.ravel() ** 2) @ ROWS,
        "weights",
        raw=False,
    ),
    Case("graph.knn_graph", lambda x: graph.knn_graph(x, 4).to_dense(), "data", power=0, order=(0, 1)),
    Case("graph.kernel_graph", lambda x: graph.kernel_graph(x).to_dense(), power=0, order=(0, 1)),
    Case("losses.spectral", lambda x: losses.spectral(x, fixed_graph()), "z", power=0),
    Case("laplacian_eigenmaps", eigenmap, "data", power=0, order=(0,)),
    Case("spectral_clustering", lambda x: dimred.spectral_clustering(x, 3).embedding, "data", power=0, order=(0,)),
    Case("kmeans", kmeans, order=(), weighted=kmeans),
    Case("kmeans/restarts", lambda x: dimred.kmeans(jax.random.key(0), x, 3).inertia, power=2),
    supervised_case("lda"),
    supervised_case("lda", "repaired", shrinkage=0.1, floor=0.5, keep=0.6),
    supervised_case("lda", "trace ratio", power=1, criterion="trace_ratio"),
    supervised_case("dca"),
    supervised_case("rca"),
    supervised_case("supervised_pca", power=1, n_components=2),
    supervised_case("supervised_pca", "kernel", n_components=2, kernel_y=kernels.RBF(), whiten=True),
    supervised_case("double_supervised"),
    supervised_case("roweis", power=None, n_components=2),
    supervised_case("kernel_lda", ridge=1e-3),
    *map(kernel_pca_case, ["dense", "iterative", "nystrom"]),
    Case("qda", lambda x: qda(x, new=x), power=0, weighted=qda),
    Case("robust_fisher", robust, power=0, weighted=robust),
    Case("losses.fisher", fisher, "z", power=0, weighted=fisher),
    Case("stats.scatter", scatter, power=2, weighted=scatter),
    Case("stats.hsic", hsic, power=0, weighted=hsic),
    Case("stats.rv", rv, power=0, weighted=rv),
    Case("stats.mmd_squared", mmd, order=(), weighted=mmd),
    Case("kernels.gram", lambda x: kernels.gram(kernels.Laplace(), x), power=0, order=(0, 1)),
    Case("kernels.product", lambda x: kernels.product(None, jnp.tile(x, (1, 3)), ROWS), raw=False, power=0),
    Case("kernels.center", lambda x: kernels.center(gram(x.T)), "k", raw=False, order=(0, 1)),
    Case("kernels.resolve", lambda x: kernels.resolve(kernels.Polynomial(), x).scale, order=()),
    Case("kernels.median_bandwidth", bandwidth, power=1, order=(), weighted=bandwidth),
    Case("linalg.floor_eigenvalues", lambda x: linalg.floor_eigenvalues(gram(x), 30.0), "a", raw=False, order=()),
    *map(pca_case, ["covariance", "gram", "iterative"]),
    *map(fit_case, ["sne", "symmetric_sne", "tsne"]),
    *map(loss_case, ["sne", "symmetric_sne", "tsne"]),
    *map(score_case, ["trustworthiness", "continuity", "neighbor_recall"]),
    Case("losses.map_probabilities", losses.map_probabilities, "z", order=(0, 1)),
    Case("linalg.eigh", lambda x: pairs(linalg.eigh(gram(x), k=2)), "a", raw=False, order=()),
    Case("linalg.eigh/generalized", lambda x: pairs(linalg.eigh(gram(x[:12]), gram(x[12:]), k=2)), "a", raw=False),
    Case(
        "linalg.eigh_operator",
        lambda x: pairs(linalg.eigh_operator(lambda v: product(x, product(x.T, v)), len(x), 2, dtype=x.dtype)),
        "operator",
        raw=False,
    ),
    Case("pairwise.sq_distances", pairwise.sq_distances, power=2, order=(0, 1)),
    Case("pairwise.distances", pairwise.distances, power=1, order=(0, 1)),
    Case(
        "pairwise.distances/wide", lambda x: pairwise.distances(jnp.tile(x, (1, 3))), raw=False, power=1, order=(0, 1)
    ),
    Case("pairwise.knn", lambda x: pairwise.knn(x, 3).distances, power=1, order=(0,)),
    Case("pairwise.knn/cosine", lambda x: pairwise.knn(x, 3, metric="cosine").distances, order=(0,)),
    Case(
        "pairwise.knn/function",
        lambda x: pairwise.knn(x, 3, metric=lambda u, v: jnp.abs(u - v).sum()).distances,
        power=1,
        order=(0,),
    ),
    Case(
        "pairwise.Neighbors", lambda x: pairwise.Neighbors.from_lists(ring(x), x**2).distances, "distances", raw=False
    ),
    Case("stats.moments", moments, power=2, weighted=moments),
    Case("stats.kl", lambda x: stats.kl(x**2, ROWS**2), "p", raw=False),
    Case("graph.from_matrix", lambda x: graph.from_matrix(gram(x.T) ** 2) @ ROWS, "w", raw=False),
    Case("graph.perplexity_graph", lambda x: affinities(x).to_dense(), "data", power=0, order=(0, 1)),
    Case("graph.perplexity_bandwidths", lambda x: graph.perplexity_bandwidths(x, 5.0), "data", power=1, order=(0,)),
    Case("quality.knn_accuracy", lambda x: quality.knn_accuracy(x, LABELS, 3), "z", power=0, derivative="zero"),
    Case("neighbor_embedding.start", lambda x: neighbor_embedding.start(x).embedding, "data", power=0),
    Case("neighbor_embedding.step", one_step, "state", raw=False),
]
