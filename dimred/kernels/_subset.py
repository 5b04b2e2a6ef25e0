"""A fixed number of rows that stand for all of them, and the median distance among those."""

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from dimred._core import as_key, eps, safe_divide, safe_sqrt, take_rows
from dimred.pairwise._distances import careful_sq_distances

_MEDIAN_ROWS = 1000
_GOLDEN = 0.6180339887


def subset(weights: Float[Array, " n"], size: int, key: Array | None = None) -> tuple[Int[Array, " m"], Array]:
    """At most `size` rows, and their weights: all that count if they are so few, otherwise a sample.

    The sample takes one row from each equal slice of the cumulative weight, so it is the same for a row of weight 2
    as for that row repeated, and never holds a row of weight 0.
    """
    n = len(weights)
    if n <= size:
        return jnp.arange(n), weights
    slices = jnp.arange(size, dtype=weights.dtype)
    # A fixed place in each slice would fall in step with rows whose classes take turns.
    within = (slices * _GOLDEN + 0.5) % 1 if key is None else jax.random.uniform(as_key(key), (size,), weights.dtype)
    ends = jnp.cumsum(lax.stop_gradient(weights))
    counted, n_counted = jnp.nonzero(weights > 0, size=n)[0], (weights > 0).sum()
    ends = jnp.where(jnp.arange(n) < n_counted, ends[counted], jnp.inf)
    places = jnp.searchsorted(ends, (slices + within) / size * ends[n_counted - 1], side="right")
    few = n_counted <= size
    chosen = counted[jnp.minimum(jnp.where(few, jnp.arange(size), places), n_counted - 1)]
    return chosen, jnp.where(few, jnp.where(jnp.arange(size) < n_counted, weights[chosen], 0), weights.sum() / size)


def median_distance(x: Float[Array, "n p"], weights: Float[Array, " n"]) -> Float[Array, ""]:
    """The weighted median of the non-zero distances between rows, or 1 if there are none."""
    chosen, weights = subset(weights, _MEDIAN_ROWS)
    rows = take_rows(x, chosen)
    squares = careful_sq_distances(rows, rows, jnp.arange(len(rows)))
    fixed, weights = lax.stop_gradient((squares, weights))
    weights /= 2 ** jnp.ceil(jnp.log2(weights.max()))  # exactly, so that whole counts still add up exactly
    pairs = jnp.where(fixed > 0, weights[:, None] * weights[None], 0)
    half = pairs.sum(1).sum() / 2
    bits = lax.bitcast_convert_type(fixed, f"int{8 * fixed.itemsize}")

    def up_to(limit: Array) -> Array:
        return jnp.where(bits <= limit, pairs, 0).sum(1).sum()

    def halve(_: Array, bounds: tuple[Array, Array]) -> tuple[Array, Array]:
        """Bisect on the bits of the squares, which is 20 times as fast as sorting them with their weights."""
        low, high = bounds
        middle = low + (high - low) // 2
        enough = up_to(middle) > half * (1 + 2 * eps(x))
        return jnp.where(enough, low, middle + 1), jnp.where(enough, middle, high)

    def distance(found: Array) -> Array:
        there = jnp.where(bits == found, pairs, 0)
        return safe_sqrt(safe_divide((there * squares).sum(), there.sum()))

    _, upper = lax.fori_loop(0, 8 * fixed.itemsize - 1, halve, (jnp.zeros((), bits.dtype), bits.max()))
    # The two middle distances are one and the same unless the weight splits evenly between them.
    before = jnp.where((bits < upper) & (pairs > 0), bits, 0).max()
    lower = jnp.where(up_to(before) > half * (1 - 2 * eps(x)), before, upper)
    median = lax.map(distance, jnp.stack([lower, upper])).mean()
    return jnp.where(half == 0, 1, median)
