"""What is loaded is what was saved."""

import copy
import enum
import os
import pickle
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import dimred
from dimred import load, save
from tests._storage import specimens
from tests._storage.common import again, assert_same
from tests._storage.specimens import CODES, NEW, X

ELSEWHERE = """
import sys, numpy
from dimred import load
from tests._storage import specimens
with specimens.quickly():
    numpy.savez(sys.argv[2], **specimens.outputs(load(sys.argv[1], like=specimens.template())["results"]))
"""


def python(*arguments):
    root = Path(__file__).parents[2]
    subprocess.run([sys.executable, "-c", *arguments], check=True, env=os.environ | {"PYTHONPATH": str(root)})


def test_every_result_and_value(tmp_path):
    saved = {"values": specimens.values(), "results": specimens.results()}
    assert_same(again(saved, tmp_path, like=specimens.template()), saved)


def test_another_process_gives_identical_results(tmp_path):
    save(tmp_path / "fits.dimred", {"results": specimens.results()})
    python(ELSEWHERE, tmp_path / "fits.dimred", tmp_path / "outputs.npz")
    with np.load(tmp_path / "outputs.npz") as theirs:
        assert_same(dict(theirs), specimens.outputs(specimens.results()))


@pytest.mark.parametrize("duplicate", [lambda value: pickle.loads(pickle.dumps(value)), copy.deepcopy])
def test_every_result_can_be_pickled_and_copied(duplicate):
    results = specimens.results()
    copies = duplicate(results)
    assert_same(jax.tree.leaves(copies), jax.tree.leaves(results))
    assert_same(specimens.outputs(copies), specimens.outputs(results))


def test_a_loaded_fit_reuses_the_programs_of_the_saved_one(tmp_path):
    traces = []
    count = jax.jit(lambda fits: traces.append(1))
    fits = {name: fit for name, fit in specimens.results().items() if name not in ("own_kernel", "autoencoder")}
    count(fits)
    count(again(fits, tmp_path))
    assert len(traces) == 1


def test_a_plain_fit_loads_without_flax_or_pandas(tmp_path):
    save(tmp_path / "fit.dimred", specimens.results()["tsne"])
    code = "import sys; from dimred import load; load(sys.argv[1]); "
    python(code + "assert not {'flax', 'optax', 'pandas', 'sklearn'} & set(sys.modules)", tmp_path / "fit.dimred")


@pytest.mark.parametrize(
    "columns",
    [
        pd.MultiIndex.from_product([["x", "y"], pd.date_range("2024-01-01", periods=2)]),
        pd.date_range("2024-10-26", periods=4, tz="America/New_York"),
        pd.period_range("2024-01", periods=4, freq="M"),
        pd.interval_range(0, 4),
        pd.Index([0.1, 2, "three", (4, None)], dtype=object),
    ],
    ids=["tuples", "timestamps", "periods", "intervals", "mixed"],
)
def test_columns_are_still_matched_by_name(columns, tmp_path):
    fit = dimred.pca(pd.DataFrame(X, columns=columns), 2)
    shuffled = pd.DataFrame(NEW, columns=columns).iloc[:, ::-1]
    assert_same(again(fit, tmp_path).transform(shuffled), fit.transform(NEW))


def test_numpy_scalars_as_columns(tmp_path):
    columns = pd.Index([np.float32(0.1), np.int8(2), np.str_("three"), np.uint64(4)], dtype=object)
    fit = dimred.dca(pd.DataFrame(X, columns=columns), CODES)
    assert_same(again(fit, tmp_path).feature_names, fit.feature_names)
    assert_same(again(fit, tmp_path).transform(pd.DataFrame(NEW, columns=columns).iloc[:, ::-1]), fit.transform(NEW))


def test_a_batch_of_neural_fits(tmp_path):
    keys = jax.random.split(jax.random.key(0), 2)
    fits = jax.vmap(lambda key: dimred.autoencoder(key, X, 2, hidden=(), epochs=1))(keys)
    reconstruct = jax.vmap(lambda one: one.reconstruct(NEW))
    assert_same(again(fits, tmp_path), fits)
    assert_same(reconstruct(again(fits, tmp_path)), reconstruct(fits))


class Size(enum.StrEnum):
    LARGE = "large"
    SMALL = "small"


