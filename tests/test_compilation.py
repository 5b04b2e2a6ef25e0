"""What a second call of each fit costs: in the same process, and in one that has only the persistent cache."""

import contextlib
import inspect

import jax
import numpy as np
import pytest

import dimred
from dimred import kernels, nn
from tests.oracles import normal

Y = np.arange(60) % 3
X = normal(60, 4) + 3 * np.eye(3, 4, dtype=np.float32)[Y]


def key(v):
    return jax.random.key(int(100 * v))


def descent(v):
    return {"perplexity": 9 * v, "exaggeration": v, "early_exaggeration": 3 * v, "learning_rate": 5 * v, "n_steps": 9}


def training(v):
    return {"hidden": (4,), "epochs": 1, "learning_rate": v / 1000}


# The arguments of each fit, in which the data and every continuous option depend on v.
FITS = {
    dimred.pca: lambda fit, v: fit(v * X, 2, weights=v + Y),
    dimred.lda: lambda fit, v: fit(v * X, Y, priors=[v, 1, 1], shrinkage=v / 9, floor=v / 1e4, keep=v / 2),
    dimred.qda: lambda fit, v: fit(v * X, Y, priors=[v, 1, 1], shrinkage=v / 9, floor=v / 1e4),
    dimred.rca: lambda fit, v: fit(v * X, Y, shrinkage=v / 9, floor=v / 1e4),
    dimred.dca: lambda fit, v: fit(v * X, Y, shrinkage=v / 9, floor=v / 1e4),
    dimred.roweis: lambda fit, v: fit(v * X, Y, 2, r1=v / 3, r2=v / 4, floor=v / 1e4),
    dimred.supervised_pca: lambda fit, v: fit(v * X, X[:, 0], 1, kernel_y=kernels.RBF(v), floor=v / 1e4),
    dimred.double_supervised: lambda fit, v: fit(v * X, Y, floor=v / 1e4),
    dimred.robust_fisher: lambda fit, v: fit(v * X, Y == 0, mean_radius=v / 9, covariance_radius=v / 9),
    dimred.kernel_pca: lambda fit, v: fit(v * X, 2, kernel=kernels.RBF(3 * v)),
    dimred.kernel_lda: lambda fit, v: fit(v * X, Y, kernel=kernels.RBF(3 * v), ridge=v / 100),
    dimred.gkdr: lambda fit, v: fit(v * X, Y, 2, ridge=v / 1e4),
    dimred.kdr: lambda fit, v: fit(v * X, Y, 2, ridge=v / 100, tolerance=v / 100),
    dimred.nca: lambda fit, v: fit(v * X, Y, 2, ridge=v / 100, tolerance=v / 100),
    dimred.lmnn: lambda fit, v: fit(v * X, Y, 2, push=v, smoothing=v / 9, ridge=v / 100, tolerance=v / 100),
    dimred.kmeans: lambda fit, v: fit(key(v), v * X, 3, tolerance=v / 1e5),
    dimred.laplacian_eigenmaps: lambda fit, v: fit(v * X, n_neighbors=25, method="iterative", tolerance=v / 100),
    dimred.spectral_clustering: lambda fit, v: fit(v * X, 3, tolerance=v / 100, key=key(v)),
    dimred.tsne: lambda fit, v: fit(v * X, dof=v, **descent(v)),
    dimred.symmetric_sne: lambda fit, v: fit(v * X, **descent(v)),
    dimred.sne: lambda fit, v: fit(v * X, **descent(v)),
    dimred.autoencoder: lambda fit, v: fit(key(v), v * X, 2, loss="huber", delta=v, noise=v / 9, **training(v)),
    dimred.vae: lambda fit, v: fit(key(v), v * X, 2, sigma=v, beta=v, warmup=v / 9, **training(v)),
    nn.parametric_tsne: lambda fit, v: fit(
        key(v), v * X, perplexity=9 * v, dof=v, early_exaggeration=3 * v, **training(v)
    ),
}


@contextlib.contextmanager
def every_program_stored():
    option = "jax_persistent_cache_min_compile_time_secs"
    before = getattr(jax.config, option)
    jax.config.update(option, 0)
    try:
        yield
    finally:
        jax.config.update(option, before)


def test_every_fit_is_listed():
    functions = {member for name in dimred.__all__ if inspect.isfunction(member := getattr(dimred, name))}
    assert functions - {dimred.save, dimred.load} <= set(FITS)


@pytest.mark.parametrize("fit", FITS, ids=lambda fit: fit.__name__)
def test_a_fit_is_compiled_once_for_all_values_and_all_runs(fit, caplog):
    jax.clear_caches()
    with every_program_stored():
        FITS[fit](fit, 1.25)
    with jax.log_compiles():
        FITS[fit](fit, 1.5)
        assert "Compiling" not in caplog.text
        jax.clear_caches()
        FITS[fit](fit, 1.5)
    assert caplog.text.count("Persistent compilation cache hit") == caplog.text.count("Compiling") > 0
