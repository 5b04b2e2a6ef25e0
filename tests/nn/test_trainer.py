import dataclasses

import flax.linen as linen
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import dimred
from dimred import nn
from dimred.nn._batches import shuffled_batches
from tests.nn.common import EIGENVALUES, KEY, ROWS, assert_trees_close, error, member
from tests.oracles import normal


def linear(x=ROWS, key=KEY, **options):
    return dimred.autoencoder(key, x, 2, **{"hidden": (), "epochs": 6, **options})


@given(st.integers(7, 70), st.integers(0, 1000))
def test_an_epoch_uses_every_row_and_no_batch_repeats_one(n, seed):
    batches = np.asarray(shuffled_batches(jax.random.key(seed), n, 7, 10))[: -(-n // 7)]
    assert set(batches.ravel()) == set(range(n))
    assert all(len(set(batch)) == 7 for batch in batches)


def test_the_shuffle_is_uniform():
    orders = np.asarray(jax.vmap(lambda key: shuffled_batches(key, 5, 5, 1)[0])(jax.random.split(KEY, 24_000)))
    counts = np.unique(orders, axis=0, return_counts=True)[1]
    assert len(counts) == 120
    assert stats.chisquare(counts).pvalue > 1e-3


def test_a_term_sees_every_row_under_its_own_index():
    class Marker(nn.Penalty):
        def init(self, key, context):
            return jnp.zeros(len(ROWS))

        def __call__(self, context):
            return (context.own[context.indices] * context.x[:, 0]).sum()

    fit = linear(penalties={"marker": (1.0, Marker())}, optimizer=optax.sgd(1e-3), epochs=1, standardize=False)
    visits = np.asarray(fit.params["penalties"]["marker"]) / (-1e-3 * ROWS[:, 0])
    np.testing.assert_allclose(np.sort(visits), [1] * 144 + [2] * 56, rtol=1e-4)


def test_resuming_equals_one_training():
    whole, resumed = linear(), linear(epochs=2).resume(ROWS, 4)
    assert (int(resumed.n_epochs), int(resumed.n_steps)) == (6, 12)
    assert_trees_close((resumed.params, resumed.history), (whole.params, whole.history))


def test_early_stopping_keeps_the_best_epoch():
    held_out = normal(150, 5, seed=3) * np.float32([0.1, 0.1, 3, 3, 3])

    def fit(rate):
        return linear(validation=held_out, epochs=300, patience=4, learning_rate=rate)

    eager = fit(0.01)
    curve, last = np.asarray(eager.history["validation"]), int(eager.n_epochs)
    assert np.isnan(curve[last:]).all()
    assert np.nanargmin(curve) == last - 5 < 290
    assert error(eager, held_out) == pytest.approx(np.nanmin(curve) * float(eager.model.scale) ** 2, rel=1e-5)
    batched = jax.vmap(fit)(jnp.array([0.01, 0.001]))
    assert batched.n_epochs[0] == last != batched.n_epochs[1]
    assert_trees_close((member(batched, 0).params, member(batched, 0).history), (eager.params, eager.history), 1e-4)
    with pytest.raises(ValueError, match="vmap"):
        batched.transform(ROWS)


def test_a_non_finite_loss_stops_the_training_and_keeps_the_last_good_parameters():
    def trap(context):
        return jnp.where(context.epoch > 3, jnp.nan, 0) * context.codes.sum()

    with pytest.warns(dimred.DimredWarning, match="non-finite in epoch 4"):
        fit = linear(penalties={"trap": (1.0, trap)})
    assert not fit.ok
    assert np.isfinite(fit.history["loss"]).tolist() == [True] * 3 + [False] * 3
    assert_trees_close(fit.params, linear(epochs=3).params)


def test_an_update_that_overflows_is_not_kept():
    with pytest.warns(dimred.DimredWarning, match="non-finite"):
        fit = linear(learning_rate=1e30)
    assert np.isfinite(error(fit, ROWS))


def test_an_optimiser_with_a_line_search():
    fit = linear(optimizer=optax.lbfgs(), epochs=60, batch_size=200)
    assert error(fit, ROWS) == pytest.approx(EIGENVALUES[2:].sum(), rel=1e-4)


class Own(linen.Module):
    @linen.compact
    def __call__(self, x, train):
        x = linen.BatchNorm(use_running_average=not train, momentum=0.9)(linen.Dense(8)(x) + 7)
        return linen.Dense(2)(linen.Dropout(0.1, deterministic=not train)(x))


def test_own_modules_with_dropout_batch_statistics_and_a_sigmoid(full_precision):
    x = 0.5 + ROWS / 20
    decoder = linen.Sequential([linen.Dense(5), linen.sigmoid])
    fit = dimred.autoencoder(KEY, x, 2, encoder=Own(), decoder=decoder, epochs=300, learning_rate=0.01)
    assert error(fit, x) < 1.2 * EIGENVALUES[2:].sum() / 400
    assert np.abs(fit.statistics["encoder"]["batch_stats"]["BatchNorm_0"]["mean"]).min() > 3
    assert fit.history["loss"][-20:].mean() > 1.05 * error(fit, x) / fit.model.scale**2  # dropout was on
    np.testing.assert_allclose(fit.transform(x[:1]), fit.transform(x)[:1], rtol=1e-5)


def test_an_own_linear_decoder_works_in_any_units():
    fit = linear(1000 * ROWS + 1e4, decoder=linen.Dense(5), epochs=300, learning_rate=0.02)
    assert error(fit, 1000 * ROWS + 1e4) < 1.02e6 * EIGENVALUES[2:].sum()


def test_new_values_and_a_second_call_do_not_compile(caplog):
    def fit(value):
        penalties = {"steep": (value, nn.Lipschitz(value))}
        return linear(value * ROWS, jax.random.key(1), noise=value, learning_rate=value / 100, penalties=penalties)

    fit(0.5).transform(ROWS)
    with jax.log_compiles():
        fit(0.25).transform(ROWS)
    assert "Compiling" not in caplog.text


def test_frames_are_matched_by_name():
    frame = pd.DataFrame(ROWS, columns=list("abcde"))
    fit = linear(frame, epochs=0)
    np.testing.assert_array_equal(fit.transform(frame[list("edcba")]), fit.transform(ROWS))


def test_a_default_fit_holds_no_code():
    def check(value):
        if dataclasses.is_dataclass(value):
            assert type(value).__module__.startswith("dimred.")
            value = [getattr(value, field.name) for field in dataclasses.fields(value) if field.name != "parent"]
        if isinstance(value, dict):
            value = list(value.items())
        if type(value) in (tuple, list):
            return sum(map(check, value))
        assert isinstance(value, jax.ShapeDtypeStruct | str | int | float | None)
        assert not jnp.issubdtype(getattr(value, "dtype", int), jax.dtypes.prng_key)
        return 1

    terms = [nn.Adversarial(), nn.MMD(), nn.Supervised(), nn.OnCodes(dimred.losses.fisher), nn.WeightDecay()]
    options = {"y": ["a", "b"] * 100, "noise": 0.1, "penalties": {f"t{i}": (1.0, term) for i, term in enumerate(terms)}}
    assert check(jax.eval_shape(lambda: dimred.vae(KEY, ROWS, 2, epochs=0, **options))) > 100


class AlwaysDropping(linen.Module):
    @linen.compact
    def __call__(self, x):
        return linen.Dropout(0.5, deterministic=False)(x[:, :2])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hidden": None, "encoder": nn.Linear(3)}, "`n_components` is 2"),
        ({"hidden": None, "encoder": nn.ConvEncoder(2)}, "needs images"),
        ({"hidden": None, "encoder": AlwaysDropping()}, "argument `train`"),
        ({"hidden": None, "encoder": nn.Whitened(2), "pretrain_epochs": 1}, "mirror each other"),
        ({"encoder": nn.Linear(2)}, "`hidden` sets"),
        ({"decoder": nn.Linear(4)}, "`decoder` gives samples of shape"),
        ({"decoder": nn.Linear}, "instance of a Flax"),
        ({"penalties": {"a": nn.MMD()}}, "must be a pair"),
        ({"penalties": {"a": (1, nn.MMD)}}, "holds a class"),
        ({"penalties": {"loss": (1, nn.MMD())}}, "none of"),
        ({"penalties": {"a": (1, nn.Supervised())}}, "needs `y`"),
        ({"penalties": {"a": (1, lambda context: context.codes)}}, "must give one number"),
        ({"penalties": {"a": (-1, nn.L1Sparsity())}}, "at least 0, but is -1"),
        ({"optimizer": optax.sgd(1), "learning_rate": 1}, "belongs to the default"),
        ({"learning_rate": 0}, "must be positive"),
        ({"validation": 0.1}, "held-out rows themselves"),
        ({"validation": ROWS[:, :3]}, "`validation` has 3 columns"),
        ({"validation": ROWS * np.nan}, "`validation` contains NaN"),
        ({"delta": 1}, "belongs to"),
        ({"y": np.arange(200.0)}, "may be classes or a real target"),
    ],
)
def test_wrong_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        linear(**options)
