"""Builders, components, Laplacians and cuts."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csgraph

from dimred import graph, kernels
from dimred.graph._transpose import transposed
from tests.oracles import nearest, normal


def random_weights(seed, threshold=0.8, n=20):
    w = np.triu(np.maximum(normal(n, n, seed=seed) - threshold, 0), 1).astype(np.float64)
    return w + w.T


@pytest.mark.parametrize("mutual", [False, True])
@pytest.mark.parametrize("weighting", ["binary", "gaussian", "local"])
def test_neighbour_graphs(weighting, mutual):
    x = normal(60, 3)
    indices, distances = nearest(x, 5)
    scales = distances[:, -1:]
    logs = {
        "binary": 0 * distances,
        "gaussian": -(distances**2) / 2,
        "local": -4 * distances**2 / (scales * scales[indices, 0]),
    }
    listed = np.zeros((60, 60))
    np.put_along_axis(listed, indices, np.exp(logs[weighting]), 1)
    found = graph.knn_graph(x, 5, weighting=weighting, mutual=mutual, bandwidth=1 if weighting == "gaussian" else None)
    expected = (np.minimum if mutual else np.maximum)(listed, listed.T)
    np.testing.assert_allclose(found.to_dense(), expected, atol=1e-6)
    np.testing.assert_allclose(found.to_scipy().toarray(), expected, atol=1e-6)
    assert found.to_scipy().nnz == np.count_nonzero(expected)


def test_a_kernel_with_negative_values_is_no_graph():
    with pytest.raises(ValueError, match="negative"):
        graph.kernel_graph(normal(9, 2), kernels.Linear())


def test_an_edge_list_with_repeats_and_loops():
    found = graph.from_edges([0, 1, 2, 1], [1, 0, 2, 2], [2.0, 4.0, 9.0, 5.0], n_nodes=4)
    np.testing.assert_array_equal(found.to_dense(), [[0, 3, 0, 0], [3, 0, 5, 0], [0, 5, 0, 0], [0, 0, 0, 0]])
    with pytest.raises(ValueError, match="`n_nodes` must be at least 3"):
        graph.from_edges([0], [2], n_nodes=2)
    with pytest.raises(ValueError, match="`weights` has negative"):
        graph.from_edges([0], [2], [-1])


@given(st.integers(0, 1000), st.sampled_from([np.asarray, scipy.sparse.csr_array]))
def test_subgraphs(seed, form):
    w, nodes = random_weights(seed, -3), np.random.default_rng(seed).permutation(20)[:8]
    part = jax.jit(graph.Graph.subgraph)(graph.from_matrix(form(w)), nodes)
    np.testing.assert_allclose(part @ np.eye(8), w[nodes][:, nodes], atol=1e-6)
    with pytest.raises(ValueError, match="distinct"):
        part.subgraph([1, 1])


@given(st.integers(0, 1000), st.floats(1, 2.5))
def test_components_degrees_and_laplacians_agree_with_scipy(seed, threshold):
    w = random_weights(seed, threshold)
    g = graph.from_matrix(w)
    for ours, theirs in zip(graph.connected_components(g), csgraph.connected_components(w > 0), strict=True):
        np.testing.assert_array_equal(ours, theirs)
    np.testing.assert_allclose(graph.degrees(g), w.sum(1), atol=1e-5)
    plain = csgraph.laplacian(w)
    expected = {
        "plain": plain,
        "symmetric": csgraph.laplacian(w, normed=True),
        "random_walk": plain / np.maximum(w.sum(1), 1e-30)[:, None],
    }
    for kind, matrix in expected.items():
        np.testing.assert_allclose(graph.laplacian(g, kind).to_dense(), matrix, atol=1e-5)
        np.testing.assert_allclose(graph.laplacian(g, kind) @ np.eye(20), matrix, atol=1e-5)


def test_a_long_shuffled_path_is_one_component():
    order = np.random.default_rng(0).permutation(50_000)
    assert graph.connected_components(graph.from_edges(order[:-1], order[1:]))[0] == 1


@given(st.integers(0, 1000))
def test_cuts_and_their_spectral_bound(seed):
    w, labels = random_weights(seed, -1), np.random.default_rng(seed).permutation(20) % 3
    g, degrees = graph.from_matrix(w), w.sum(1)
    cuts = np.array([w[labels == k][:, labels != k].sum() for k in range(3)])
    volumes = np.bincount(labels, degrees)
    assert graph.cut(g, labels, 3) == pytest.approx(cuts.sum() / 2, rel=1e-5)
    assert graph.ncut(g, labels, 4) == pytest.approx((cuts / volumes).sum(), rel=1e-5)
    np.testing.assert_allclose(graph.volumes(g, labels.astype(str)), volumes, rtol=1e-5)
    y = np.float64(graph.indicators(g, labels, 3))
    np.testing.assert_allclose(y.T * degrees @ y, np.eye(3), atol=1e-5)
    assert np.trace(y.T @ csgraph.laplacian(w) @ y) == pytest.approx((cuts / volumes).sum(), rel=1e-5)
    assert graph.ncut(g, labels, 3) >= np.linalg.eigvalsh(csgraph.laplacian(w, normed=True))[:3].sum()


@given(st.integers(1, 40), st.integers(1, 20), st.integers(0, 99))
def test_the_transposed_lists_hold_the_transposed_matrix(n_targets, k, seed):
    random, n = np.random.default_rng(seed), 40
    indices, weights = random.integers(0, n_targets, (n, 20)), random.uniform(size=(n, 20)) * (np.arange(20) < k)
    lists = graph.Graph(jnp.int32(indices), jnp.float32(weights), None, n, False)
    np.testing.assert_allclose(jax.jit(transposed)(lists).to_dense(), lists.to_dense().T, rtol=1e-5)
