import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.special import entr, softmax
from sklearn.neighbors import NearestNeighbors

from dimred import Status
from dimred.graph import perplexity_bandwidths, perplexity_graph
from dimred.pairwise import Neighbors, knn
from tests.oracles import central_difference, conditionals, normal


def perplexities(graph):
    return np.exp(entr(np.asarray(graph.weights, np.float64)).sum(1))


@pytest.mark.parametrize(("n", "k"), [(80, 79), (400, 30)])
def test_agrees_with_a_root_finder(n, k):
    x = normal(n, 5)
    np.testing.assert_allclose(perplexity_graph(x, 10).to_dense(), conditionals(x, 10, k), atol=2e-6)


@given(st.integers(0, 1000), st.floats(1.1, 98), st.sampled_from([0, 10, 1e3]), st.sampled_from([0, 6]))
def test_every_row_reaches_the_perplexity(seed, perplexity, outlier, spread):
    x = normal(100, 5, seed=seed) * np.exp(spread * normal(100, 1, seed=seed + 1) / 3)
    x[0] += outlier
    np.testing.assert_allclose(perplexities(perplexity_graph(x, perplexity)), perplexity, rtol=3e-4)


def test_the_bandwidths_give_the_conditionals():
    x = normal(40, 3)
    logs = -cdist(x, x, "sqeuclidean") / (2 * np.asarray(perplexity_bandwidths(x, 7))[:, None] ** 2)
    np.fill_diagonal(logs, -np.inf)
    np.testing.assert_allclose(perplexity_graph(x, 7).to_dense(), softmax(logs, axis=1), atol=1e-6)


def test_several_scales_are_averaged():
    x = normal(60, 3)
    expected = (conditionals(x, 4) + conditionals(x, 20)) / 2
    np.testing.assert_allclose(perplexity_graph(x, (4, 20)).to_dense(), expected, atol=2e-6)
    assert perplexity_bandwidths(x, (4, 20)).shape == (60, 2)


def test_more_duplicates_than_the_perplexity_share_the_row():
    x = np.r_[np.zeros((11, 3), np.float32), normal(30, 3) + 3]
    graph = perplexity_graph(x, 5)
    np.testing.assert_allclose(graph.to_dense()[0], np.r_[0, np.full(10, 0.1), np.zeros(30)], atol=1e-6)
    assert graph.status == Status.PERPLEXITY_MISSED
    assert np.isfinite(jax.grad(lambda x: (perplexity_graph(x, 5).weights ** 2).sum())(x)).all()


def test_lists_from_another_library_give_the_same_graph():
    x = normal(400, 4)
    distances, indices = NearestNeighbors(n_neighbors=50).fit(x).kneighbors(x)
    expected = perplexity_graph(x, 10).to_dense()
    np.testing.assert_allclose(perplexity_graph(Neighbors(indices, distances), 10).to_dense(), expected, atol=2e-6)


def test_short_and_empty_lists():
    indices, distances = (np.array(part) for part in (knn(normal(30, 2), 8).indices, knn(normal(30, 2), 8).distances))
    indices[0, 2:] = indices[1] = -1
    graph = perplexity_graph(Neighbors(indices, distances), 4)
    np.testing.assert_allclose(graph.weights[:2], [[0.5, 0.5] + [0] * 6, [0] * 8], atol=1e-6)
    np.testing.assert_allclose(perplexities(graph)[2:], 4, rtol=1e-4)


def test_a_traced_perplexity_has_a_gradient(float64):
    x = normal(40, 3).astype(np.float64)

    def total(perplexity):
        return (perplexity_graph(x, perplexity, n_neighbors=20).weights ** 2).sum()

    np.testing.assert_allclose(jax.grad(total)(6.0), central_difference(total, 6.0), rtol=1e-6)
    assert np.isnan(jax.jit(total)(25.0))
    with pytest.raises(ValueError, match="Give `n_neighbors`"):
        jax.jit(lambda perplexity: perplexity_graph(x, perplexity))(6.0)
