import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import datasets, decomposition

import dimred
from dimred import Status, pca
from tests.oracles import central_difference, normal

METHODS = ["covariance", "gram", "iterative"]
IRIS = datasets.load_iris(as_frame=True).data


def test_iris():
    with jax.enable_x64(True):
        exact = np.asarray(pca(IRIS).eigenvalues)
    np.testing.assert_allclose(exact, [4.200053, 0.241053, 0.077688, 0.023676], rtol=0, atol=5e-7)
    fit = pca(IRIS)
    np.testing.assert_allclose(fit.eigenvalues, exact, rtol=0, atol=8 * np.finfo(np.float32).eps * exact[0])
    assert [fit.n_components_for(share) for share in (0.5, 0.95, 1)] == [1, 2, 4]
    with pytest.raises(ValueError, match=r"these components hold 0\.9246"):
        fit.truncate(1).n_components_for(0.95)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [(400, 90), (90, 400)])
def test_agrees_with_scikit_learn(shape, method):
    x = normal(*shape) * np.geomspace(0.1, 10, shape[1]) + 5
    fit, theirs = pca(x, 5, method=method), decomposition.PCA(5, svd_solver="full").fit(x)
    np.testing.assert_allclose(fit.eigenvalues, theirs.explained_variance_ * (1 - 1 / len(x)), rtol=1e-5)
    np.testing.assert_allclose(fit.explained_variance_ratio, theirs.explained_variance_ratio_, rtol=1e-5)
    np.testing.assert_allclose(fit.components, theirs.components_, atol=2e-4)


@given(st.integers(0, 1000), st.booleans())
def test_the_error_of_a_reconstruction_is_the_dropped_variance(seed, whiten):
    x = normal(30, 5, seed=seed) @ normal(5, 5, seed=seed + 1)
    full = pca(x, whiten=whiten)
    fit = full.truncate(2)
    error = ((fit.inverse_transform(fit.transform(x)) - x) ** 2).sum(1).mean()
    assert error == pytest.approx(float(full.eigenvalues[2:].sum()), rel=1e-4)


def test_scaling_is_pca_of_the_correlations():
    x = np.c_[datasets.load_wine().data, np.full(178, 0.1)]
    fit = pca(x, scale=True)
    np.testing.assert_allclose(fit.eigenvalues[:13], np.linalg.eigvalsh(np.corrcoef(x[:, :13].T))[::-1], rtol=1e-4)
    np.testing.assert_allclose(fit.inverse_transform(fit.transform(x)), x, rtol=1e-4)


@pytest.mark.parametrize("method", METHODS)
def test_cancellation_in_the_moments(method):
    x = (normal(500, 3) * [3, 2, 1] + 1e4).astype(np.float32)
    expected = np.linalg.eigvalsh(np.cov(x.astype(np.float64).T, bias=True))[::-1]
    np.testing.assert_allclose(pca(x, method=method).eigenvalues, expected, rtol=1e-4)


@pytest.fixture(params=["native", "rough"])
def solver(request, monkeypatch):
    """LAPACK spares the small entries of an ordered matrix. The rough solver, like a GPU's, errs by ε‖A‖ in all."""
    native = jnp.linalg.eigh

    def rough(a):
        turn = np.linalg.qr(normal(*a.shape))[0].astype(a.dtype)
        with jax.default_matmul_precision("highest"):
            values, vectors = native(turn @ a @ turn.T)
            return values, turn.T @ vectors

    if request.param == "rough":
        monkeypatch.setattr(jnp.linalg, "eigh", rough)
    jax.clear_caches()
    yield
    jax.clear_caches()


@pytest.mark.parametrize("load", [datasets.load_wine, datasets.load_breast_cancer])
def test_whitening_columns_in_their_raw_units(load, solver):
    x = load().data
    z = np.asarray(pca(x, whiten=True).transform(x), np.float64)
    np.testing.assert_allclose(z.T @ z / len(z), np.eye(x.shape[1]), atol=5e-3)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("offset", [0, 1e5])
def test_whitening_gives_zeros_where_there_is_no_variance(method, offset):
    x = (normal(200, 2) @ normal(2, 5, seed=1) + offset).astype(np.float32)
    fit = pca(x, 5, whiten=True, method=method)
    z = fit.transform(x + 1e-3)
    np.testing.assert_allclose(z[:, :2].std(0), 1, rtol=1e-3)
    assert not z[:, 2:].any()
    assert fit.ok
    assert int(fit.status) & Status.RANK_DEFICIENT


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("units", [[3e3, 5, 3], [1e6, 1e3, 3]])
def test_a_column_in_large_units_does_not_swamp_the_others(method, units):
    x = normal(60, 200)
    x[:, :3] *= np.float32(units)
    _, singular, rows = np.linalg.svd(np.float64(x) - np.float64(x).mean(0), full_matrices=False)
    fit = pca(x, 5, method=method, whiten=True)
    np.testing.assert_allclose(fit.eigenvalues, singular[:5] ** 2 / 60, rtol=2e-3)
    np.testing.assert_allclose(np.abs((np.asarray(fit.components) * rows[:5]).sum(1)), 1, atol=1e-3)
    np.testing.assert_allclose(fit.transform(x).std(0), 1, rtol=1e-2)