@pytest.mark.parametrize(
    "classes",
    [(False, True), (-1, 2.0), (np.int8(1), 2**40), (b"a", b"b"), (np.str_("a"), "b"), (Size.LARGE, Size.SMALL)],
    ids=str,
)
def test_labels_come_back_as_they_were_given(classes, tmp_path):
    fit = dimred.lda(X, [classes[code] for code in CODES])
    assert again(fit, tmp_path).classes == classes
    np.testing.assert_array_equal(again(fit, tmp_path).predict(X), fit.predict(X))


def test_keys_draw_the_same_numbers(tmp_path):
    keys = jax.random.split(jax.random.key(7), 3)
    assert_same(jax.vmap(jax.random.bits)(again(keys, tmp_path)), jax.vmap(jax.random.bits)(keys))


def test_an_array_that_is_shared_is_stored_once(tmp_path):
    rows = jnp.ones((1000, 25))
    save(tmp_path / "fit.dimred", [dimred.kernels.Linear(rows)] * 5)
    assert (tmp_path / "fit.dimred").stat().st_size < 1.1 * rows.nbytes


LEAVES = st.one_of(
    st.none(),
    st.integers(),
    st.floats(),
    st.text(st.characters()),
    st.binary(),
    st.dates(),
    st.datetimes(),
    st.timedeltas(),
    arrays.arrays(arrays.scalar_dtypes().map(lambda dtype: dtype.newbyteorder("=")), arrays.array_shapes(min_dims=0)),
)


@given(
    st.recursive(LEAVES, lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(st.text(), inner))
)
def test_any_tree_of_values(tmp_path_factory, tree):
    assert_same(again(tree, tmp_path_factory.getbasetemp()), tree)


def saved_in_float64(tmp_path, make):
    with jax.enable_x64(True):
        result = make()
        assert_same(again(result, tmp_path), result)
        return tmp_path / "fit.dimred", np.asarray(result.transform(NEW)) if hasattr(result, "transform") else None


@pytest.mark.parametrize(
    "make",
    [
        lambda x: dimred.pca(x, 2),
        lambda x: dimred.lda(x, CODES),
        lambda x: dimred.autoencoder(jax.random.key(0), x, 2, hidden=(), epochs=0),
    ],
    ids=["pca", "lda", "autoencoder"],
)
def test_float64_without_float64(make, tmp_path):
    path, expected = saved_in_float64(tmp_path, lambda: make(X.astype(np.float64)))
    with pytest.warns(dimred.DimredWarning, match="rounded to float32.*JAX_ENABLE_X64"):
        codes = load(path).transform(NEW)
    assert codes.dtype == np.float32
    np.testing.assert_allclose(codes, expected, atol=1e-5)

    path, _ = saved_in_float64(tmp_path, lambda: make(X.astype(np.float64) + np.array([[1.7e9, 0, 0, 0]])))
    with pytest.raises(ValueError, match=r"varies too little.*JAX_ENABLE_X64"):
        load(path)


def test_rounding_is_judged_for_every_kind_of_fit(tmp_path):
    def doubled(leaf):
        return jnp.asarray(leaf, np.float64) if getattr(leaf, "dtype", None) == np.float32 else leaf

    results = {name: fit for name, fit in specimens.results().items() if name != "own_kernel"}
    with jax.enable_x64(True):
        results = jax.tree.map(doubled, results)
        save(tmp_path / "near.dimred", results)
        far = {
            "qda": "means",
            "nca": "mean",
            "kdr": "mean",
            "batch": "mean",
            "kmeans": "centers",
            "kernel_lda": "reference",
        }
        for name, field in far.items():
            save(tmp_path / name, results[name].replace(**{field: getattr(results[name], field) + 1e9}))
    with pytest.warns(dimred.DimredWarning, match="rounded"):
        assert_same(load(tmp_path / "near.dimred")["tsne"].embedding, specimens.results()["tsne"].embedding)
    for name in far:
        with pytest.raises(ValueError, match="varies too little"):
            load(tmp_path / name)


@pytest.mark.parametrize("value", [1e300, 2**40])
def test_values_that_32_bits_cannot_hold_are_refused(value, tmp_path):
    path, _ = saved_in_float64(tmp_path, lambda: {"large": jnp.array([value])})
    with pytest.raises(ValueError, match=r"result\['large'\]` has values beyond.*JAX_ENABLE_X64"):
        load(path)


def test_float32_stays_so_with_float64_enabled(tmp_path):
    fit = specimens.results()["pca"]
    with jax.enable_x64(True):
        assert again(fit, tmp_path).transform(NEW).dtype == np.float32
