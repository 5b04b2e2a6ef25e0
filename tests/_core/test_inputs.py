import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import dimred
from tests.oracles import normal

X = normal(20, 3)


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (X + 1j, "real numbers"),
        ([[1, 2], [3]], "rectangular"),
        (pd.DataFrame({"a": [1.0, 2.0], "kind": ["cat", "dog"]}), "cat"),
        (pd.DataFrame({"a": pd.array([1, None], "Int64"), "b": [1.0, 2.0]}), "missing|NaN"),
        (np.ma.masked_greater(X, 1), "NaN"),
        (X * np.float32(1e30), "too large"),
        (X.astype(np.float64) * 1e300, "infinity"),
    ],
)
def test_unusable_rows_are_explained(bad, cause):
    with pytest.raises(ValueError, match=f"`x`.*({cause})"):
        dimred.pca(bad)


def test_sparse_rows_are_refused_where_they_would_be_made_dense():
    with pytest.raises(ValueError, match=r"`x`.*sparse"):
        dimred.pairwise.knn(scipy.sparse.csr_array(X), 2)


@pytest.mark.parametrize("dtype", [np.float64, np.int64, np.int32])
def test_digits_lost_in_conversion_are_refused(dtype):
    frame = pd.DataFrame({"small": np.arange(100) % 7, "time": 1.7e9 + np.arange(100)}).astype(dtype)
    with pytest.raises(ValueError, match=r"Column 'time' of `x`.*Subtract its mean.*float64"):
        dimred.pca(frame)
    with jax.enable_x64(True):
        np.testing.assert_allclose(dimred.pca(frame[["time"]]).eigenvalues, [np.arange(100).var()])


def test_harmless_rounding_is_accepted():
    x = np.c_[X.astype(np.float64) + 1e4, np.full(20, 1.7e9 + 1), 0.1 * (1 + 1e-16 * np.arange(20))]
    fit = dimred.pca(x, 3)
    np.testing.assert_allclose(fit.eigenvalues, dimred.pca(X).eigenvalues, rtol=1e-3)
    assert fit.transform(x[[0, 0]] + [[0], [1e-5]]).shape == (2, 3)


@pytest.mark.parametrize(
    ("weights", "cause"),
    [(-np.ones(20), "negative"), (np.zeros(20), "all zero"), (np.full(20, np.nan), "NaN"), (np.ones(3), "one entry")],
)
def test_bad_weights_are_named(weights, cause):
    with pytest.raises(ValueError, match=f"`weights`.*{cause}"):
        dimred.pca(X, weights=weights)


def test_a_trace_reports_in_the_status_even_for_an_array_that_it_closes_over():
    weights = -jnp.ones(20)
    fit = jax.jit(lambda: dimred.pca(X, weights=weights))()
    assert int(fit.status) & dimred.Status.INVALID_WEIGHTS
    assert not fit.ok
    assert jnp.isnan(fit.components).all()
    with pytest.raises(ValueError, match="`fit` was computed from invalid input"):
        fit.transform(X)


def test_errors_are_raised_under_an_eager_gradient():
    rows = normal(20, 3)
    with pytest.raises(ValueError, match="`perplexity` is 9"):
        jax.grad(lambda p: dimred.graph.perplexity_bandwidths(rows, p, n_neighbors=5).sum())(9.0)


def test_a_warning_points_at_the_caller():
    with pytest.warns(dimred.DimredWarning, match="no variance") as caught:
        fit = dimred.pca(np.ones((20, 3)))
    assert caught[0].filename == __file__
    assert not fit.ok


def test_results_are_frozen_readable_pytrees():
    fit = dimred.pca(X, 2)
    assert repr(fit).startswith("PCA(status=OK, components=float32[2,3], ")
    with pytest.raises(dataclasses.FrozenInstanceError):
        fit.mean = 0
    batch = jax.vmap(lambda x: dimred.pca(x, 2))(jnp.stack([X, 2 * X]))
    with pytest.raises(ValueError, match=r"batch of shape \(2,\).*vmap"):
        batch.transform(X)
    np.testing.assert_allclose(jax.vmap(lambda one: one.transform(X))(batch)[0], fit.transform(X), atol=1e-5)
