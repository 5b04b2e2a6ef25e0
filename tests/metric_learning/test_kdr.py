import numpy as np
import pytest
from scipy.spatial.distance import pdist

import dimred
from dimred import Status, kernels, losses
from tests.metric_learning import definitions as plain
from tests.oracles import assert_rows_equal_up_to_sign, normal

X, Y = plain.regression(100)


def error(fit):
    return np.linalg.norm(fit.components.T @ fit.components - np.diag([1, 1, 0, 0]))


def test_gkdr_gives_the_published_figure():
    fit = dimred.gkdr([[0, 0], [0, 1], [1, 0], [1, 1]], [0.0, 1.0, 5.0, 6.0], 1, kernel_y=kernels.RBF(), ridge=1e-8)
    assert abs(float(fit.components.sum()) / 2) == pytest.approx(0.60092477, abs=1e-5)


@pytest.mark.parametrize("classes", [False, True])
def test_gkdr_is_its_definition_in_float32(classes):
    y = np.digitize(Y, [0.5, 2]) if classes else Y
    values, vectors = np.linalg.eigh(plain.gradient_matrix(X, y[:, None] == y if classes else plain.gaussian(y), 1e-5))
    fit = dimred.gkdr(X, y, 2)
    np.testing.assert_allclose(fit.eigenvalues, values[:-3:-1], rtol=5e-3)
    assert_rows_equal_up_to_sign(fit.components, vectors[:, :-3:-1].T, 5e-3)


def test_kdr_improves_on_gkdr_over_twenty_draws():
    draws = [plain.regression(100, seed) for seed in range(20)]
    first, refined = (np.mean([error(method(*draw, 2)) for draw in draws]) for method in (dimred.gkdr, dimred.kdr))
    assert first == pytest.approx(0.37, abs=2 * 0.27 / 20**0.5)
    assert refined == pytest.approx(0.12, abs=2 * 0.06 / 20**0.5)


@pytest.mark.parametrize(("criterion", "power"), [("trace", 1), ("hilbert_schmidt", 2)])
def test_kdr_ends_at_an_orthonormal_minimum_of_its_definition(criterion, power):
    fit = dimred.kdr(X, Y, 2, criterion=criterion)
    width = np.median(pdist(dimred.gkdr(X, Y, 2).transform(X)))

    def loss(a):
        c = plain.conditional_covariance(plain.gaussian(X @ np.linalg.qr(a.T)[0], width), plain.gaussian(Y), 1e-3)
        return np.trace(np.linalg.matrix_power(c, power))

    a = np.asarray(fit.components, np.float64)
    np.testing.assert_allclose(a @ a.T, np.eye(2), atol=1e-5)
    assert float(fit.loss) == pytest.approx(loss(a), rel=1e-3)
    assert min(loss(a + 0.01 * normal(2, 4, seed=seed)) for seed in range(10)) > loss(a)


@pytest.mark.parametrize("method", [dimred.gkdr, dimred.kdr], ids=["gkdr", "kdr"])
def test_many_rows_take_landmarks_and_find_the_subspace(method):
    fit = method(*plain.regression(2500), 2)
    assert fit.status == Status.APPROXIMATE
    assert error(fit) < 0.1


def test_kdr_of_string_classes_from_a_given_start():
    y = np.where(X[:, 0] * X[:, 1] > 0, "same", "opposite")
    fit = dimred.kdr(X, y, init=[[3, 0, 1, 0], [1, 2, 0, 1]])
    assert error(fit) < 0.4
    assert float(fit.loss) == pytest.approx(float(losses.kdr(fit.transform(X), y, kernel=fit.kernel)), rel=1e-3)


@pytest.mark.parametrize("method", [dimred.gkdr, dimred.kdr], ids=["gkdr", "kdr"])
def test_failures_are_named(method):
    for cause, (y, n_components, options) in {
        "`n_components` must be given": (Y, None, {}),
        "may be classes or a real target": (Y.round(), 2, {}),
        "`y` contains NaN": (np.r_[np.nan, Y[1:]], 2, {}),
        "each of 100 rows": (Y[1:], 2, {}),
        "`ridge` must be positive": (Y, 2, {"ridge": 0}),
        "`kernel` must be": (Y, 2, {"kernel": kernels.Delta()}),
        "Raise `ridge`": (Y, 2, {"ridge": 1e-12, "kernel": kernels.RBF(100.0)}),
    }.items():
        with pytest.raises(ValueError, match=cause):
            method(X, y, n_components, **options)


def test_a_start_without_full_rank_is_refused():
    with pytest.raises(ValueError, match="independent rows"):
        dimred.kdr(X, Y, init=np.ones((2, 4)))


def test_an_exact_gram_matrix_that_cannot_fit_is_refused():
    with pytest.raises(ValueError, match="Lower `n_landmarks`"):
        dimred.gkdr(normal(10**6, 1), np.arange(10**6) % 2, 1, n_landmarks=10**6)
