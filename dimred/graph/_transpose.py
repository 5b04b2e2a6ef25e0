"""A graph's lists turned round, so that a product with it needs no scatter."""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Int

from dimred._core import UNCHECKED, take
from dimred.graph._graph import Graph

_LIST_LENGTH = 8
_MOST_POSITION_BITS = 14


def transposed(graph: Graph) -> Graph:
    """The directed graph Aᵀ of the lists A, in lists of one length of which a hub has many."""
    n, targets = graph.n_nodes, graph.indices.ravel()
    ranks, counts = _ranks(targets, n)
    n_lists = -(-counts // _LIST_LENGTH)
    ends = jnp.cumsum(n_lists, dtype=jnp.int32)
    capacity = (len(targets) + (_LIST_LENGTH - 1) * n) // _LIST_LENGTH
    owners = jnp.cumsum(jnp.zeros(capacity, jnp.int32).at[ends[:-1]].add(1, mode="drop"), dtype=jnp.int32)
    places = _LIST_LENGTH * take(ends - n_lists, targets) + ranks

    def placed(values: Array) -> Array:
        empty = jnp.zeros(capacity * _LIST_LENGTH, values.dtype)
        return empty.at[places].add(values.ravel(), mode="drop").reshape(capacity, _LIST_LENGTH)

    sources = jnp.repeat(graph.at_sources(jnp.arange(n, dtype=jnp.int32)), graph.indices.shape[1])
    return Graph(placed(sources), placed(graph.weights), owners, n, False)


def _ranks(values: Int[Array, " m"], n: int) -> tuple[Int[Array, " m"], Int[Array, " n"]]:
    """How many equal values come before each, and the count of each of 0 to n − 1.

    Within a chunk, a value and its position fit one key, and a plain sort is five times as fast as an argsort.
    """
    bits = min(32 - n.bit_length(), _MOST_POSITION_BITS, len(values).bit_length())
    positions = jnp.arange(1 << bits, dtype=jnp.int32)
    chunks = jnp.pad(values, (0, -len(values) % len(positions)), constant_values=n).reshape(-1, len(positions))
    keys = jnp.sort(chunks.astype(jnp.uint32) << bits | positions.astype(jnp.uint32)[None], stable=False)

    def count(counts: Array, keys: Array) -> tuple[Array, Array]:
        values, order = (keys >> bits).astype(jnp.int32), (keys % len(positions)).astype(jnp.int32)
        firsts = lax.cummax(jnp.where(jnp.diff(values, prepend=-1) != 0, positions, 0))
        ranks = jnp.zeros_like(positions).at[order].set(take(counts, values) + positions - firsts, **UNCHECKED)
        return counts.at[values].add(1, **UNCHECKED), ranks

    counts, ranks = lax.scan(count, jnp.zeros(n + 1, jnp.int32), keys)
    return ranks.ravel()[: len(values)], counts[:n]
