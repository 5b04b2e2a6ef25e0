"""Sums over the rows of a Gram matrix, which HSIC and MMD share."""

from typing import Any

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from dimred._core import map_blocks, pair_shards, row_numbers, take_rows
from dimred.kernels import Kernel


def typical_value(kernel: Kernel, x: Array, counts: Array) -> Float[Array, ""]:
    """One entry of the Gram matrix. Subtracting it changes neither statistic, and makes a constant kernel exactly 0."""
    row = jnp.argmax(counts)[None]
    return lax.stop_gradient(kernel.matrix(take_rows(x, row), kernel.reference(x, row))[0, 0])


def partner_counts(own: Array, numbers: Array, counts: Float[Array, " n"], unbiased: bool) -> Array:
    """How often the rows `numbers` are partners of the rows `own`. Without the diagonal, a row loses one of itself."""
    if not unbiased:
        return counts[None]
    return counts[None] - ((own[:, None] == numbers[None]) & (counts[None] > 0)).astype(counts.dtype)


def row_sums(kernel: Kernel, x: Array, counts: Array, level: Array, unbiased: bool) -> tuple[Array, Array]:
    """∑_j (k_ij − level) over each row's partners, and the largest such term as a constant."""

    def local(rows: tuple[Array, Array], others: tuple[Array, ...], kernel: Kernel, level: Array) -> Any:
        reference, numbers, counts = others

        def block(rows: tuple[Array, Array]) -> tuple[Array, Array]:
            values = kernel.matrix(rows[0], reference) - level
            largest = jnp.where(counts[None] > 0, jnp.abs(lax.stop_gradient(values)), 0).max(1)
            return (values * partner_counts(rows[1], numbers, counts, unbiased)).sum(1), largest

        return map_blocks(block, rows, kernel.block_rows(reference))

    def merge(old: Any, new: Any) -> tuple[Array, Array]:
        return old[0] + new[0], jnp.maximum(old[1], new[1])

    numbers = row_numbers(x)
    sums, largest = pair_shards(local, (x, numbers), (kernel.reference(x), numbers, counts), kernel, level, merge=merge)
    return sums, jnp.where(counts > 0, largest, 0).max()
