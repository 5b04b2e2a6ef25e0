"""Small operations that keep results and derivatives right in float32 on every platform."""

import functools
import operator
from collections.abc import Iterable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike

UNCHECKED: dict[str, Any] = {"mode": "promise_in_bounds", "wrap_negative_indices": False}


def matmul(a: Array, b: Array) -> Array:
    """`a @ b` in full precision: the default is TF32 on a GPU and bfloat16 on a TPU."""
    return jnp.matmul(a, b, precision=lax.Precision.HIGHEST)


def add_up(terms: Iterable[Array]) -> Array:
    """The sum of a few whole arrays. On a CPU this vectorises, where a reduction over a short axis does not."""
    return functools.reduce(operator.add, terms)


def eps(x: Array) -> float:
    """The machine epsilon of the type of `x`."""
    return float(jnp.finfo(x.dtype).eps)


def safe_divide(a: ArrayLike, b: Array) -> Array:
    """`a / b`, with value and derivative 0 where `b` is 0."""
    return jnp.where(b == 0, 0, a / jnp.where(b == 0, 1, b))


def safe_sqrt(x: Array) -> Array:
    """The square root, with value and derivative 0 where `x` is not positive."""
    return jnp.where(x <= 0, 0, jnp.sqrt(jnp.where(x <= 0, 1, x)))


def fixed_at_zero(weights: Array, where: Array | None = None) -> Array:
    """The same weights, with derivative 0 where they are 0: for a formula that has no derivative there."""
    return jnp.where(weights == 0 if where is None else where, lax.stop_gradient(weights), weights)


def take(x: Array, indices: Array) -> Array:
    """`x[indices]` for indices known to be in range; the bounds checks of the plain form stop vectorisation."""
    return x.at[indices].get(**UNCHECKED)


def is_concrete(tree: Any) -> bool:
    """Whether Python can branch on the values in `tree`."""
    return not any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(tree))


@jax.custom_batching.custom_vmap
def batch_max(index: Array) -> Array:
    """The integer `index`, or under `vmap` its largest value in the batch.

    `lax.switch` on a batched index runs every branch. On this one it runs a single branch, which is right wherever
    a later branch can stand in for an earlier one.
    """
    return index


@batch_max.def_vmap
def _batch_max_of_batch(size: int, batched: Any, index: Array) -> tuple[Array, bool]:
    return batch_max(index.max(0)), False
