"""Neighbours among rows that are sharded: each shard is searched in turn, and the lists are merged."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array

from dimred._core import n_shards, pair_shards, row_numbers
from dimred.pairwise._select import smallest

Lists = tuple[Array, Array, Array]  # distances or their squares, indices, and the recall of the search


def search_shards(
    search: Callable[..., Lists], x: Array, queries: Array | None, own: Array, k: int, *shared: Any
) -> Lists:
    """`search(x, queries, own, k, *shared)`, without gathering `x`. The recall is that of the worst shard."""
    asking = x if queries is None else queries
    if n_shards((x, asking), max(len(x), len(asking))) == 1:
        return search(x, queries, own, k, *shared)

    def local(rows: tuple[Array, Array], others: tuple[Array, Array], *shared: Any) -> Lists:
        (asking, own), (x, numbers) = rows, others
        count = min(k + (queries is None), len(x))
        distances, indices, recall = search(x, asking, jnp.full_like(own, -1), count, *shared)
        padding = (0, 0), (0, max(k - count, 0))
        indices += numbers[0]
        distances = jnp.pad(jnp.where(indices == own[:, None], jnp.inf, distances), padding, constant_values=jnp.inf)
        return *_nearest(distances, jnp.pad(indices, padding), k), jnp.broadcast_to(recall, len(asking))

    def merge(old: Lists, new: Lists) -> Lists:
        return *_nearest(jnp.hstack([old[0], new[0]]), jnp.hstack([old[1], new[1]]), k), jnp.minimum(old[2], new[2])

    distances, indices, recall = pair_shards(local, (asking, own), (x, row_numbers(x)), *shared, merge=merge)
    return distances, indices, recall.mean()


def listed_in_shards(measure: Callable[..., Array], x: Array, queries: Array, indices: Array, *shared: Any) -> Array:
    """`measure(x, queries, indices, *shared)`, a number for each row that a query lists, without gathering `x`."""
    if n_shards((x, queries), max(len(x), len(queries))) == 1:
        return measure(x, queries, indices, *shared)

    def local(rows: tuple[Array, Array], others: tuple[Array, Array], *shared: Any) -> Array:
        (queries, indices), (x, numbers) = rows, others
        places = indices - numbers[0]
        here = (places >= 0) & (places < len(x))
        # A stand-in for a row that is elsewhere could be the query itself, where a metric's derivative may be NaN.
        stand_in = jnp.all(queries == x[:1], axis=1, keepdims=True) * (len(x) - 1)
        return jnp.where(here, measure(x, queries, jnp.where(here, places, stand_in), *shared), 0)

    return pair_shards(local, (queries, indices), (x, row_numbers(x)), *shared)


def _nearest(distances: Array, indices: Array, k: int) -> tuple[Array, Array]:
    distances, order = smallest(distances, k)
    return distances, jnp.take_along_axis(indices, order, 1, mode="promise_in_bounds")