@pytest.mark.parametrize("method", METHODS)
def test_wide_data_of_low_rank_is_not_whitened_into_noise(method):
    x = normal(30, 2) @ normal(2, 300, seed=1)
    assert not pca(x, 5, method=method, whiten=True).transform(x)[:, 2:].any()


def test_wide_data_keeps_orthonormal_components_beyond_its_rank():
    fit = pca(normal(10, 300))
    assert fit.method == "gram"
    components = np.asarray(fit.components, np.float64)
    np.testing.assert_allclose(components @ components.T, np.eye(10), atol=1e-5)


def test_signs_are_stable_when_entries_tie():
    x = normal(100, 2) @ np.float32([[1, 0.8], [0, 0.6]])
    for seed in range(20):
        fit = pca(np.random.default_rng(seed).permutation(x), scale=True)
        np.testing.assert_allclose(fit.components, np.array([[1, 1], [1, -1]]) / np.sqrt(2), atol=1e-5)


def test_columns_are_matched_by_name():
    fit = jax.jit(lambda fit: fit)(pca(IRIS, 2))
    np.testing.assert_array_equal(fit.transform(IRIS[IRIS.columns[::-1]].assign(note="text")), fit.transform(IRIS))
    with pytest.raises(ValueError, match=r"lacks the columns \['sepal width \(cm\)'\]"):
        fit.transform(IRIS.drop(columns="sepal width (cm)"))
    table = pd.DataFrame(fit.loadings())
    assert list(table.columns) == list(IRIS.columns)
    np.testing.assert_array_equal(table, fit.components)


def test_align_flips_components_and_their_codes():
    fit = pca(IRIS, 2, whiten=True)
    flipped = fit.align(fit.components * np.float32([[1], [-1]]))
    np.testing.assert_allclose(flipped.transform(IRIS), np.asarray(fit.transform(IRIS)) * [1, -1], atol=1e-6)
    np.testing.assert_array_equal(flipped.align(fit).components, fit.components)


def test_align_matches_columns_by_name():
    fit = pca(IRIS, 2)
    other = pca(IRIS[IRIS.columns[::-1]], 2)
    np.testing.assert_allclose(other.align(fit).transform(IRIS), fit.transform(IRIS), atol=1e-4)


def test_moments_stand_in_for_rows():
    summary = dimred.stats.moments(IRIS[:70]).merge(dimred.stats.moments(IRIS[70:]))
    np.testing.assert_allclose(pca(summary, 2).transform(IRIS), pca(IRIS, 2).transform(IRIS), atol=1e-4)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [(12, 40), (40, 30)])
def test_gradients_in_weights_some_of_them_zero(shape, method, float64):
    x, weights = normal(*shape).astype(np.float64), np.arange(shape[0]) % 3 * 1.0
    direction = np.abs(normal(shape[0], seed=1)).astype(np.float64)

    @jax.jit
    def total(weights):
        fit = pca(x, 2, weights=weights, scale=True, whiten=True, method=method)
        return (fit.transform(x) ** 3).sum() + fit.inverse_transform(x[:, :2]).std()

    expected = central_difference(total, weights + 1e-6 * direction, direction, 1e-6)
    np.testing.assert_allclose(jax.grad(total)(weights) @ direction, expected, rtol=1e-3)


def test_whitened_distances_have_the_true_gradient_at_a_tie(float64):
    x = np.r_[np.diag([2.0, 2, 1]), -np.diag([2.0, 2, 1])]
    direction = normal(6, 3).astype(np.float64)

    def total(x):
        fit = pca(x, 2, whiten=True)
        z = fit.transform(jnp.ones((1, 3)))
        return (z**2).sum() + fit.inverse_transform(z)[0, 0]

    np.testing.assert_allclose(
        jax.jvp(total, (x,), (direction,))[1], central_difference(total, x, direction), rtol=1e-5
    )


@pytest.mark.parametrize(
    ("n_components", "cause"), [(5, "is 5, but can be at most 4"), (0, "at least 1"), (0.95, "n_components_for")]
)
def test_a_wrong_number_of_components(n_components, cause):
    with pytest.raises(ValueError, match=f"`n_components`.*{cause}"):
        pca(IRIS, n_components)
