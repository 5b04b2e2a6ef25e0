"""Rows put in an order in which each block of consecutive rows is compact."""

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int, PyTree

from dimred._core import safe_divide, take

BLOCK = 128
_SAMPLE_STRIDE = 4
_POWER_STEPS = 4


def partition(x: Float[Array, "n p"]) -> Int[Array, "blocks 128"]:
    """Row numbers in blocks, by splitting each part in two along its principal axis, over and over.

    The last few numbers are n and above. They fill the last block, and stand for the rows that they equal modulo n.
    """
    n = len(x)
    n_blocks = -(-n // BLOCK)
    levels = (n_blocks - 1).bit_length()
    blocks = jnp.arange(n_blocks, dtype=jnp.int32)
    places = jnp.arange(n_blocks * BLOCK, dtype=jnp.uint32).reshape(n_blocks, BLOCK)
    position_bits = 32 - levels - (BLOCK - 1).bit_length()

    def split(level: Array, ids: Array) -> Array:
        # A part is a run of 2^height blocks, so one loop with fixed shapes serves every level.
        height = levels - level
        positions = _along_principal_axis(take(x, ids % n), blocks >> height)
        steps = (jnp.clip(0.5 + positions / 8, 0, 0.999) * 2**position_bits).astype(jnp.uint32)
        # The part, the position and the place share one key: a plain sort is five times as fast as an argsort.
        low = (height + (BLOCK - 1).bit_length()).astype(jnp.uint32)
        inside = places & ((jnp.uint32(1) << low) - 1)
        keys = jnp.sort(((places - inside) << position_bits | steps << low | inside).ravel(), stable=False)
        order = places - inside + (keys.reshape(places.shape) & ((jnp.uint32(1) << low) - 1))
        return take(ids.ravel(), order)

    return lax.fori_loop(jnp.int32(0), jnp.int32(levels), split, places.astype(jnp.int32))


def places_of(ids: Int[Array, "blocks size"], n: int) -> Int[Array, " n"]:
    """Where each of the n rows stands in a flattened `partition`."""
    return jnp.zeros(ids.size, jnp.int32).at[ids.ravel()].set(jnp.arange(ids.size, dtype=jnp.int32))[:n]


def in_row_order(by_block: PyTree, ids: Int[Array, "blocks size"], n: int) -> PyTree:
    """Arrays that begin with the two axes of a `partition`, as arrays with a row for each of the n rows."""
    places = places_of(ids, n)
    return jax.tree.map(lambda part: take(part.reshape(-1, *part.shape[2:]), places), by_block)


def _along_principal_axis(rows: Float[Array, "blocks size p"], parts: Int[Array, " blocks"]) -> Array:
    """Each row's coordinate along the principal axis of its part, in units of the mean size of those coordinates."""

    def part_mean(values: Array) -> Array:
        totals = jax.ops.segment_sum(values, parts, len(parts), indices_are_sorted=True)
        return (totals / jnp.maximum(jnp.bincount(parts, length=len(parts)), 1).astype(rows.dtype)[:, None])[parts]

    def project(rows: Array, axis: Array) -> Array:
        return (rows * axis[:, None]).sum(2)

    center = part_mean(rows[:, ::_SAMPLE_STRIDE].mean(1))[:, None]
    sample = rows[:, ::_SAMPLE_STRIDE] - center

    def power_step(_: Array, axis: Array) -> Array:
        axis = part_mean((sample * project(sample, axis)[:, :, None]).mean(1))
        return safe_divide(axis, jnp.abs(axis).max(1, keepdims=True))

    start = part_mean(sample[:, 0] - sample[:, -1])
    axis = lax.fori_loop(0, _POWER_STEPS, power_step, safe_divide(start, jnp.abs(start).max(1, keepdims=True)))
    return safe_divide(project(rows - center, axis), part_mean(jnp.abs(project(sample, axis)).mean(1, keepdims=True)))
