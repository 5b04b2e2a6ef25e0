"""DCA, RCA, supervised PCA, the Roweis family and robust Fisher."""

import itertools

import jax
import numpy as np
import pytest
import scipy.linalg
import scipy.optimize
from scipy.spatial.distance import cdist, pdist
from sklearn.datasets import load_iris, load_wine

import dimred
from dimred import Status, dca, double_supervised, kernels, lda, pca, rca, robust_fisher, roweis, supervised_pca
from tests.oracles import assert_rows_equal_up_to_sign, central_difference, normal, scatters

IRIS, SPECIES = load_iris(return_X_y=True)
WINE, CULTIVARS = load_wine(return_X_y=True)
LDA_VALUES = np.array([32.191929, 0.285391])


def assert_solves(fit, numerator, denominator):
    k = len(fit.components)
    values, vectors = scipy.linalg.eigh(numerator, denominator)
    np.testing.assert_allclose(fit.eigenvalues, values[::-1][:k], rtol=1e-4)
    assert_rows_equal_up_to_sign(fit.components, vectors.T[::-1][:k], 5e-4)


def angle(first, second):
    return np.degrees(scipy.linalg.subspace_angles(*(np.float64(fit.components).T for fit in (first, second))).max())


def test_dca_with_either_between_matrix():
    _, within, deviations, _ = scatters(WINE, CULTIVARS)
    gaps = np.array([u - v for u, v in itertools.permutations(deviations, 2)])
    pairwise, centered, mean = gaps.T @ gaps / 6, deviations.T @ deviations / 3, deviations.mean(0)
    assert_solves(dca(WINE, CULTIVARS), pairwise, within)
    assert_solves(dca(WINE, CULTIVARS, between="centered"), pairwise / 3 + np.outer(mean, mean), within)
    plain = np.mean([np.cov(WINE[label == CULTIVARS].T, bias=True) for label in range(3)], 0)
    assert_solves(dca(WINE, CULTIVARS, between="centered", within="mean"), centered, plain)
    assert angle(dca(WINE, CULTIVARS), lda(WINE, CULTIVARS)) < 0.01
    np.testing.assert_allclose(dca(IRIS, SPECIES, between="centered").eigenvalues, LDA_VALUES, rtol=2e-5)


def test_dca_with_cannot_link_pairs():
    _, within, deviations, _ = scatters(WINE, CULTIVARS)
    gaps, names = deviations[[0, 1]] - deviations[2], np.array(["a", "b", "c"])[CULTIVARS]
    assert_solves(dca(WINE, names, cannot_link=[("a", "c"), ("c", "b"), ("c", "a")]), gaps.T @ gaps / 2, within)
    with pytest.raises(ValueError, match="not two different labels"):
        dca(WINE, names, cannot_link=[("a", "z")])


@pytest.mark.parametrize("form", ["integers", "traced", "strings"])
def test_rca_whitens_the_chunklets_and_ignores_the_rest(form):
    chunklets = np.where(np.arange(178) % 5 == 0, -1, np.arange(178) // 10)
    x = np.where(chunklets[:, None] < 0, 1e4, WINE)
    between, within = scatters(x[chunklets >= 0], chunklets[chunklets >= 0])[:2]

    def fit(k):
        if form == "traced":
            return jax.jit(lambda y: rca(x, y, k, n_classes=18))(chunklets)
        return rca(x, chunklets, k) if form == "integers" else rca(x, chunklets.astype(str), k, unassigned="-1")

    a = np.float64(fit(None).components)
    np.testing.assert_allclose(a @ within @ a.T, np.eye(13), atol=2e-3)
    np.testing.assert_allclose(a, np.linalg.inv(scipy.linalg.sqrtm(within)), atol=1e-3)
    assert_solves(fit(3), between + within, within)


def test_supervised_pca_of_classes():
    between, within, deviations, counts = scatters(WINE, CULTIVARS)
    q = deviations.T * counts**2 @ deviations
    assert_solves(supervised_pca(WINE, CULTIVARS, 2), q, None)
    assert_solves(supervised_pca(WINE, CULTIVARS, 2, whiten=True), q / 178, between + within)
    plain, whitened = (supervised_pca(IRIS, SPECIES, 2, whiten=whiten) for whiten in (False, True))
    np.testing.assert_allclose(whitened.eigenvalues, 50 * LDA_VALUES / (1 + LDA_VALUES), rtol=2e-5)
    assert angle(plain, whitened) == pytest.approx(55, abs=1)


def test_supervised_pca_with_other_kernels():
    x, target = IRIS[:, :3] - IRIS[:, :3].mean(0), IRIS[:, 3:]
    gaussian = np.exp(-(cdist(target, target) ** 2) / (2 * np.median(pdist(target)[pdist(target) > 0]) ** 2))
    fit = supervised_pca(x + 100, target[:, 0], 2)
    assert_solves(fit, x.T @ gaussian @ x, None)
    with pytest.raises(ValueError, match="real target"):
        fit.predict(x)
    assert_solves(supervised_pca(x, target + 100, 1, kernel_y=kernels.Linear()), x.T @ target @ target.T @ x, None)
    identity = supervised_pca(x, np.eye(150), 3, kernel_y=kernels.Precomputed())
    np.testing.assert_allclose(identity.components, pca(x).components, atol=1e-4)


def test_whole_floats_must_be_explained():
    with pytest.raises(ValueError, match=r"whole numbers.*kernel_y"):
        supervised_pca(IRIS, 1.0 * SPECIES, 2)
    assert supervised_pca(IRIS, 1.0 * SPECIES, 2, kernel_y=kernels.Delta()).score(IRIS, SPECIES) > 0.9


def test_the_corners_of_the_roweis_square_in_one_vmap():
    corners = jax.vmap(lambda r: roweis(IRIS, SPECIES, 2, r1=r[0], r2=r[1]))(
        np.float32([[0, 0], [1, 0], [0, 1], [1, 1]])
    )
    principal, supervised, fisher = pca(IRIS, 2), supervised_pca(IRIS, SPECIES, 2), lda(IRIS, SPECIES)
    values = [150 * principal.eigenvalues, supervised.eigenvalues, 1 + LDA_VALUES, 50 * LDA_VALUES]
    rows = [principal.components, supervised.components, *[fisher.components / np.sqrt(150)] * 2]
    np.testing.assert_allclose(corners.eigenvalues, values, rtol=5e-5)
    np.testing.assert_allclose(corners.components, rows, atol=1e-4)
    np.testing.assert_allclose(double_supervised(IRIS, SPECIES).eigenvalues, 50 * LDA_VALUES, rtol=5e-5)


def test_inside_the_square_and_any_pair_of_scatters():
    between, within, deviations, _ = scatters(IRIS, SPECIES)
    above = 0.3 * 2500 * deviations.T @ deviations + 0.7 * 150 * (between + within)
    assert_solves(roweis(IRIS, SPECIES, 3, r1=0.3, r2=0.6), above, 0.6 * 150 * within + 0.4 * np.eye(4))
    fit = roweis(IRIS, SPECIES, 2, numerator={"between": 2, "within": -1}, denominator={"total": 1, "identity": 0.1})
    assert_solves(fit, 2 * between - within, between + within + 0.1 * np.eye(4))


def test_gradients_in_r1_r2_and_a_real_target(float64):
    def total(t):
        square = roweis(IRIS, SPECIES, 2, r1=t, r2=t**2)
        regression = roweis(IRIS[:, :3], IRIS[:, 3] + t * IRIS[:, 0], 2, r1=t, kernel_y=kernels.RBF(t))
        return square.components.sum() + regression.components.sum()

    np.testing.assert_allclose(jax.grad(total)(0.4), central_difference(total, 0.4), rtol=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_components": None}, "`n_components` must be given"),
        ({"r1": 1.5}, r"`r1` must lie in \[0, 1\]"),
        ({"r1": 1, "numerator": {"total": 1}}, "only one"),
        ({"numerator": {"outer": 1}}, "`numerator` must be one of"),
        ({"denominator": {"total": -1}}, "`denominator` has negative"),
        ({"y": IRIS[:, 0], "r2": 0.5}, "real target"),
    ],
)
def test_bad_roweis_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        roweis(IRIS, **{"y": SPECIES, "n_components": 2, **options})


