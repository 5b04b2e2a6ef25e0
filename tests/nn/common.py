"""Data and options that the tests of `nn` share, so that they share compiled programs too."""

import jax
import numpy as np
import optax
from sklearn.datasets import load_digits

from tests.oracles import normal, with_spectrum

KEY = jax.random.key(0)
EIGENVALUES = np.array([4.0, 2.0, 1.0, 0.3, 0.1])
COVARIANCE, AXES = with_spectrum(EIGENVALUES)
ANNEALED = optax.adam(optax.cosine_decay_schedule(0.03, 1500))


def _exact_rows(n=200):
    """Rows whose mean is 0 and whose covariance is `COVARIANCE`, exactly."""
    noise = normal(n, 5).astype(np.float64)
    return (np.linalg.qr(noise - noise.mean(0))[0] * np.sqrt(n * EIGENVALUES) @ AXES.T).astype(np.float32)


ROWS = _exact_rows()


def digits():
    x, y = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(x))
    return x[order].astype(np.float32), y[order]


def error(fit, x):
    return float(((np.asarray(fit.reconstruct(x)) - x) ** 2).reshape(len(x), -1).sum(1).mean())


def member(batch, index):
    return jax.tree.map(lambda leaf: np.asarray(leaf)[index], batch)


def assert_trees_close(actual, expected, tolerance=1e-5):
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=tolerance, atol=tolerance), actual, expected)
