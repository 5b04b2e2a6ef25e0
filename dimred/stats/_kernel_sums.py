"""Sums over the rows of a Gram matrix, which HSIC and MMD share."""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from dimred._core import map_blocks
from dimred.kernels import Kernel


def typical_value(kernel: Kernel, x: Array, counts: Array) -> Float[Array, ""]:
    """One entry of the Gram matrix. Subtracting it changes neither statistic, and makes a constant kernel exactly 0."""
    row = jnp.argmax(counts)[None]
    return lax.stop_gradient(kernel.matrix(x[row], kernel.reference(x, row))[0, 0])


def partner_counts(own: Array, counts: Float[Array, " n"], unbiased: bool) -> Array:
    """How often each row is the partner of the rows `own`. Without the diagonal, a row loses one copy of itself."""
    if not unbiased:
        return counts[None]
    return counts[None] - ((own[:, None] == jnp.arange(len(counts))[None]) & (counts[None] > 0)).astype(counts.dtype)


def row_sums(kernel: Kernel, x: Array, counts: Array, level: Array, unbiased: bool) -> tuple[Array, Array]:
    """∑_j (k_ij − level) over each row's partners, and the largest such term as a constant."""

    def block(own: Array) -> tuple[Array, Array]:
        values = kernel.matrix(x[own], kernel.reference(x)) - level
        largest = jnp.where(counts[None] > 0, jnp.abs(lax.stop_gradient(values)), 0).max(1)
        return (values * partner_counts(own, counts, unbiased)).sum(1), largest

    sums, largest = map_blocks(block, jnp.arange(len(x)), kernel.block_rows(kernel.reference(x)))
    return sums, jnp.where(counts > 0, largest, 0).max()
