"""The smallest few of many numbers, for a block of queries at once.

Queries run along the last axis, so that each comparison is one vector instruction for many of them.
"""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from dimred._core import take


def smallest(values: Float[Array, "b m"], k: int) -> tuple[Float[Array, "b k"], Int[Array, "b k"]]:
    """The k smallest of each row, in order, and their places. Ties go to the earlier place."""
    # Without the barrier a slice of the output turns top_k into a full sort on a CPU, which is 20 times slower.
    # It must not take top_k's own pair, on which XLA aborts in a sharded program.
    negated, places = lax.top_k(-values, k)
    return lax.optimization_barrier((-negated, places))


def smallest_by_groups(
    values: Float[Array, "m b"], k: int, group: int
) -> tuple[Float[Array, "b k"], Int[Array, "b k"]]:
    """`smallest(values.T, k)` up to the order of ties, several times faster. `group` must divide m.

    The k smallest values lie in the k groups with the smallest minima, so `top_k` need not see the other groups.
    """
    if group == 1:
        return smallest(values.T, k)
    groups = values.reshape(-1, group, values.shape[1])
    _, winners = smallest(groups.min(1).T, k)
    places = (group * winners[:, :, None] + jnp.arange(group, dtype=winners.dtype)[None, None]).reshape(
        len(winners), -1
    )
    found, chosen = smallest(jnp.take_along_axis(values, places.T, 0, mode="promise_in_bounds").T, k)
    return found, jnp.take_along_axis(places, chosen, 1, mode="promise_in_bounds")


def smallest_keys(keys: Int[Array, "m b"], k: int) -> Int[Array, "k b"]:
    """`sort(keys, axis=0)[:k]` for m a power of two, by a bitonic network: four times as fast as `top_k` at k = 90."""
    run = 1 << max(1, (k - 1).bit_length())
    sizes = [1 << power for power in range(1, run.bit_length())]
    keys = _exchange(keys, [stage for size in sizes for stage in [(size - 1, size // 2), *_merge_stages(size // 2)]])
    while len(keys) > run:
        pairs = keys.reshape(-1, 2, run, keys.shape[1])
        lower = jnp.minimum(pairs[:, 0], pairs[:, 1, ::-1])  # the smaller half of two sorted runs, rising then falling
        keys = _exchange(lower.reshape(-1, keys.shape[1]), _merge_stages(run))
    return keys[:k]


def _merge_stages(size: int) -> list[tuple[int, int]]:
    return [(size >> shift, size >> shift) for shift in range(1, size.bit_length())]


def _exchange(keys: Array, stages: list[tuple[int, int]]) -> Array:
    """For each (mask, bit), compare place i with i ^ mask; the one whose `bit` is clear takes the smaller key."""
    places = jnp.arange(len(keys), dtype=jnp.int32)

    def stage(keys: Array, pair: Array) -> tuple[Array, None]:
        partners = take(keys, places ^ pair[0])
        return jnp.where(
            (places & pair[1] == 0)[:, None], jnp.minimum(keys, partners), jnp.maximum(keys, partners)
        ), None

    return lax.scan(stage, keys, jnp.array(stages, jnp.int32))[0]
