import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn import cluster, datasets

from dimred import DimredWarning, kmeans
from dimred.spectral._plus_plus import draw
from tests.oracles import central_difference, normal

KEY = jax.random.key(0)
DIGITS = datasets.load_digits().data


def test_lloyds_iteration_agrees_with_scikit_learn():
    x, weights = normal(3001, 12), normal(3001, seed=1) ** 2
    theirs = cluster.KMeans(5, init=x[:5], tol=0).fit(np.float64(x), sample_weight=weights)
    fit = kmeans(KEY, x, 5, init=x[:5], weights=weights, tolerance=1e-10)
    np.testing.assert_allclose(fit.centers, theirs.cluster_centers_, atol=1e-4)
    assert fit.inertia == pytest.approx(theirs.inertia_, rel=1e-5)


def test_restarts_reach_scikit_learns_best():
    best = cluster.KMeans(10, n_init=10, random_state=0).fit(DIGITS).inertia_
    assert kmeans(KEY, DIGITS, 10).inertia < 1.005 * best
    singles = jax.vmap(lambda key: kmeans(key, DIGITS, 10, n_restarts=1).inertia)(jax.random.split(KEY, 10))
    assert kmeans(KEY, DIGITS, 10).inertia == pytest.approx(float(singles.min()), rel=1e-5)


@given(st.integers(0, 1000), st.sampled_from([2, 20]), st.sampled_from([0, 1e4]), st.sampled_from([1, 300]))
def test_labels_and_inertia_belong_to_the_returned_centres(seed, width, offset, max_steps):
    x = normal(200, width, seed=seed)
    x[100:] += offset
    fit = jax.jit(kmeans, static_argnames=["n_clusters", "max_steps"])(KEY, x, 6, max_steps=max_steps)
    squares = cdist(x, fit.centers, "sqeuclidean")
    np.testing.assert_array_equal(fit.labels, fit.predict(x))
    np.testing.assert_allclose(squares[np.arange(200), fit.labels], squares.min(1), rtol=1e-3)
    assert fit.inertia == pytest.approx(squares.min(1).sum(), rel=1e-5)


def test_empty_clusters_are_mended():
    x = [[3], [4], [5], [3]]
    fit = kmeans(KEY, x, 3, init=[[-1], [10], [7]])
    np.testing.assert_array_equal(fit.labels, fit.predict(x))
    assert sorted(fit.centers[:, 0]) == [3, 4, 5]
    assert fit.inertia == 0


@pytest.mark.parametrize("width", [2, 20])
def test_too_few_distinct_rows(width):
    with pytest.warns(DimredWarning, match="Only 3 clusters have rows"):
        fit = kmeans(KEY, normal(3, width).repeat(10, 0), 5)
    assert np.isfinite(fit.centers).all()
    assert fit.inertia == 0


def test_a_row_of_weight_zero_is_never_a_centre():
    x = np.r_[normal(50, 2), [[1e4, 1e4]]]
    assert np.abs(kmeans(KEY, x, 4, weights=np.arange(51) < 50).centers).max() < 5


def test_gradients_in_the_weights(float64):
    x = np.float64(normal(60, 2) + 5 * (np.arange(60)[:, None] % 3))

    def total(t):
        fit = kmeans(KEY, x, 3, weights=2 + t * np.float64(normal(60, seed=1)), init=x[:3])
        return (fit.centers**2).sum() + fit.inertia

    np.testing.assert_allclose(jax.grad(total)(0.1), central_difference(total, 0.1), rtol=1e-6)


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="`n_clusters` is 5, but can be at most 4"):
        kmeans(KEY, normal(4, 2), 5)
    with pytest.raises(ValueError, match="`key` must be"):
        kmeans(0, normal(4, 2), 2)
    with pytest.raises(ValueError, match="`init` must be one start, of 2 centres"):
        kmeans(KEY, normal(4, 2), 2, init=normal(3, 2))


def test_the_quick_steps_reach_a_fixed_point_as_good_as_the_plain_ones_do():
    x, weights = normal(20_003, 3), np.arange(20_003) % 3
    fit = kmeans(KEY, x, 30, weights=weights)
    plain = cluster.KMeans(30, random_state=0).fit(x, sample_weight=weights)
    assert fit.inertia < 1.01 * plain.inertia_
    assert fit.n_steps < plain.n_iter_
    means = [np.average(x[fit.labels == label], 0, weights[fit.labels == label]) for label in range(30)]
    np.testing.assert_allclose(fit.centers, means, atol=5e-3)


@given(st.integers(0, 1000))
def test_the_draw_in_two_levels_inverts_the_running_sum(seed):
    masses = np.random.default_rng(seed).integers(0, 3, 101).astype(np.float32)
    ends = masses.cumsum()
    targets = np.r_[0, np.arange(0.5, 50), ends[-1] - 0.5]
    drawn = jax.jit(draw)(masses, np.float32(np.r_[targets / ends[-1], 1]))
    np.testing.assert_array_equal(drawn, np.r_[np.searchsorted(ends, targets, "right"), np.flatnonzero(masses)[-1]])
