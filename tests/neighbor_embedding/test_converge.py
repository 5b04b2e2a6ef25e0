import jax
import jax.numpy as jnp
import numpy as np
import pytest
from sklearn.datasets import load_digits

import dimred
from dimred import DimredWarning, pairwise
from tests.oracles import central_difference, map_cost, normal

CLOUD = normal(40, 3)


@pytest.mark.parametrize("name", ["sne", "symmetric_sne", "tsne"])
def test_the_map_is_stationary_and_keeps_the_frame_of_its_start(name):
    method = getattr(dimred, name)
    rough = method(CLOUD, perplexity=8, n_steps=60)
    start = 7 + np.asarray(rough.embedding) @ np.float32([[0.6, 0.8], [-0.8, 0.6]])
    fit = method(CLOUD, perplexity=8, init=start, converge=True)
    cost, gradient, _ = map_cost(name, fit.embedding, np.float64(fit.graph.to_dense()))
    assert fit.ok
    assert np.abs(gradient + 2e-5 * (fit.embedding - fit.embedding.mean(0, keepdims=True)) / 40**2).max() < 3e-7
    assert float(fit.kl) == pytest.approx(cost, abs=1e-5)
    assert fit.kl < rough.kl
    np.testing.assert_allclose(dimred.linalg.procrustes(fit.embedding, start).embedding, fit.embedding, atol=1e-3)


def test_a_distance_among_300_digits():
    """With the neighbours held fixed, against float64 refits; float32 comes close too."""
    x, direction = load_digits().data[:300], np.float64(normal(300, 64))
    lists, start = np.asarray(pairwise.knn(x, 90).indices), None

    def distance(t, dtype=np.float64):
        rows = x.astype(dtype) + t * direction.astype(dtype)
        neighbors = pairwise.Neighbors(lists, jnp.linalg.norm(rows[lists] - rows[:, None], axis=2))
        z = dimred.tsne(neighbors, init=start, converge=True).embedding
        return jnp.linalg.norm(z[0] - z[1]), z

    with jax.enable_x64(True):
        start = np.asarray(distance(0.0)[1])
        expected = central_difference(lambda t: distance(t)[0], 0.0, step=1e-4)
        assert float(jax.grad(distance, has_aux=True)(0.0)[0]) == pytest.approx(expected, rel=1e-4)
    assert float(jax.grad(distance, has_aux=True)(0.0, np.float32)[0]) == pytest.approx(expected, rel=0.01)


def test_without_a_start_the_derivative_is_that_of_a_warm_refit():
    def total(x, init=None):
        z = dimred.tsne(x, perplexity=8, init=init, converge=True).embedding
        return (z * normal(40, 2, seed=1)).sum(), z

    cold, z = jax.grad(total, has_aux=True)(CLOUD)
    np.testing.assert_allclose(jax.grad(total, has_aux=True)(CLOUD, z)[0], cold, atol=2e-3 * np.abs(cold).max())


def test_a_map_that_would_expand_for_ever_needs_the_ridge():
    def corner(x, ridge):
        return dimred.tsne(x, perplexity=4, converge=True, ridge=ridge).embedding[0, 0]

    assert np.isfinite(jax.grad(corner)(CLOUD, 1e-5)).all()
    with pytest.warns(DimredWarning, match="not stationary"):
        assert np.isnan(jax.grad(corner)(CLOUD, 0.0)).all()


def test_too_many_rows_are_refused():
    with pytest.raises(ValueError, match="at most 10,000 rows"):
        dimred.tsne(np.zeros((10_001, 2)), converge=True)
