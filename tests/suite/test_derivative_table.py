"""Each cell of the manual's table of derivatives."""

import inspect
import re
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import dimred
from dimred.kernels import RBF
from tests.compiling import compile_quickly  # noqa: F401
from tests.oracles import normal

PAGE = (Path(__file__).parents[2] / "docs" / "derivatives.md").read_text("utf-8")
TABLE = dict(re.findall(r"^\| `(\w+)` \|(?: ✓ \|){4} ([^|]*) \|", PAGE, re.MULTILINE))

LABELS = np.arange(30) % 3
ROWS = np.float64(normal(30, 3) + np.eye(3)[LABELS] * [1.5, 1, 0])
NEW = np.float64(normal(5, 3, seed=1))
VALUES = {
    "x": ROWS,
    "data": ROWS,
    "y": np.sin(ROWS[:, 0]) + ROWS[:, 1] ** 2,
    "weights": 1.2 + np.arange(30) % 4 / 2.1,
    "priors": np.array([0.2, 0.3, 0.5]),
    "kernel": RBF(2.0),
    "kernel_y": RBF(1.5),
    "perplexity": 7.0,
    "exaggeration": 1.1,
    "floor": 0.85,
    "ridge": 0.01,
    "learning_rate": 0.01,
    **dict.fromkeys(["shrinkage", "r1", "r2", "mean_radius", "covariance_radius", "smoothing"], 0.1),
    **dict.fromkeys(["dof", "push", "beta", "sigma"], 0.8),
}
OTHERS = {
    "key": jax.random.key(0),
    "n_components": 2,
    "n_clusters": 3,
    "converge": True,
    "hidden": (4,),
    "epochs": 2,
    "batch_size": 16,
}
STEP = 1e-5


def test_the_table_lists_every_fit():
    functions = {name for name in dimred.__all__ if inspect.isfunction(getattr(dimred, name))}
    assert set(TABLE) == functions - {"save", "load"}


def output(fit):
    parts = [getattr(fit, name)(NEW) for name in ("transform", "predict_log_proba") if hasattr(fit, name)]
    return jnp.hstack(parts) if parts else fit.centers


@pytest.mark.parametrize("name", TABLE)
def test_each_cell(name, float64):
    method, listed = getattr(dimred, name), re.findall(r"`(\w+)`", TABLE[name])
    takes = inspect.signature(method).parameters
    options = {option: value for option, value in OTHERS.items() if option in takes}
    if "y" in takes and "y" not in listed and "epochs" not in takes:
        options["y"] = LABELS % 2 if name == "robust_fisher" else LABELS
    if "perplexity" in takes:
        options["n_neighbors"] = 29

    def fit(changes):
        def moved(value, change):
            return value * (1 + change * np.float64(1 + normal(*np.shape(value), 1)[..., 0] / 3))

        given = {
            option: jax.tree.map(lambda leaf, change=change: moved(leaf, change), VALUES[option])
            for option, change in zip(listed, changes, strict=True)
        }
        return method(**given, **options)

    def total(changes):
        codes = output(fit(changes))
        return (codes * np.float64(normal(*codes.shape, seed=2))).sum()

    zero = jnp.zeros(len(listed))
    if "perplexity" in takes:
        options["init"] = fit(zero).embedding
    ahead, behind = jax.jit(jax.vmap(total))(STEP * jnp.vstack([np.eye(len(zero)), -np.eye(len(zero))])).reshape(2, -1)
    expected = (ahead - behind) / (2 * STEP)
    assert np.abs(expected).min() > 1e-6
    for mode in (jax.grad, jax.jacfwd):
        np.testing.assert_allclose(jax.jit(mode(total))(zero), expected, rtol=1e-3)
