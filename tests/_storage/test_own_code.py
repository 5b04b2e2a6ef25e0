"""Results that hold the user's own code."""

import collections
import functools
from typing import Any

import flax.linen as linen
import jax
import jax.numpy as jnp
import optax
import pytest

import dimred
from dimred import nn
from tests._storage.common import again, assert_same
from tests._storage.specimens import NEW, X, product, spread

KEY = jax.random.key(0)
Gain = collections.namedtuple("Gain", "value")


class Scaled(linen.Module):
    factor: float
    dtype: Any = jnp.float32
    initializer: Any = linen.initializers.normal()

    @linen.compact
    def __call__(self, x):
        return self.factor * linen.Dense(2, dtype=self.dtype, kernel_init=self.initializer)(x)


class Pull(nn.Penalty):
    target: Any

    def init(self, key, context):
        return Gain(jnp.ones(()))

    def __call__(self, context):
        return (context.own.value * context.codes.mean() - self.target) ** 2


def scaled_product(scale, u, v):
    return scale * (u * v).sum()


def test_a_function_comes_from_the_template_and_its_arguments_from_the_file(tmp_path):
    fit, like = (dimred.kernel_pca(X, 2, kernel=jax.tree_util.Partial(scaled_product, s)) for s in (3.0, 1.0))
    assert_same(again(fit, tmp_path, like=like).transform(NEW), fit.transform(NEW))
    with pytest.raises(ValueError, match=r"result\.kernel\.function.*your own `scaled_product`.*like="):
        again(fit, tmp_path)
    with pytest.raises(ValueError, match="your own `scaled_product`, but `like` has"):
        again(fit, tmp_path, like=dimred.kernel_pca(X, 2, kernel=functools.partial(product, power=1)))


def test_a_module_and_a_penalty_class_take_their_fields_from_the_file(tmp_path):
    def train(number, epochs):
        penalties = {"pull": (1.0, Pull(number))}
        return dimred.autoencoder(
            KEY, X, 2, encoder=Scaled(number), decoder=nn.Linear(4), penalties=penalties, epochs=epochs
        )

    fit = train(3.0, 2)
    loaded = again(fit, tmp_path, like=jax.eval_shape(lambda: train(1.0, 0)))
    assert_same(loaded, fit)
    assert_same(loaded.resume(X, 1).transform(NEW), fit.resume(X, 1).transform(NEW))
    with pytest.raises(ValueError, match="your own"):
        again(fit, tmp_path)


def test_code_that_only_training_needs_may_be_left_out(tmp_path):
    options = {"optimizer": optax.adam(0.1, mu_dtype=jnp.bfloat16), "penalties": {"spread": (1.0, spread)}}
    fit = dimred.autoencoder(KEY, X, 2, hidden=(), epochs=2, **options)
    bare = again(fit, tmp_path)
    assert_same(bare.reconstruct(NEW), fit.reconstruct(NEW))
    with pytest.raises(ValueError, match=r"loaded without your `(spread|optimizer)`.*like="):
        bare.resume(X, 1)
    assert_same(again(bare, tmp_path, like=fit).resume(X, 1).params, fit.resume(X, 1).params)


def test_a_class_whose_fields_have_changed_is_refused(tmp_path):
    changed = type("Pull", (nn.Penalty,), {"__annotations__": {"goal": Any}})
    with pytest.raises(ValueError, match=r"`Pull` has the fields \['target'\]"):
        again(nn.MMD(kernel=Pull(1.0)), tmp_path, like=nn.MMD(kernel=changed(1.0)))
