"""The order in which an epoch visits the rows."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from dimred._core import Record
from dimred.nn._samples import Rows

_ROUNDS = 32


class Chunk(Record):
    """The rows that are on the device, and the steps to take on them.

    Attributes:
        rows: All the data, or a part of it.
        order: Steps × batch size, the places in `rows` of each batch.
        numbers: The number of each of `rows` in the whole data, or `None` if this is the whole.
        n_steps: How many steps of `order` to take, or `None` for all.
    """

    rows: Rows
    order: Array
    numbers: Array | None = None
    n_steps: Array | None = None


def in_batches(n: Any, size: int, n_steps: int, first_step: Any = 0) -> Array:
    """0 to n − 1 in batches. The last overlaps the one before it, so that no row is left out and none is padding."""
    starts = jnp.minimum((first_step + jnp.arange(n_steps, dtype=jnp.int32)) * size, n - size)
    return starts[:, None] + jnp.arange(size, dtype=jnp.int32)[None]


@functools.partial(jax.jit, static_argnames=("size", "n_steps"))
def shuffled_batches(key: Array, n: Any, size: int, n_steps: int, first_step: Any = 0) -> Array:
    """`in_batches` under a random permutation of 0 to n − 1.

    `jax.random.permutation` would sort all n rows. The swap-or-not shuffle gives any part of a permutation on its own,
    so data on disk is visited in the same order as data in memory, with no list of its rows.
    """
    n = jnp.asarray(n, jnp.int32)

    def swap_or_not(rows: Array, draws: Array) -> tuple[Array, None]:
        partners = (draws[0] % n.astype(jnp.uint32)).astype(jnp.int32) - rows
        partners = jnp.where(partners < 0, partners + n, partners)
        # Both rows of a pair hash the same number, so they agree on whether to swap.
        mixed = (jnp.maximum(rows, partners).astype(jnp.uint32) ^ draws[1]) * jnp.uint32(0x9E3779B1)
        mixed = (mixed ^ (mixed >> 15)) * jnp.uint32(0x85EBCA6B)
        return jnp.where(mixed >> 31 == 1, partners, rows), None

    draws = jax.random.bits(key, (_ROUNDS, 2), jnp.uint32)
    return lax.scan(swap_or_not, in_batches(n, size, n_steps, first_step), draws)[0]
