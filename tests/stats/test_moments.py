import functools

import jax
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import rel_entr

from dimred.stats import Moments, kl, moments
from tests.oracles import normal


def covariance(x, weights=None):
    return np.cov(x.astype(np.float64).T, aweights=weights, bias=True)


@pytest.mark.parametrize(("n", "width", "n_classes"), [(5003, 240, 3), (700, 4, 50)])
@pytest.mark.parametrize("per_class", [False, True])
def test_agrees_with_numpy_far_from_the_origin(n, width, n_classes, per_class):
    random = np.random.default_rng(0)
    y, weights = random.integers(0, n_classes, n), random.uniform(0, 2, n)
    x = normal(n, width) + np.float32(1e4 + y[:, None] % 3)
    found = moments(x, y, weights=weights, per_class=per_class)
    each = np.stack([covariance(x[y == c], weights[y == c]) for c in range(n_classes)])
    np.testing.assert_allclose(found.counts, np.bincount(y, weights), rtol=1e-5)
    np.testing.assert_allclose(found.mean, np.average(x, 0, weights), atol=1e-3)
    np.testing.assert_allclose(found.within, np.average(each, 0, np.bincount(y, weights)), atol=1e-5)
    np.testing.assert_allclose(found.covariance, covariance(x, weights), atol=1e-5)
    if per_class:
        np.testing.assert_allclose(found.covariances, each, atol=1e-5)


@given(st.integers(0, 1000), st.booleans())
def test_merging_parts_equals_one_pass(seed, per_class):
    x = normal(24, 3, seed=seed) + np.float32(1e3)
    y = np.sort(np.random.default_rng(seed).choice(["a", "b", "c"], 24))[::-1]
    parts = [moments(x[i : i + 8], y[i : i + 8], per_class=per_class) for i in (0, 8, 16)]
    merged, whole = functools.reduce(Moments.merge, parts), moments(x, y, per_class=per_class)
    assert merged.classes == whole.classes
    for name in ("counts", "deviations", "spreads", "between"):
        np.testing.assert_allclose(getattr(merged, name), getattr(whole, name), atol=1e-5)


def test_merging_matches_columns_by_name():
    frame = pd.DataFrame(normal(20, 3) * [1, 2, 3], columns=["a", "b", "c"])
    merged = moments(frame[:10]).merge(moments(frame[10:][["c", "a", "b"]]))
    np.testing.assert_allclose(merged.covariance, covariance(frame.to_numpy()), atol=1e-5)
    with pytest.raises(ValueError, match="do not match"):
        merged.merge(moments(frame.rename(columns={"a": "z"})))


def test_decay_scales_the_weights():
    x = normal(20, 3)
    running = moments(x[:10]).decay(0.25).merge(moments(x[10:]))
    np.testing.assert_allclose(running.covariance, covariance(x, np.repeat([0.25, 1], 10)), atol=1e-6)
    with pytest.raises(ValueError, match="`rate` must lie in"):
        running.decay(2)


@pytest.mark.parametrize("labels", [[-1, -1, 1], [1, 1, 3], [False, False, True], [2.0, 2.0, 5.0], ["a", "a", "b"]])
def test_no_label_is_dropped(labels):
    found = moments([[0], [2], [7]], pd.Series(labels))
    assert found.classes == tuple(sorted(set(labels)))
    np.testing.assert_allclose(found.means, [[1], [7]])


def test_a_running_mean_keeps_its_digits_after_a_far_start():
    x = normal(30, 2) * np.float32(1e-3)
    running = moments(x + 1e4)
    for _ in range(60):
        running = running.decay(0.5).merge(moments(x))
    np.testing.assert_allclose(running.mean, x.mean(0), rtol=1e-4)


def test_the_weights_of_an_empty_class_are_held_fixed():
    x, y, weights = normal(9, 2), np.arange(9) % 3, np.float32([0, 1, 1] * 3)
    gradient = jax.grad(lambda weights: moments(x, y, weights=weights).mean[0])(weights)
    np.testing.assert_allclose(gradient, weights * (x[:, 0] - np.average(x[:, 0], weights=weights)) / 6, atol=1e-6)


def test_a_class_absent_from_a_traced_batch():
    x, y = normal(10, 2), np.arange(10) % 2 * 2
    found = jax.jit(lambda y: moments(x, y, n_classes=3, per_class=True))(y)
    np.testing.assert_array_equal(found.counts, [5, 0, 5])
    np.testing.assert_allclose(found.covariance, covariance(x), atol=1e-6)


@pytest.mark.parametrize(
    ("y", "options", "cause"),
    [
        ([0, 1, 2], {"n_classes": 2}, "from 0 to 1"),
        ([0, -1, 1], {"n_classes": 2}, "from 0 to 1"),
        ([0, 0.5, 1], {"n_classes": 2}, "from 0 to 1"),
        ([0, 0.5, 1], {}, "whole numbers"),
        ([0, np.nan, 1], {}, "missing"),
        (["a", None, "b"], {}, "missing"),
        (["a", np.nan, "b"], {}, "missing"),
        ([0, 1], {}, "one label a row"),
    ],
)
def test_bad_labels_are_named(y, options, cause):
    with pytest.raises(ValueError, match=f"`y`.*{cause}"):
        moments(normal(3, 2), y, **options)


def test_a_constant_column_has_no_variance_at_all():
    assert moments(np.c_[normal(1001, 1), np.full(1001, 0.1)], weights=normal(1001) ** 2).covariance[1, 1] == 0


@given(st.integers(0, 1000))
def test_kl_agrees_with_scipy(seed):
    p, q = np.random.default_rng(seed).dirichlet(np.ones(6), 2)
    assert kl(p, q) == pytest.approx(rel_entr(p, q).sum(), abs=1e-6)


def test_kl_with_zeros():
    p = np.float32([0, 0.5, 0.5])
    value, gradients = jax.value_and_grad(kl, (0, 1))(p, p)
    assert value == 0
    np.testing.assert_allclose(gradients, [[0, 1, 1], [0, -1, -1]])
    assert kl(p, p[::-1]) == np.inf
