"""Units, order, weights and the form of the input change a result only as the mathematics says."""

import warnings

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import dimred
from tests.suite.case import LABELS, ROWS, N
from tests.suite.registry import assert_close, cases


@cases(lambda case: case.power is not None)
def test_units(case):
    expected = np.asarray(case.call(ROWS))
    for factor in (1e-6, 1e6):
        assert_close(case, case.call(ROWS * np.float32(factor)) / factor**case.power, expected)
    shifted = ROWS + np.float32(1000)
    assert_close(case, case.call(shifted), case.call(shifted - np.float32(1000)))


@cases(lambda case: case.order is not None)
def test_order_of_rows(case):
    order = np.random.default_rng(0).permutation(N)
    expected = np.asarray(case.call(ROWS))
    for axis in case.order:
        expected = expected.take(order, axis)
    assert_close(case, case.call(ROWS[order]), expected)


@cases(lambda case: case.weighted is not None)
def test_weights_are_frequencies(case):
    counts = np.random.default_rng(0).integers(0, 4, N)
    rows = np.where(counts[:, None] == 0, np.float32(1e4), ROWS)
    assert_close(
        case, case.weighted(rows, LABELS, counts), case.weighted(rows.repeat(counts, 0), LABELS.repeat(counts), None)
    )


@cases(lambda case: case.raw)
def test_input_as_users_hold_it(case):
    whole = np.round(ROWS * 10 + 100).astype(np.uint8)
    expected = case.call(jnp.asarray(whole, jnp.float32))
    forms = [
        whole,
        whole.tolist(),
        np.asfortranarray(whole, np.float64),
        whole.astype(">f4"),
        whole.astype(np.float16),
        jnp.asarray(whole, jnp.bfloat16),
        pd.DataFrame(whole, columns=list("abcd")).convert_dtypes(),
    ]
    for form in forms:
        output = case.call(form)
        assert output.dtype == jnp.float32
        assert_close(case, output, expected, 1e-6)


@cases()
def test_the_float_type_follows_the_input(case, float64):
    for dtype in (jnp.float32, jnp.float64):
        assert jax.eval_shape(case.call, jax.ShapeDtypeStruct(ROWS.shape, dtype)).dtype == dtype


@cases()
def test_nan_is_never_silent(case):
    bad = jnp.asarray(ROWS).at[5, 2].set(jnp.nan)
    with pytest.raises(ValueError, match=f"`{case.argument}` contains NaN"):
        case.call(bad)
    assert jnp.isnan(jax.jit(case.call)(bad)).all()
    if case.derivative == "smooth":
        assert jnp.isnan(jax.jit(jax.grad(lambda x: case.call(x).sum()))(bad)).any()


@cases(lambda case: case.raw)
def test_wrong_shapes_are_named(case):
    shapes = [(ROWS[:0], "is empty"), (ROWS[None], "must be two-dimensional"), (ROWS[:, 0], "must be two-dimensional")]
    takes_a_column = case.name in ("stats.hsic", "stats.rv", "stats.mmd_squared")
    for bad, cause in shapes[:2] if takes_a_column else shapes:
        with pytest.raises(ValueError, match=f"`{case.argument}` {cause}"):
            case.call(bad)


@cases(lambda case: case.raw)
def test_no_variance_gives_finite_results(case):
    if case.name == "losses.spectral":  # 0/0, and any finite value would reward a collapse
        with pytest.raises(ValueError, match="constant or linearly dependent"):
            case.call(np.ones_like(ROWS))
        return
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", dimred.DimredWarning)
        assert jnp.isfinite(case.call(np.ones_like(ROWS))).all()
