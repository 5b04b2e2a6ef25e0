import operator

import jax
import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st

import dimred
from dimred._core import as_csr, as_sparse_rows
from dimred.projection._sparse_axes import sparse_route
from tests.oracles import normal

N, WIDTH = 300, 90
RANDOM = np.random.default_rng(0)
COUNTS = RANDOM.poisson(np.exp(normal(N, 3) @ normal(3, WIDTH, seed=1) / 2 - 2.5)).astype(np.float32)
COUNTS[5], COUNTS[:, 7] = 0, 0
WEIGHTS = RANDOM.integers(0, 3, N)


class NeverDense(scipy.sparse.csr_array):
    def toarray(self, *arguments, **options):
        assert self.shape[0] * self.shape[1] < N * WIDTH / 10
        return super().toarray(*arguments, **options)


def assert_is_pca(fit, x, rows, weights=None, scale=False):
    """Compare with the eigenvectors of NumPy's float64 covariance."""
    centered = np.float64(x) - np.average(np.float64(x), 0, weights)
    deviations = np.sqrt(np.average(centered**2, 0, weights))
    centered /= np.where(scale & (deviations > 0), deviations, 1)
    values, vectors = np.linalg.eigh(np.cov(centered.T, fweights=weights, bias=True))
    np.testing.assert_allclose(fit.eigenvalues, values[:-4:-1], rtol=1e-4)
    assert float(fit.total_variance) == pytest.approx(values.sum(), rel=1e-4)
    codes, expected = np.asarray(fit.transform(rows)), centered @ vectors[:, :-4:-1]
    np.testing.assert_allclose(
        codes * np.sign((codes * expected).sum(0)) / codes.std(0), expected / codes.std(0), atol=3e-3
    )
    assert fit.ok


@settings(max_examples=8)
@given(st.integers(0, 100), st.sampled_from([(1, 5), (40, 300), (3000, 9)]), st.sampled_from([0, 0.02, 0.9]))
def test_the_product_is_scipys(seed, shape, density):
    matrix = scipy.sparse.random_array(shape, density=density, format="csr", rng=seed)
    vectors = normal(shape[1], 3)
    product = jax.jit(operator.matmul)(as_sparse_rows("x", as_csr("x", matrix), np.float32), vectors)
    np.testing.assert_allclose(product, matrix @ vectors, atol=1e-4)


@pytest.mark.parametrize(("weights", "scale"), [(None, False), (WEIGHTS, True)])
def test_both_routes_agree_with_numpy(weights, scale):
    for method, x in (("iterative", NeverDense(COUNTS)), ("covariance", scipy.sparse.csr_array(COUNTS))):
        fit = dimred.pca(x, 3, weights=weights, scale=scale, method=method)
        assert_is_pca(fit, COUNTS, NeverDense(COUNTS), weights, scale)


@pytest.mark.parametrize(
    "column",
    [1e4 + 5 * normal(N), np.full(N, 0.1), 1e4 * (np.arange(N) % 7 == 0)],
    ids=["far from zero", "constant", "in large units"],
)
def test_one_awkward_column(column):
    x = np.float32(np.c_[COUNTS[:, 1:], column])
    assert_is_pca(dimred.pca(NeverDense(x), 3, method="iterative"), x, NeverDense(x))


@pytest.mark.parametrize("form", ["csc_matrix", "coo_array", "lil_array", "dok_matrix"])
def test_other_formats_and_types(form):
    x = getattr(scipy.sparse, form)(COUNTS.astype(np.uint8))
    assert_is_pca(dimred.pca(x, 3, method="iterative"), COUNTS, x)


def test_repeated_entries_are_added_without_changing_the_matrix():
    half = scipy.sparse.csr_array(COUNTS / 2)
    x = scipy.sparse.csr_array((half.data.repeat(2), half.indices.repeat(2), 2 * half.indptr), half.shape)
    assert_is_pca(dimred.pca(x, 3, method="iterative"), COUNTS, x)
    assert x.nnz == 2 * half.nnz


def test_the_gradient_in_the_weights_is_that_of_dense_rows():
    def total(weights, x, method):
        fit = dimred.pca(x, 2, weights=weights, scale=True, method=method)
        return fit.eigenvalues.sum() + (fit.transform(x) ** 4).mean()

    expected = jax.grad(total)(WEIGHTS + 1.0, COUNTS, "covariance")
    actual = jax.grad(total)(WEIGHTS + 1.0, NeverDense(COUNTS), "iterative")
    np.testing.assert_allclose(actual, expected, atol=1e-3 * np.abs(expected).max())


@pytest.mark.parametrize("method", ["iterative", "covariance"])
def test_components_beyond_the_rank_get_the_code_zero(method):
    x = scipy.sparse.random_array((3, 2400), density=0.1, format="csr", rng=0)[np.arange(N) % 3]
    codes = dimred.pca(x, 3, whiten=True, method=method).transform(x)
    np.testing.assert_allclose(codes.std(0), [1, 1, 0], atol=1e-3)


def test_rows_enough_for_several_panels():
    x = np.tile(COUNTS, (111, 1))
    assert_is_pca(dimred.pca(NeverDense(x), 3, method="iterative", scale=True), x, NeverDense(x), scale=True)


def test_the_route_follows_the_cost():
    assert sparse_route(scipy.sparse.csr_array(COUNTS), 3) == "covariance"
    assert sparse_route(scipy.sparse.eye_array(20_000, format="csr"), 50) == "iterative"


def test_a_wide_covariance_is_solved_by_iteration():
    x = scipy.sparse.hstack([scipy.sparse.csr_array(COUNTS), scipy.sparse.csr_array((N, 2200))], format="csr")
    fit = dimred.pca(iter([x[:100], x[100:]]), 3)
    assert fit.n_steps > 0
    assert_is_pca(
        fit.replace(components=fit.components[:, :WIDTH], mean=fit.mean[:WIDTH], scale=fit.scale[:WIDTH]),
        COUNTS,
        COUNTS,
    )


def test_faults_are_named():
    x = scipy.sparse.csr_array(COUNTS)
    fit, bad = dimred.pca(x, 3, method="iterative"), x.copy()
    bad.data[100] = np.nan
    for call in (lambda: dimred.pca(bad, 3, method="iterative"), lambda: fit.transform(bad)):
        with pytest.raises(ValueError, match="`x` contains NaN"):
            call()
    with pytest.raises(ValueError, match="`x` has 89 columns, but 90"):
        fit.transform(x[:, 1:])
    with pytest.raises(ValueError, match="`x` is empty"):
        dimred.pca(x[:0])
    with pytest.raises(ValueError, match="`x` must hold real numbers"):
        dimred.pca(1j * x)
    with pytest.raises(ValueError, match="Reduce it with `pca` first"):
        dimred.pairwise.knn(x, 3)
    with pytest.warns(dimred.DimredWarning, match="no variance"):
        assert np.isfinite(dimred.pca(0 * x, 3, method="iterative").components).all()
