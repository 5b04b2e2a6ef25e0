"""The k-means++ start."""

import functools
import math

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from dimred._core import batch_max, brief_jit, matmul, partitioned, row_numbers, take_rows
from dimred.pairwise._distances import product_error, typical_row
from dimred.pairwise._exact import with_norms

_DOUBT = 0.01  # rounding, as a share of a squared distance, beyond which the distances are taken from differences


@functools.partial(brief_jit, static_argnames="k")
@partitioned
def plus_plus(key: Array, x: Float[Array, "n p"], weights: Float[Array, " n"], k: int) -> Float[Array, "k p"]:
    """Greedy k-means++: of a few rows drawn in proportion to their cost, take the one that lowers the inertia most."""
    x, weights = lax.stop_gradient((x, weights))
    origin = typical_row(x)
    table = with_norms(x - origin).T

    def add(squares: Array, turn: tuple[Array, Array]) -> tuple[Array, Array]:
        fractions, is_first = turn
        costs = weights * squares
        drawn = draw(jnp.where(is_first | ~costs.any(), weights, costs), fractions)
        candidates = take_rows(x, drawn)
        centered = candidates - origin
        norms = (centered**2).sum(1, keepdims=True)
        rough = jnp.maximum(matmul(jnp.hstack([-2 * centered, jnp.ones_like(norms)]), table) + norms, 0)
        best = jnp.argmin((weights[None] * jnp.minimum(rough, squares[None])).sum(1))
        is_drawn = row_numbers(x) == drawn[best]
        doubtful = (product_error(norms[best], rough[best], x.shape[1]) >= _DOUBT * rough[best]) & ~is_drawn
        new = lax.cond(
            batch_max(doubtful.any()),
            lambda: ((x - candidates[best][None]) ** 2).sum(1),
            lambda: jnp.where(is_drawn, 0, rough[best]),
        )
        return jnp.minimum(squares, new), candidates[best]

    unserved = jnp.full(len(x), jnp.finfo(x.dtype).max, x.dtype)
    fractions = jax.random.uniform(key, (k, 2 + int(math.log(k))), x.dtype)
    return lax.scan(add, unserved, (fractions, jnp.arange(k) == 0))[1]


def draw(masses: Float[Array, " n"], fractions: Float[Array, " m"]) -> Int[Array, " m"]:
    """The rows at these fractions of the cumulative mass, never one without mass.

    Finding the block and then the row avoids the running sum over all rows, which is slow and loses the small masses.
    """
    size = math.isqrt(len(masses))
    blocks = jnp.pad(masses, (0, -len(masses) % size)).reshape(-1, size)

    def locate(masses: Array, target: Array) -> tuple[Array, Array]:
        starts = jnp.cumsum(masses) - masses
        reached = (masses > 0) & ((starts <= target) | (starts <= 0))
        place = jnp.where(reached, jnp.arange(len(masses), dtype=jnp.int32), 0).max()
        return place, target - starts[place]

    totals = blocks.sum(1)
    block, rest = jax.vmap(locate, (None, 0))(totals, fractions * totals.sum())
    return block * size + jax.vmap(locate)(blocks[block], rest)[0]
