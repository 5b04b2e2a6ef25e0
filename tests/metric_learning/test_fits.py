import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog
from scipy.stats import ortho_group
from sklearn.datasets import load_iris
from sklearn.model_selection import train_test_split

import dimred
from dimred import DimredWarning, losses, quality
from tests.metric_learning import definitions as plain
from tests.metric_learning.definitions import blobs
from tests.oracles import normal

X, Y = blobs(100, 5, 2)
both = pytest.mark.parametrize("method", [dimred.nca, dimred.lmnn], ids=["nca", "lmnn"])


@both
def test_raw_wine_with_noise_columns(method):
    assert plain.noisy_wine_accuracy(method) >= 0.93


@both
def test_the_units_of_single_columns_do_not_matter(method):
    units = np.float32([1e-4, 1, 1e4, 30, 1])
    options = {"targets": losses.target_neighbors(X, Y)} if method is dimred.lmnn else {}
    expected = method(X, Y, **options).metric
    actual = method(X * units, Y, **options).metric * units[:, None] * units[None]
    np.testing.assert_allclose(actual, expected, atol=2e-3 * float(expected.max()))


@both
def test_constant_and_repeated_columns_change_nothing_much(method):
    x = np.c_[X[:, :3], np.full(100, 7), X[:, 0]]
    fit = method(x, Y)
    assert not fit.components[:, 3].any()
    np.testing.assert_allclose(fit.components[:, 0], fit.components[:, 4], atol=1e-2)


@both
def test_the_codes_are_uncorrelated_and_a_warm_start_stays(method):
    frame = pd.DataFrame(X, columns=list("abcde"))
    fit = method(frame, np.array(["no", "yes"])[Y])
    np.testing.assert_allclose(np.cov(fit.transform(frame).T, bias=True), np.diag(fit.eigenvalues), atol=1e-4)
    again = method(frame[list("edcba")], Y, init=fit)
    np.testing.assert_allclose(again.metric[::-1, ::-1], fit.metric, atol=2e-3 * float(fit.metric.max()))
    assert jnp.isnan(fit.truncate(1).loss)


@both
def test_new_options_do_not_compile_again(method, caplog):
    method(X, Y, ridge=0.01, tolerance=1e-3, max_steps=900)
    with jax.log_compiles():
        method(X, Y, ridge=0.02, tolerance=2e-3, max_steps=800)
    assert "Compiling" not in caplog.text


@both
def test_failures_are_named(method):
    with pytest.warns(DimredWarning, match="`max_steps`, which is 2"):
        assert not method(X, Y, max_steps=2).ok
    for cause, options in {
        "`ridge` must": {"ridge": -1},
        "`tolerance` must": {"tolerance": -1},
        "`init` has 2 columns": {"init": np.eye(2)},
        "at most 5": {"n_components": 6},
    }.items():
        with pytest.raises(ValueError, match=cause):
            method(X, Y, **options)
    with pytest.raises(ValueError, match="at least two classes"):
        method(X, 0 * Y)


def test_nca_on_the_iris_example_of_scikit_learn():
    x, y = load_iris(return_X_y=True)
    split = train_test_split(x, y, stratify=y, test_size=0.7, random_state=42)
    theirs = dimred.nca(split[0], split[2], ridge=1e-3, init=np.eye(4))
    assert plain.accuracy(theirs, *split) == pytest.approx(0.9619, abs=1e-4)
    assert plain.accuracy(dimred.nca(split[0], split[2]), *split) >= 0.9619


@pytest.mark.parametrize("objective", ["accuracy", "likelihood"])
def test_nca_does_not_saturate(objective):
    y = np.arange(100) % 2
    x = normal(100, 5) * [0.1, 3, 3, 3, 3]
    x[:, 0] += y
    x = x @ ortho_group.rvs(5, random_state=0) * 1e3
    fit = dimred.nca(x, y, objective=objective)
    assert quality.knn_accuracy(fit.transform(x), y, 1) >= 0.95
    assert float(fit.loss) == pytest.approx(float(losses.nca(fit.transform(x), y, objective=objective)), abs=1e-5)


