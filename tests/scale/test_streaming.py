import sys

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

import dimred
from dimred import stats
from dimred._core import batches
from tests.oracles import normal

N = 250
Y = np.arange(N) // 90  # in order, so that the classes appear one after another
X = normal(N, 4) * np.float32([4, 3, 2, 1]) + np.float32(3 * np.eye(4)[Y] + 1e3)
WEIGHTS = np.arange(N) % 3 * (np.arange(N) >= 100)  # none in the first window


@pytest.fixture(autouse=True)
def _windows_of_100_rows(monkeypatch):
    monkeypatch.setattr(batches, "WINDOW", 400)


def split(*arrays, at=(7, 7, 130, 131)):
    parts = zip(*(np.split(array, at) for array in arrays), strict=True)
    return (part if len(arrays) > 1 else part[0] for part in parts)


def mapped(path, array, mode="r"):
    np.save(path / "rows.npy", array)
    return np.load(path / "rows.npy", mmap_mode=mode)


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-4 * np.abs(expected).max())


@given(st.lists(st.integers(0, N), max_size=8))
def test_any_cuts_give_numpys_moments(cuts):
    found = stats.moments(split(X, np.array(list("cab"))[Y], WEIGHTS, at=sorted(cuts)))
    assert found.classes == ("a", "b", "c")
    np.testing.assert_array_equal(found.counts, np.bincount(Y, WEIGHTS)[[1, 2, 0]])
    assert_close(found.covariance, np.cov(np.float64(X).T, fweights=WEIGHTS, bias=True))
    assert_close(found.mean - 1e3, np.average(np.float64(X), 0, WEIGHTS) - 1e3)


@pytest.mark.parametrize("name", ["lda", "dca", "rca", "roweis", "supervised_pca", "double_supervised"])
def test_the_discriminants_of_batches_and_of_a_file(name, tmp_path):
    fit = getattr(dimred, name)
    expected = fit(X, Y, 2).transform(X)
    assert_close(fit(split(X, Y), None, 2).transform(split(X)), expected)
    file = mapped(tmp_path, X)
    assert_close(fit(file, Y, 2).transform(file), expected)


def test_the_fits_that_need_each_class_covariance():
    assert_close(dimred.qda(split(X, Y)).predict_log_proba(split(X)), dimred.qda(X, Y).predict_log_proba(X))
    assert_close(dimred.robust_fisher(split(X, Y % 2)).components, dimred.robust_fisher(X, Y % 2).components)


@pytest.mark.parametrize("labels", [Y - 1, 2 * (Y % 2) - 1], ids=["unassigned", "two classes"])
def test_rca_reads_minus_one_as_it_does_in_memory(labels):
    assert_close(dimred.rca(split(X, labels)).components, dimred.rca(X, labels).components)


def refilled():
    buffer = np.empty((10, 4))
    for first in range(0, N, 10):
        buffer[:] = X[first : first + 10]
        yield buffer


@pytest.mark.parametrize(
    "source",
    [
        refilled,
        lambda: split(X, Y),
        lambda: (part.tolist() for part in split(X)),
        lambda: map(jnp.asarray, np.split(X, [100, 200])),
        lambda: map(scipy.sparse.coo_array, np.split(X, [30, 140])),
        lambda: [X[:50], jnp.asarray(X[50:150]), scipy.sparse.csr_matrix(X[150:])],
    ],
    ids=["one buffer", "labelled", "lists", "on the device", "sparse", "mixed"],
)
def test_pca_of_each_kind_of_source(source):
    expected, fit = dimred.pca(X, 2, scale=True), dimred.pca(source, 2, scale=True)
    assert_close(fit.components, expected.components)
    assert_close(fit.transform(source), expected.transform(X))


def test_a_list_of_batches():
    assert_close(dimred.lda(list(split(X, Y))).transform(list(split(X))), dimred.lda(X, Y).transform(X))


def test_frames_are_matched_by_name():
    frame = pd.DataFrame(X, columns=list("abcd"))
    fit = dimred.pca(iter([frame[:60], frame[60:][list("dcba")]]), 2)
    assert fit.feature_names == tuple("abcd")
    assert_close(fit.transform(iter([frame[list("badc")]])), dimred.pca(X, 2).transform(X))


def test_a_file_with_traced_weights_or_private_changes(tmp_path):
    file, folds = mapped(tmp_path, X, "c"), np.stack([WEIGHTS, 2 - WEIGHTS])
    file[:, 0] *= 2
    expected = np.array(file)
    batch = jax.vmap(lambda weights: dimred.pca(file, weights=weights).eigenvalues)(folds)
    assert_close(batch[1], dimred.pca(expected, weights=folds[1]).eigenvalues)
    np.testing.assert_array_equal(file, expected)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_pages_of_a_file_are_released(tmp_path):
    file = mapped(tmp_path, X)
    dimred.pca(file)
    with open("/proc/self/smaps") as maps:
        lines = maps.read().partition(str(tmp_path / "rows.npy"))[2].splitlines()
    assert next(line for line in lines if line.startswith("Rss")).split()[1] == "0"


def test_batches_of_new_sizes_compile_nothing(caplog):
    stats.moments(split(X))
    with jax.log_compiles():
        stats.moments(split(X, at=(1, 3, 50, 222)))
    assert "Compiling" not in caplog.text


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: dimred.pca(iter([])), "`x` is empty.*one pass only"),
        (lambda: dimred.pca(iter([X, X[:, :3]])), r"with 4 columns, but one has shape \(250, 3\)"),
        (lambda: dimred.pca(iter(X)), "Each batch of `x` must be two-dimensional"),
        (lambda: dimred.pca(iter([X, X * np.nan])), "`x` contains NaN"),
        (lambda: dimred.pca(iter([(X, None, 0 * Y)])), "all zero"),
        (lambda: dimred.pca(iter([(X, None, Y - 1)])), "negative"),
        (lambda: dimred.pca(split(X), weights=WEIGHTS), "brings its own"),
        (lambda: dimred.pca(split(X), method="gram"), "covariance"),
        (lambda: dimred.pca(iter(np.c_[1.7e9 + np.arange(50.0)][:, None])), "varies too little"),
        (lambda: dimred.lda(split(X)), "`y` is missing"),
        (lambda: dimred.lda(iter([(X, Y[1:])])), "`y` must have one entry a row"),
        (lambda: dimred.lda(iter([(X[:100], Y[:100]), (X, Y.astype(str))])), "mixes strings and numbers"),
        (lambda: dimred.lda(iter([(X[:10], Y[:10]), (X, Y.astype(str))])), "mixes strings and numbers"),
        (lambda: stats.moments(iter([(X, Y), X])), "every batch of `x` has labels"),
        (lambda: dimred.kernel_pca(split(X), 2), "all its rows are needed at once"),
    ],
)
def test_faults_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
