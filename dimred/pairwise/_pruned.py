"""Exact nearest neighbours among many rows: each block of queries skips the blocks of rows that are too far away."""

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from dimred._core import Record, eps, matmul, n_shards, redo_rows, safe_divide, take
from dimred.pairwise._distances import NARROW
from dimred.pairwise._exact import SPARE, Found, may_have_missed, rank, scores_of, search_euclidean, with_norms
from dimred.pairwise._partition import BLOCK, in_row_order, partition
from dimred.pairwise._select import smallest

_ROWS_A_NEIGHBOR = 1000  # below which selecting the neighbours outweighs measuring the rows
_LEAST_QUERIES = 8000
_GROUP = 8  # rows, of which only the nearest is seen until the end
_ROUND = 24  # blocks searched at a time; narrow rows need half as many
_MOST_SEARCHED = 0.55  # the share of the blocks beyond which the plain search is quicker
_TRIAL = 4  # blocks of queries


def search_exactly(x: Float[Array, "n p"], queries: Array | None, own: Int[Array, " m"], k: int) -> Found:
    """`search_euclidean` by the quicker route. Without `queries` the rows are their own.

    Skipping gains little on data that fills many dimensions. A few blocks of queries show that, and the others then
    go to the plain search, as do those whose result rounding leaves in doubt.
    """
    asking = x if queries is None else queries
    n, m = len(x), len(asking)
    few = n < _ROWS_A_NEIGHBOR * max(k, 16) or m < _LEAST_QUERIES
    if few or k > BLOCK or jax.default_backend() != "cpu" or n_shards(x) > 1:
        return search_euclidean(x, asking, own, k)
    ids = partition(x)
    query_ids = ids if queries is None else partition(queries)
    blocks = _blocks(x, ids)
    # In steps of the golden angle, the first few blocks are a sample of all.
    order = jnp.argsort(jnp.arange(len(query_ids)) * 0.618034 % 1)

    def next_block(state: tuple[Array, Array, tuple[Found, Array]]) -> tuple[Array, Array, tuple[Found, Array]]:
        done, searched, results = state
        members = query_ids[order[done]] % m
        result, share = _search_block(x, blocks, take(asking, members), take(own, members), k)
        return done + 1, searched + share, jax.tree.map(lambda old, new: old.at[order[done]].set(new), results, result)

    def worthwhile(state: tuple[Array, Array, tuple[Found, Array]]) -> Array:
        done, searched, _ = state
        return (done < len(order)) & (searched <= _MOST_SEARCHED * (done + _TRIAL).astype(jnp.float32))

    shape = *query_ids.shape, k
    nothing = (jnp.zeros(shape, x.dtype), jnp.zeros(shape, jnp.int32)), jnp.ones(query_ids.shape, bool)
    by_block = lax.while_loop(worthwhile, next_block, (jnp.int32(0), jnp.float32(0), nothing))[2]
    found, left = in_row_order(by_block, query_ids, m)
    return redo_rows(lambda rows: search_euclidean(x, rows[0], rows[1], k), (asking, own), 1024, left, found)


class _Blocks(Record):
    """The rows in the order of a `partition`, and as `offsets` from the centres of their blocks."""

    ids: Int[Array, "blocks size"]
    rows: Float[Array, "blocks size p"]
    centers: Float[Array, "blocks p"]
    offsets: Float[Array, "blocks p size"]
    radii: Float[Array, " blocks"]

    def least_distances(self, origin: Float[Array, "1 p"], queries: Float[Array, "b p"]) -> Float[Array, "blocks b"]:
        """A lower bound for each block and each query, which is given relative to `origin`.

        It is their gap along the line from `origin` to the block's centre. In many dimensions a block is much
        narrower along one line than its radius.
        """
        lines = self.centers - origin
        lengths = jnp.linalg.norm(lines, axis=1)
        lines = safe_divide(lines, lengths[:, None])
        edges = lengths + (lines[:, :, None] * self.offsets).sum(1).min(1)
        rounding = (lines.shape[1] + 8) * eps(lines) * (lengths + self.radii + jnp.linalg.norm(queries, axis=1).max())
        return (edges - rounding)[:, None] - matmul(lines, queries.T)


def _blocks(x: Array, ids: Array) -> _Blocks:
    rows = take(x, ids % len(x))
    centers = rows.mean(1)
    offsets = (rows - centers[:, None]).mT
    return _Blocks(ids, rows, centers, offsets, jnp.linalg.norm(offsets, axis=1).max(1))


def _search_block(x: Array, blocks: _Blocks, queries: Array, own: Array, k: int) -> tuple[tuple[Found, Array], Array]:
    """The neighbours, whether they are in doubt, and the share of the blocks that were searched.

    The nearest blocks come first. Each query keeps the groups of rows with the smallest minima, which hold its
    neighbours, and needs no block that is further away than the last of those.
    """
    count, per_block = k + 1 + SPARE, BLOCK // _GROUP
    size = _ROUND // 2 if x.shape[1] <= NARROW else _ROUND
    origin = queries.mean(0, keepdims=True)
    centered = queries - origin
    norms = (centered**2).sum(1)
    least = jnp.maximum(blocks.least_distances(origin, centered), 0) ** 2

    def search_round(state: tuple[Array, ...]) -> tuple[Array, ...]:
        rounds, waiting, minima, groups = state
        distances, chosen = (part[0] for part in smallest(waiting[None], size))
        counts = (take(blocks.ids, chosen) < len(x)) & (distances < jnp.inf)[:, None]
        table = with_norms(take(blocks.rows, chosen).reshape(size * BLOCK, -1) - origin)
        scores = jnp.where(counts.reshape(-1, 1), scores_of(table, centered), jnp.inf)
        minima, places = smallest(jnp.hstack([minima, scores.reshape(-1, _GROUP, len(queries)).min(1).T]), count)
        new = (per_block * chosen[:, None] + jnp.arange(per_block, dtype=jnp.int32)[None]).ravel()
        kept = jnp.take_along_axis(groups, jnp.minimum(places, count - 1), 1, mode="promise_in_bounds")
        groups = jnp.where(places < count, kept, take(new, jnp.maximum(places - count, 0)))
        needed = (least - (minima[:, -1] + norms)[None]).min(1) < 0
        return rounds + 1, jnp.where(needed, waiting, jnp.inf).at[chosen].set(jnp.inf), minima, groups

    start: tuple[Array, ...] = (
        jnp.int32(0),
        jnp.linalg.norm(blocks.centers - origin, axis=1),
        jnp.full((len(queries), count), jnp.inf, x.dtype),
        jnp.zeros((len(queries), count), jnp.int32),
    )
    rounds, _, minima, groups = lax.while_loop(lambda state: state[1].min() < jnp.inf, search_round, start)
    found = rank(x, queries, own, take(blocks.ids.reshape(-1, _GROUP), groups).reshape(len(queries), -1), k)
    doubtful = may_have_missed(found[0], minima[:, -1], norms, x.shape[1])
    return (found, doubtful), rounds.astype(jnp.float32) * size / len(least)