def test_nca_finds_rings_that_share_a_mean():
    x, y = normal(1200, 8), np.arange(1200) % 3
    x[:, :2] *= (1 + y + 0.1 * normal(1200, seed=1))[:, None] / np.linalg.norm(x[:, :2], axis=1, keepdims=True)
    fit = dimred.nca(x, y, 2)
    assert fit.ok
    assert np.abs(fit.components[:, 2:]).max() < 0.1 * np.linalg.svd(fit.components[:, :2])[1].min()


def test_nca_says_when_it_has_no_minimum():
    x = X + np.float32(8 * Y[:, None])
    with pytest.warns(DimredWarning) as caught:
        assert not dimred.nca(x, Y, ridge=0.0).ok
    assert "no minimum" in str(caught[0].message)
    assert jnp.isnan(jax.jit(jax.grad(lambda x: dimred.nca(x, Y, ridge=0.0).metric.sum()))(x)).all()


def test_nca_says_when_the_ridge_wins():
    with pytest.warns(DimredWarning, match="shrank to a point"):
        dimred.nca(X, Y, ridge=100.0)


@pytest.mark.parametrize("smoothing", [0.01, 0.001])
def test_lmnn_on_four_points(smoothing):
    fit = dimred.lmnn([[0], [1], [3], [4]], list("aabb"), n_neighbors=1, smoothing=smoothing)
    assert float(fit.metric[0, 0]) == pytest.approx(1 / 3, abs=smoothing / 15)
    assert 4 * float(fit.loss) == pytest.approx(4 / 3, abs=smoothing / 8)


@pytest.mark.parametrize("init", [None, [[1, 0], [0, 0]]], ids=["default", "singular"])
def test_lmnn_reaches_the_optimum_of_the_convex_problem(init):
    """A linear program over the metrics that are sums of 360 given rank-one matrices."""
    x, y = blobs(18, 2)
    targets, angles = plain.targets_of(x, y), np.linspace(0, np.pi, 360, endpoint=False)
    along = ((x[:, None] - x) @ [np.cos(angles), np.sin(angles)]) ** 2
    pairs = [(i, j) for i in range(18) for j in targets[i]]
    margins = np.array([along[i, j] - along[i, k] for i, j in pairs for k in np.flatnonzero(y != y[i])])
    costs = np.r_[sum(along[pair] for pair in pairs), np.ones(len(margins))]
    best = linprog(costs, np.c_[margins, -np.eye(len(margins))], -np.ones(len(margins))).fun / 18
    assert float(dimred.lmnn(x, y, init=init).loss) == pytest.approx(best, rel=1e-3)


def test_lmnn_without_impostors():
    x = X + np.float32(100 * Y[:, None])
    fit = dimred.lmnn(x, Y)
    pull, push = plain.triplets(fit.transform(x), Y, np.asarray(fit.targets.indices))
    assert fit.ok
    assert push == 0
    assert float(fit.loss) == pytest.approx(pull, rel=1e-3)


def test_lmnn_of_many_rows_counts_all_triplets_at_low_rank():
    x, y = blobs(1601, 4)
    x += np.float32(2 * y[:, None])
    fit = dimred.lmnn(x, y, 2)
    z, targets = fit.transform(x), np.asarray(fit.targets.indices)
    assert z.shape == (1601, 2)
    assert float(fit.loss) == pytest.approx(sum(plain.triplets(z, y, targets)), rel=1e-4)
    slope = jax.grad(lambda a: losses.lmnn(z @ a, y, targets, smoothing=0.01))(jnp.eye(2))
    assert jnp.abs(slope).max() < 0.02 * fit.loss


@both
def test_the_order_of_the_rows_and_the_names_of_the_classes_do_not_matter(method):
    order, expected = np.random.default_rng(0).permutation(100), method(X, Y).metric
    np.testing.assert_allclose(method(X[order], 1 - Y[order]).metric, expected, atol=2e-3 * float(expected.max()))
