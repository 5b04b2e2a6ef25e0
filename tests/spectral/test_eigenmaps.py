import jax
import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
from scipy.spatial.distance import cdist
from scipy.stats import spearmanr
from sklearn import datasets, manifold

from dimred import DimredWarning, Status, graph, laplacian_eigenmaps, losses
from dimred.pairwise import knn
from tests.oracles import assert_rows_equal_up_to_sign, central_difference, normal

each_method = pytest.mark.parametrize("method", ["dense", "iterative"])
CLOUD = normal(300, 2) * np.float32([2, 1])


def path(n):
    return graph.from_edges(np.arange(n - 1), np.arange(1, n))


@each_method
def test_agrees_with_scipy_and_scikit_learn(method):
    fit = laplacian_eigenmaps(CLOUD, 3, method=method, tolerance=1e-4)
    w = np.float64(fit.graph.to_dense())
    values = scipy.linalg.eigvalsh(np.diag(w.sum(1)) - w, np.diag(w.sum(1)))
    np.testing.assert_allclose(fit.eigenvalues, values[1:4], rtol=1e-4)
    assert_rows_equal_up_to_sign(
        fit.embedding.T, manifold.spectral_embedding(w, n_components=3, random_state=0).T, 1e-3
    )
    assert losses.spectral(5 + np.asarray(fit.embedding) @ normal(3, 3), fit.graph) == pytest.approx(
        values[1:4].sum(), rel=1e-3
    )
    assert losses.spectral(normal(300, 3, seed=1), fit.graph) > values[1:4].sum()


@pytest.mark.parametrize(("n", "method"), [(300, "dense"), (300, "iterative"), (2000, "auto")])
def test_the_path(n, method):
    fit = laplacian_eigenmaps(path(n), 4, method=method)
    assert fit.ok
    np.testing.assert_allclose(fit.eigenvalues, 1 - np.cos(np.pi * np.arange(1, 5) / (n - 1)), rtol=0.01)


def test_falling_short_is_reported():
    with pytest.warns(DimredWarning, match="did not converge"):
        assert laplacian_eigenmaps(path(2000), max_steps=30).status == Status.NOT_CONVERGED


def test_repeated_eigenvalues_of_a_ring():
    ring = graph.from_edges(np.arange(500), (np.arange(500) + 1) % 500)
    np.testing.assert_allclose(
        laplacian_eigenmaps(ring, 4).eigenvalues, 1 - np.cos(np.pi * np.array([1, 1, 2, 2]) / 250), rtol=1e-3
    )


@each_method
def test_one_zero_for_each_component(method):
    x = normal(150, 2) + 100 * np.float32(np.arange(150)[:, None] % 3)
    w = np.pad(np.float64(graph.knn_graph(x, 10).to_dense()), (0, 1))  # and an isolated node
    with pytest.warns(DimredWarning, match="4 connected components"):
        fit = laplacian_eigenmaps(graph.from_matrix(w), 5, method=method)
    assert not fit.eigenvalues[:3].any()
    values = np.linalg.eigvalsh(scipy.sparse.csgraph.laplacian(w, normed=True))
    np.testing.assert_allclose(fit.eigenvalues[3:], values[4:6], rtol=1e-3)
    y, degrees = np.c_[np.float64(fit.embedding), np.ones(151)], np.r_[w.sum(1)[:-1], w.sum(1).mean()]
    np.testing.assert_allclose((y.T * degrees @ y)[:5], np.eye(5, 6), atol=1e-4)


def test_a_hub_costs_memory_in_proportion_to_its_edges():
    n = 50_000
    wheel = graph.from_edges(np.r_[np.zeros(n - 1, int), np.arange(1, n - 1)], np.r_[np.arange(1, n), np.arange(2, n)])
    assert jax.jit(laplacian_eigenmaps).lower(wheel).compile().memory_analysis().temp_size_in_bytes < 2000 * 2 * n
    star = laplacian_eigenmaps(graph.from_edges(np.zeros(n - 1, int), np.arange(1, n)))
    np.testing.assert_allclose(star.eigenvalues, 1, rtol=1e-3)


def test_the_swiss_roll_and_new_rows_on_it():
    x, along = datasets.make_swiss_roll(2500, random_state=0)
    fit = laplacian_eigenmaps(x[:2000])
    new = fit.transform(x[2000:])
    assert abs(spearmanr(fit.embedding[:, 0], along[:2000]).statistic) > 0.99
    assert abs(spearmanr(np.r_[fit.embedding[:, 0], new[:, 0]], along).statistic) > 0.99
    np.testing.assert_allclose(fit.transform(x[2000:2001]), new[:1], atol=1e-7)
    np.testing.assert_allclose(fit.transform(x[:2000]), fit.embedding, atol=0.05 * np.abs(fit.embedding).max())


def test_every_form_of_data_places_new_rows():
    new = normal(20, 2, seed=1)
    fit, lists = laplacian_eigenmaps(CLOUD), knn(CLOUD, 15, queries=new)
    expected = fit.transform(new)
    np.testing.assert_allclose(laplacian_eigenmaps(knn(CLOUD, 20)).transform(lists), expected, atol=1e-5)
    np.testing.assert_allclose(
        laplacian_eigenmaps(cdist(CLOUD, CLOUD), metric="precomputed").transform(cdist(new, CLOUD)), expected, atol=1e-5
    )
    np.testing.assert_allclose(
        laplacian_eigenmaps(fit.graph).transform(lists), expected, atol=0.1 * np.abs(expected).max()
    )
    with pytest.raises(ValueError, match="`Neighbors` of the new rows"):
        laplacian_eigenmaps(fit.graph).transform(new)
    with pytest.raises(ValueError, match="do not apply"):
        laplacian_eigenmaps(fit.graph, n_neighbors=5)


@each_method
@pytest.mark.parametrize("through", ["data", "edges"])
def test_gradients(method, through, float64):
    x = np.float64(CLOUD[:80])
    g, direction = graph.knn_graph(x, 10), np.float64(normal(80, 10, seed=1))

    @jax.jit
    def outputs(t):
        moved = x + t * direction[:, :2], g.replace(weights=g.weights * (1 + t * direction))
        fit = laplacian_eigenmaps(moved[through == "edges"], method=method)
        return jax.numpy.stack([*fit.eigenvalues, (fit.embedding * normal(80, 2, seed=2)).sum()])

    expected = central_difference(outputs, 0.0, step=1e-5)
    np.testing.assert_allclose(jax.jacrev(outputs)(0.0), expected, rtol=1e-4)
    np.testing.assert_allclose(jax.jacfwd(outputs)(0.0), expected, rtol=1e-4)


def test_the_iterative_route_under_vmap_with_a_float32_gradient():
    def total(x, method):
        return (laplacian_eigenmaps(x, method=method).embedding ** 3).sum()

    batch = np.stack([CLOUD, CLOUD * np.float32([1, 0.7])])
    dense, iterative = (jax.vmap(jax.grad(lambda x, m=m: total(x, m)))(batch) for m in ("dense", "iterative"))
    assert np.linalg.norm(iterative - dense) < 0.02 * np.linalg.norm(dense)