TWO, HALVES = IRIS[50:], SPECIES[50:]
GAP = IRIS[100:].mean(0) - IRIS[50:100].mean(0)
COVARIANCES = np.array([np.cov(part.T, bias=True) for part in (IRIS[50:100], IRIS[100:])])


def test_robust_fisher_without_uncertainty_is_fishers():
    np.testing.assert_allclose(
        robust_fisher(TWO, HALVES, mean_radius=0).components[0], np.linalg.solve(COVARIANCES.sum(0), GAP), rtol=1e-4
    )


def test_the_published_worst_case():
    fit = robust_fisher(TWO, HALVES, covariance_radius=0.01)
    a, s = np.float64(fit.components[0]), COVARIANCES.sum(0) + 0.02 * np.eye(4)
    assert fit.ratio == pytest.approx(5.337515, rel=2e-5)
    assert (a @ GAP - np.sqrt(COVARIANCES @ a @ a / 50).sum()) ** 2 / (a @ s @ a) == pytest.approx(5.337515, rel=2e-5)
    assert fit.score(TWO, HALVES) > 0.95


@pytest.mark.parametrize("radius", [0.1, 0.3])
def test_robust_fisher_agrees_with_a_constrained_solver(radius):
    roots, s = np.array([np.diag([1, 0.1, 3, 0.5]), np.diag([2, 1, 0, 1])]), COVARIANCES.sum(0)

    def worst_gap(u):
        return GAP + radius * (roots[0] @ u[:4] + roots[1] @ u[4:])

    balls = {"type": "ineq", "fun": lambda u: 1 - (u.reshape(2, 4) ** 2).sum(1)}
    best = scipy.optimize.minimize(
        lambda u: worst_gap(u) @ np.linalg.solve(s, worst_gap(u)), np.zeros(8), constraints=balls, tol=1e-12
    )
    fit = robust_fisher(TWO, HALVES, mean_radius=radius, mean_uncertainty=roots**2)
    assert fit.ratio == pytest.approx(best.fun, rel=1e-4)
    np.testing.assert_allclose(fit.components[0], np.linalg.solve(s, worst_gap(best.x)), atol=2e-3)


def test_ellipsoids_that_meet_are_reported():
    with pytest.warns(dimred.DimredWarning, match="sets of possible means meet"):
        fit = robust_fisher(TWO, HALVES, mean_radius=20)
    assert fit.ratio == 0
    assert fit.status == Status.CLASSES_OVERLAP


def test_gradients_of_the_iterative_fits_in_their_options(float64):
    direction = normal(100).astype(np.float64)

    def total(t):
        robust = robust_fisher(TWO, HALVES, mean_radius=(t, 2 * t), covariance_radius=t / 50, weights=2 + t * direction)
        ratio = lda(IRIS, SPECIES, criterion="trace_ratio", shrinkage=t)
        return robust.components.sum() + robust.ratio + ratio.components.sum() + ratio.ratio

    np.testing.assert_allclose(jax.grad(total)(0.4), central_difference(total, 0.4, step=1e-5), rtol=1e-5)
