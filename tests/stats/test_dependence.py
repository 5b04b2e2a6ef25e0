import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, pdist
from sklearn.datasets import load_iris

from dimred import stats
from dimred.kernels import RBF, Linear, Precomputed
from tests.oracles import central_difference, normal, scatters

IRIS, SPECIES = load_iris(return_X_y=True)
LINEAR = {"kernel_x": Linear(), "kernel_y": Linear()}


def gaussian(x, y=None, like=None):
    return np.exp(
        -cdist(x, x if y is None else y, "sqeuclidean") / (2 * np.median(pdist(x if like is None else like)) ** 2)
    )


def biased(k, l):  # noqa: E741
    h = np.eye(len(k)) - 1 / len(k)
    return np.trace(k @ h @ l @ h) / (len(k) - 1) ** 2


def unbiased(k, l):  # noqa: E741
    n = len(k)
    k, l = (m - np.diag(np.diag(m)) for m in (k, l))  # noqa: E741
    return ((k * l).sum() + k.sum() * l.sum() / ((n - 1) * (n - 2)) - 2 * (k @ l).sum() / (n - 2)) / (n * (n - 3))


def test_scatter():
    found, (between, within, _, counts) = stats.scatter(IRIS, SPECIES, per_class=True), scatters(IRIS, SPECIES)
    np.testing.assert_allclose(
        [found.between, found.within, found.total], [between, within, between + within], atol=1e-5
    )
    np.testing.assert_allclose(found.covariances[2], np.cov(IRIS[100:].T, bias=True), atol=1e-6)
    np.testing.assert_array_equal(found.counts, counts)


@pytest.mark.parametrize("shift", [0, 1e3])
def test_iris_sepals_against_petals(shift):
    sepals, petals = IRIS[:, :2] + shift, IRIS[:, 2:] - shift
    assert stats.hsic(sepals, petals, **LINEAR) == pytest.approx(2.013885, rel=2e-5)
    assert stats.rv(sepals, petals) == pytest.approx(0.770294, rel=2e-5)
    assert stats.hsic(sepals, petals, **LINEAR, normalized=True) == pytest.approx(0.770294, rel=2e-5)


@given(st.integers(0, 1000), st.booleans())
def test_hsic_agrees_with_the_matrices(seed, without_diagonal):
    x = normal(40, 3, seed=seed)
    y = x[:, :1] ** 2 + normal(40, 1, seed=seed + 1)
    k, m, estimate = gaussian(x), gaussian(y), unbiased if without_diagonal else biased
    assert stats.hsic(x, y, unbiased=without_diagonal) == pytest.approx(estimate(k, m), abs=1e-7)
    aligned = stats.hsic(k, y, kernel_x=Precomputed(), unbiased=without_diagonal, normalized=True)
    assert aligned == pytest.approx(estimate(k, m) / np.sqrt(estimate(k, k) * estimate(m, m)), abs=1e-5)


def test_hsic_over_many_blocks_with_string_labels():
    x, labels = normal(2003, 10), np.where(normal(2003, 10)[:, 0] > 0, "up", "down")
    k = np.exp(-cdist(x, x, "sqeuclidean") / 8)
    assert stats.hsic(x, labels, kernel_x=RBF(2)) == pytest.approx(
        biased(k, 1.0 * (labels[:, None] == labels)), rel=1e-4
    )


@pytest.mark.parametrize("options", [{}, {"normalized": True}, {"unbiased": True}])
def test_binary_and_constant_columns(options):
    binary = np.float32(np.arange(100) < 20)
    assert 0 < stats.hsic(binary + 0.3 * normal(100), binary, **options) < np.inf
    assert stats.hsic(normal(100), np.full(100, 0.1), **options) == 0
    assert stats.rv(normal(100), np.full(100, 0.1)) == 0


@given(st.integers(0, 1000))
def test_rv_of_two_columns_is_the_squared_correlation(seed):
    x, y = normal(2, 30, seed=seed)
    assert stats.rv(x, y) == pytest.approx(np.corrcoef(x, y)[0, 1] ** 2, abs=1e-6)


def test_rv_of_wide_data():
    x, y = normal(10, 50), normal(10, 30, seed=1)
    k, m = x @ x.T, y @ y.T
    assert stats.rv(x * 1e6, y * 1e6) == pytest.approx(biased(k, m) / np.sqrt(biased(k, k) * biased(m, m)), rel=1e-5)


@given(st.integers(0, 1000))
def test_mmd(seed):
    x, y = normal(30, 2, seed=seed), normal(20, 2, seed=seed + 1) + 0.5
    xx, yy, xy = (gaussian(u, v, np.r_[x, y]) for u, v in ((x, x), (y, y), (x, y)))
    expected = (xx.sum() - 30) / (30 * 29) + (yy.sum() - 20) / (20 * 19) - 2 * xy.mean()
    assert stats.mmd_squared(x, y) == pytest.approx(expected, abs=1e-6)
    far = stats.mmd_squared(x + 1e3, y + 1e3, kernel=Linear(), unbiased=False)
    assert far == pytest.approx(((x.mean(0) - y.mean(0)) ** 2).sum(), abs=1e-4)


def test_gradients_in_the_weights_and_the_bandwidth(float64):
    x, y = normal(20, 2).astype(np.float64), normal(20, 2, seed=1).astype(np.float64)

    @jax.jit
    def total(t):
        weights, kernel = 1.5 + t * x[:, 0], RBF(1 + t)
        dependence = stats.hsic(x, y, kernel_x=kernel, kernel_y=kernel, weights=weights, unbiased=True)
        return dependence + stats.rv(x, y, weights=weights) + stats.mmd_squared(x, y, kernel=kernel, weights_y=weights)

    np.testing.assert_allclose(jax.grad(total)(0.1), central_difference(total, 0.1), rtol=1e-5)


@pytest.mark.parametrize("statistic", [stats.hsic, stats.mmd_squared, stats.rv])
def test_memory_is_linear_in_gradients_too(statistic):
    n = 100_000 if jax.default_backend() == "cpu" else 400_000  # an accelerator's blocks take half a gigabyte each
    x = jax.ShapeDtypeStruct((n, 10), np.float32)
    assert jax.jit(jax.grad(statistic)).lower(x, x).compile().memory_analysis().temp_size_in_bytes < n**2 / 10


def test_too_few_rows_are_named():
    with pytest.raises(ValueError, match="more than 3 rows"):
        stats.hsic(normal(3), normal(3), unbiased=True)
    with pytest.raises(ValueError, match="more than one row of `y`"):
        stats.mmd_squared(normal(3), normal(1))
    with pytest.raises(ValueError, match="`x` has 3 rows, but `y` has 4"):
        stats.hsic(normal(3), normal(4))
