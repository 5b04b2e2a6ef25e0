import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

from dimred.graph import from_matrix, perplexity_graph
from dimred.graph._graph import _opposites_by_scanning, _opposites_by_sorting, opposite_weights
from tests.oracles import normal


@given(st.integers(0, 1000), st.sampled_from([np.asarray, scipy.sparse.csr_array, scipy.sparse.coo_matrix]))
def test_a_graph_is_its_matrix_without_the_diagonal(seed, form):
    w = np.maximum(normal(25, 25, seed=seed) - seed % 5, 0)
    w += w.T
    graph, vectors = from_matrix(form(w)), normal(25, 3)
    np.fill_diagonal(w, 0)
    np.testing.assert_allclose(graph.to_dense(), w, atol=1e-6)
    np.testing.assert_allclose(graph @ vectors, w @ vectors, atol=1e-4)


@pytest.mark.parametrize("hub", [0, 59_999])
def test_a_hub_costs_only_its_edges(hub):
    n = 60_000
    w = scipy.sparse.coo_array((np.ones(n, bool), (np.full(n, hub), np.arange(n))), (n, n))
    graph = from_matrix(w + w.T)
    assert graph.weights.size <= 8 * n
    assert (graph @ np.ones(n))[hub] == n - 1


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_invalid_affinities_are_named(form):
    x = normal(6, 2)
    with pytest.raises(ValueError, match="`w` has negative entries"):
        from_matrix(form(x @ x.T))
    with pytest.raises(ValueError, match="`w` is not symmetric"):
        from_matrix(form(np.tril(np.ones((6, 6)))))
    with pytest.raises(ValueError, match="`w` must be square"):
        from_matrix(form(x))


def test_opposite_edges_are_found_either_way():
    graph = perplexity_graph(normal(60, 3), 3, n_neighbors=8)
    expected = np.take_along_axis(np.asarray(graph.to_dense()).T, np.asarray(graph.indices), 1)
    np.testing.assert_array_equal(opposite_weights(graph), expected)
    np.testing.assert_array_equal(_opposites_by_scanning(graph), _opposites_by_sorting(graph))
