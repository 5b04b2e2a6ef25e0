"""The shared suite differentiates in the rows of a narrow fit. Here are full metrics, the weights and the options."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import dimred
from dimred import kernels
from tests.metric_learning.definitions import blobs
from tests.oracles import normal

X, Y = blobs(45, 4)
PROBE = normal(4, 4, seed=5)
DATA = {"x": X, "weights": 1.2 + 0.2 * np.abs(normal(45, seed=2)).clip(max=1)}
TARGET = np.sin(X[:, 0]) + X[:, 1] ** 2


def kdr(x, y, width, **options):
    return dimred.kdr(x, y, 2, kernel=kernels.RBF(width), **options)


FITS = {
    "nca": (lambda x, **options: dimred.nca(x, Y, objective="likelihood", **options), {"ridge": 0.01}),
    "lmnn": (lambda x, **options: dimred.lmnn(x, Y, **options), {"push": 1.0, "smoothing": 0.01, "ridge": 0.001}),
    "kdr": (kdr, {"y": TARGET, "width": 2.0, "ridge": 1e-3}),
}


def summary(fit):
    return (fit.metric * PROBE).sum() + fit.loss


@pytest.mark.parametrize("name", FITS)
def test_every_input_against_warm_started_refits(name):
    method, options = FITS[name]
    inputs = jax.tree.map(np.float64, DATA | options)
    gradient = jax.jit(jax.grad(lambda inputs: summary(method(**inputs))))
    single = gradient(jax.tree.map(np.float32, inputs))
    with jax.enable_x64(True):
        fit, double = method(**inputs), gradient(inputs)
        for key, value in inputs.items():
            step = 1e-6 * value * np.float64(normal(*np.shape(value), seed=3) if np.ndim(value) else 10)
            up, down = (summary(method(**inputs | {key: value + s}, init=fit, tolerance=0.0)) for s in (step, -step))
            assert float((double[key] * step).sum()) == pytest.approx(float(up - down) / 2, rel=1e-3), key
    assert np.linalg.norm(single["x"] - np.asarray(double["x"])) < 0.02 * np.linalg.norm(double["x"])


def test_a_loose_fit_has_the_derivative_of_the_minimum_beside_it_or_none():
    slope = jax.jit(jax.grad(lambda x, tolerance: summary(dimred.nca(x, Y, ridge=0.02, tolerance=tolerance))))
    tight = slope(X, 0.0)
    assert jnp.linalg.norm(slope(X, 0.01) - tight) < 0.05 * jnp.linalg.norm(tight)
    assert jnp.isnan(slope(X, 100.0)).all()


def test_folds_under_vmap_equal_fits_without_their_rows():
    kept = np.arange(45) // 15 != np.arange(3)[:, None]
    folds = jax.vmap(lambda weights: dimred.lmnn(X, Y, weights=weights))(kept)
    expected = dimred.lmnn(X[kept[1]], Y[kept[1]]).metric
    np.testing.assert_allclose(folds.metric[1], expected, atol=2e-3 * float(expected.max()))
