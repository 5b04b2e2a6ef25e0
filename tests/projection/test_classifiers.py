"""LDA and QDA, and what every classifier shares."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import scipy.linalg
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from sklearn import covariance, datasets
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import dimred
from dimred import Status, lda, qda
from tests.oracles import assert_rows_equal_up_to_sign, central_difference, normal, scatters

IRIS, SPECIES = datasets.load_iris(return_X_y=True)
NAMES = np.array(["setosa", "versicolor", "virginica"])[SPECIES]
WINE, CULTIVARS = datasets.load_wine(return_X_y=True)
FITS = {
    "lda": lda,
    "qda": qda,
    "dca": dimred.dca,
    "rca": dimred.rca,
    "double_supervised": dimred.double_supervised,
    "kernel_lda": dimred.kernel_lda,
    "supervised_pca": lambda x, y, **options: dimred.supervised_pca(x, y, 1, **options),
    "roweis": lambda x, y, **options: dimred.roweis(x, y, 1, **options),
}
each_fit = pytest.mark.parametrize("fit", FITS.values(), ids=FITS)


def test_published_figures():
    fit = lda(IRIS, SPECIES)
    np.testing.assert_allclose(fit.eigenvalues, [32.191929, 0.285391], rtol=2e-5)
    np.testing.assert_allclose(lda(WINE, CULTIVARS).eigenvalues, [9.081739, 4.128469], rtol=2e-5)
    mass = [[0.8293776, 1.5344731, -2.2012117, -2.8104603], [0.0241022, 2.1645212, -0.9319212, 2.8391879]]
    assert_rows_equal_up_to_sign(fit.components * np.sqrt(147 / 150), mass, 2e-5)
    fisher = lda(IRIS[:100], SPECIES[:100]).components[0]
    np.testing.assert_allclose(fisher / fisher[0], [1, 5.9037, -7.1299, -10.1036], rtol=2e-4)


def test_lda_agrees_with_scikit_learn():
    fit, theirs = lda(WINE, CULTIVARS), LinearDiscriminantAnalysis(solver="eigen").fit(WINE, CULTIVARS)
    assert_rows_equal_up_to_sign(fit.components, theirs.scalings_[:, :2].T)
    np.testing.assert_allclose(np.exp(fit.predict_log_proba(WINE)), theirs.predict_proba(WINE), atol=1e-4)
    np.testing.assert_allclose(fit.truncate(1).class_scores(WINE), fit.class_scores(WINE))


def test_qda_scores_are_gaussian_log_densities():
    priors = np.array([0.2, 0.3, 0.5])
    groups = [IRIS[label == SPECIES] for label in range(3)]
    densities = [scipy.stats.multivariate_normal(g.mean(0), np.cov(g.T, bias=True)).logpdf(IRIS) for g in groups]
    fit = qda(IRIS, NAMES, priors={"virginica": 5, "setosa": 2, "versicolor": 3})
    expected = np.transpose(densities) + np.log(priors) + 2 * np.log(2 * np.pi)
    np.testing.assert_allclose(fit.class_scores(IRIS), expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("fit", [lda, qda])
def test_both_rules_miss_the_same_three_irises(fit):
    assert np.flatnonzero(fit(IRIS, NAMES).predict(IRIS) != NAMES).tolist() == [70, 83, 133]
    assert "virginica" not in fit(IRIS, NAMES, priors=[1, 1, 0]).predict(IRIS)


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits"])
def test_held_out_accuracy_matches_scikit_learn(name):
    x, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    x, new, y, truth = train_test_split(x, y, test_size=0.3, stratify=y, random_state=0)
    quadratic = make_pipeline(StandardScaler(), QuadraticDiscriminantAnalysis(reg_param=1e-4, tol=0))
    for ours, theirs in ((lda, LinearDiscriminantAnalysis()), (qda, quadratic)):
        assert ours(x, y).score(new, truth) >= theirs.fit(x, y).score(new, truth) - 0.005


@given(st.integers(0, 1000), st.sampled_from([lda, qda]))
def test_the_units_of_single_columns_do_not_matter(seed, fit):
    x = np.c_[WINE, np.ones(178), WINE[:, 0]]
    scaled = x * 10 ** np.random.default_rng(seed).uniform(-6, 6, 15)
    expected = np.exp(fit(x, CULTIVARS).predict_log_proba(x))
    np.testing.assert_allclose(np.exp(fit(scaled, CULTIVARS).predict_log_proba(scaled)), expected, atol=2e-3)


@pytest.mark.parametrize("name", ["lda", "dca", "rca", "double_supervised", "qda"])
def test_a_singular_scatter_needs_no_option(name):
    y = np.arange(100) % 2
    assert FITS[name](np.c_[y, normal(100)], y).score(np.c_[y, normal(100, seed=1)], y) == 1
    if name != "qda":
        assert FITS[name](normal(100, 300) + y[:, None], y).score(normal(100, 300, seed=1) + y[:, None], y) == 1


def test_qda_with_a_flat_class():
    y = np.arange(200) % 2
    x, new = (normal(200, 3, seed=seed) * np.c_[y, np.ones((200, 2))] for seed in (0, 1))
    fit = qda(x, y)
    assert np.isfinite(fit.predict_log_proba(new)).all()
    assert fit.score(new, y) > 0.97


def test_collinear_means_still_give_two_columns():
    y = np.arange(90) // 30
    fit = lda(np.tile(normal(30, 3), (3, 1)) + y[:, None], y)
    assert fit.components.shape == (2, 3)
    assert fit.eigenvalues[1] == 0
    assert int(fit.status) & Status.RANK_DEFICIENT


def test_the_limits_of_the_floor():
    between, within = scatters(IRIS, SPECIES)[:2]
    np.testing.assert_allclose(lda(IRIS, SPECIES, floor=0).components, lda(IRIS, SPECIES).components, atol=1e-5)
    rows = np.asarray(lda(IRIS, SPECIES, floor=10, standardize=False).components)
    assert_rows_equal_up_to_sign(
        rows / np.linalg.norm(rows, axis=1, keepdims=True), np.linalg.eigh(between)[1].T[:1:-1]
    )
    values, vectors = np.linalg.eigh(within)
    values[:2] = values[:2].mean()
    expected = scipy.linalg.eigvalsh(between, vectors * values @ vectors.T)[:1:-1]
    padded = np.c_[IRIS, np.ones(150)]
    np.testing.assert_allclose(lda(padded, SPECIES, keep=0.8, standardize=False).eigenvalues, expected, rtol=1e-4)
    with pytest.raises(ValueError, match=r"singular\. Raise `floor`"):
        lda(np.c_[IRIS, SPECIES], SPECIES, floor=0)


def test_shrinkage_given_and_estimated():
    theirs = LinearDiscriminantAnalysis(solver="eigen", shrinkage=0.3).fit(IRIS, SPECIES)
    ours = lda(IRIS, SPECIES, shrinkage=0.3, standardize=False)
    np.testing.assert_allclose(np.exp(ours.predict_log_proba(IRIS)), theirs.predict_proba(IRIS), atol=1e-4)
    standard = WINE / WINE.std(0)
    residuals = standard - np.array([standard[label == CULTIVARS].mean(0) for label in range(3)])[CULTIVARS]
    assert lda(WINE, CULTIVARS, shrinkage="auto").shrinkage == pytest.approx(covariance.oas(residuals)[1], rel=1e-4)
    assert qda(WINE, CULTIVARS, shrinkage="auto").shrinkage[0] == pytest.approx(
        covariance.oas(standard[:59])[1], rel=1e-4
    )


@pytest.mark.parametrize("constant_columns", [0, 1])
def test_the_trace_ratio(constant_columns):
    fit = lda(np.c_[IRIS, np.ones((150, constant_columns))], SPECIES, criterion="trace_ratio")
    a, (between, within) = np.asarray(fit.components, np.float64)[:, :4], scatters(IRIS, SPECIES)[:2]
    assert fit.ratio == pytest.approx(23.763578, rel=1e-5)
    assert np.trace(a @ between @ a.T) / np.trace(a @ within @ a.T) == pytest.approx(23.763578, rel=1e-5)
    assert fit.eigenvalues.sum() == pytest.approx(0, abs=1e-4)
    np.testing.assert_allclose(a @ a.T, np.eye(2), atol=1e-5)
    plane = np.linalg.qr(np.asarray(lda(IRIS, SPECIES).components).T)[0].T
    assert np.trace(plane @ between @ plane.T) / np.trace(plane @ within @ plane.T) == pytest.approx(
        15.060521, rel=1e-4
    )


@each_fit
def test_no_label_is_dropped(fit):
    x, y = np.r_[normal(20, 2), normal(20, 2) + 9, [[30, 30]]], np.repeat([0, 1, 2], [20, 20, 1])
    for labels in (2 * y[:40] - 1, y + 1, np.array(["b", "a", "c"])[y], pd.Series(y[:40] == 0)):
        rows = x[: len(labels)]
        np.testing.assert_array_equal(fit(rows, labels).predict(rows), labels)
    absent = jax.jit(lambda y: fit(x[:40], y, n_classes=3).predict(x[:40]))
    np.testing.assert_array_equal(absent(2 * y[:40]), 2 * y[:40])


@each_fit
def test_cross_validation_with_string_labels_is_one_vmap(fit):
    held = np.arange(150) % 3 == np.arange(3)[:, None]
    scores = jax.vmap(lambda out: fit(IRIS, NAMES, weights=~out).score(IRIS, NAMES, out))(held)
    expected = [(fit(IRIS[~out], NAMES[~out]).predict(IRIS[out]) == NAMES[out]).mean() for out in held]
    np.testing.assert_allclose(scores, expected, atol=1e-6)


@each_fit
def test_gradients_in_the_weights(fit, float64):
    x, direction = IRIS[::3], normal(50).astype(np.float64)

    @jax.jit
    def total(t):
        return jnp.tanh(fit(x, SPECIES[::3], weights=2 + t * direction).class_scores(x) / 30).sum()

    np.testing.assert_allclose(jax.grad(total)(0.1), central_difference(total, 0.1, step=1e-5), rtol=1e-5)


@pytest.mark.parametrize("fit", [lda, qda])
def test_gradients_in_the_options_with_a_singular_scatter(fit, float64):
    x = np.c_[IRIS, IRIS[:, 0], np.ones(150)]

    def loss(t):
        fitted = fit(x, SPECIES, n_classes=4, shrinkage=t / 10, floor=t, priors=jnp.array([1, t, 2, 1]))
        return (fitted.predict_log_proba(x) * np.eye(4)[SPECIES]).sum()

    np.testing.assert_allclose(jax.grad(loss)(0.05), central_difference(loss, 0.05), rtol=1e-5)


def test_float32_gradients_through_the_floor_match_float64():
    x, y = datasets.load_digits(return_X_y=True)

    def loss(x):
        return (lda(x, y[:50]).transform(x[:5] + 1)[:, :2] ** 2).sum()

    single = np.asarray(jax.grad(loss)(jnp.asarray(x[:50], jnp.float32)), np.float64)
    with jax.enable_x64(True):
        double = np.asarray(jax.grad(loss)(jnp.asarray(x[:50])))
    assert np.linalg.norm(single - double) < 0.02 * np.linalg.norm(double)


def test_moments_and_frames():
    frame = datasets.load_iris(as_frame=True).data
    summary = dimred.stats.moments(frame, NAMES, per_class=True)
    for fit in (lda, qda):
        np.testing.assert_array_equal(fit(summary).predict(frame[frame.columns[::-1]]), fit(IRIS, NAMES).predict(IRIS))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lda(IRIS), "`y` is missing"),
        (lambda: lda(IRIS, 0 * SPECIES), "at least two classes"),
        (lambda: lda(IRIS, SPECIES, 3), "`n_components` is 3, but can be at most 2"),
        (lambda: lda(IRIS, SPECIES, shrinkage=2), r"`shrinkage` must lie in \[0, 1\]"),
        (lambda: lda(IRIS, SPECIES, priors=[1, 1]), "`priors` must have one entry for each of the 3"),
        (lambda: lda(IRIS, SPECIES, priors=[1, 1, -1]), "`priors` has negative"),
        (lambda: qda(dimred.stats.moments(IRIS, SPECIES)), "`per_class=True`"),
        (lambda: jax.jit(lda)(IRIS, SPECIES), "Give codes and `n_classes`"),
        (lambda: jax.jit(lda(IRIS, NAMES).predict)(IRIS), "Use `predict_index`"),
        (lambda: lda(IRIS, NAMES).score(IRIS, SPECIES), "but the classes are like 'setosa'"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
