import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_iris

from dimred import losses, stats
from tests.oracles import central_difference, normal, scatters


def test_iris():
    eigenvalues = np.array([32.191929, 0.285391])
    assert losses.fisher(*load_iris(return_X_y=True)) == pytest.approx(
        -(eigenvalues / (1 + eigenvalues)).sum(), rel=1e-4
    )


@given(st.integers(0, 1000), st.sampled_from([1e-6, 1e-2, 1.0]))
def test_agrees_with_its_formula(seed, ridge):
    z, y = normal(30, 4, seed=seed), np.arange(30) % 4
    between, within = scatters(z, y)[:2]
    total = between + within
    expected = -np.trace(np.linalg.solve(total + ridge * np.trace(total) * np.eye(4), between))
    assert losses.fisher(z, y, ridge=ridge) == pytest.approx(expected, rel=1e-4)


def test_shrinkage_or_running_moments_keep_noise_from_separating():
    batches, y = normal(8, 128, 128), np.arange(128) % 10
    assert -9.01 < losses.fisher(batches[0], y) < -8.5
    assert losses.fisher(batches[0], y, shrinkage="auto") > -5.5
    running = stats.moments(batches[0], y)
    for batch in batches[1:]:
        running = running.decay(0.95).merge(stats.moments(batch, y))
    assert losses.fisher(running) > -1.5


def test_gradients_in_the_options(float64):
    z, y = normal(30, 4).astype(np.float64), np.arange(30) % 3

    def loss(t):
        return losses.fisher(z, y, ridge=t, shrinkage=2 * t, weights=1 + t * z[:, 0])

    np.testing.assert_allclose(jax.grad(loss)(0.1), central_difference(loss, 0.1), rtol=1e-5)
