"""Approximate nearest neighbours: each block of queries searches the blocks of rows that its members vote for."""

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from dimred._core import eps, map_loops, matmul, redo_rows, safe_divide, take
from dimred.pairwise._distances import product_error
from dimred.pairwise._exact import Found, rank, scores_of, search_euclidean, with_norms
from dimred.pairwise._partition import BLOCK, in_row_order, partition, places_of
from dimred.pairwise._refine import refine, refining_cost
from dimred.pairwise._select import smallest_keys

_LEAST_RECALL = 0.92  # 0.9, and two standard errors of the sample
_AIM = 0.97  # the share of a sample's true neighbours that must lie in the blocks searched
_AIM_BEFORE_REFINING = 0.95
_SAMPLE = 256
_ROUND = 2048  # rows searched at a time
_FEW_BLOCKS = 2500  # beyond which fewer queries vote, or the votes would cost as much as the search
_DOUBT = 0.02  # rounding, as a share of the k-th squared distance, beyond which a query is searched exactly
_NOTHING = 0x7F800000  # the bits of float32 infinity


def is_worthwhile(n_rows: int, k: int) -> bool:
    """Whether there are enough rows for the search to leave any out."""
    return n_rows > 2 * max(_ROUND, _slots(k))


def search_approximately(
    x: Float[Array, "n p"], queries: Array | None, own: Array, k: int, key: Array
) -> tuple[Found, Array]:
    """Like `search_euclidean`, with the recall that was measured on a sample of the queries.

    The sample's exact neighbours set how many votes a block needs to be searched, so the search is as wide as this
    data needs. Where the last few neighbours lie in very many blocks, they are found through the others instead.
    Should the recall still fall short, the search is widened to all rows.
    """
    may_refine = queries is None and len(x) > 4 * refining_cost(k)
    ids = partition(x)
    query_ids, queries = (ids, x) if queries is None else (partition(queries), queries)
    n, m = len(x), len(queries)
    blocks = take(x, ids % n)  # a copy, since rows gathered from all over `x` miss the cache
    centers = blocks.mean(1)

    sample = jax.random.randint(key, (_SAMPLE,), 0, m, jnp.int32)
    true_squares, true_indices = search_euclidean(x, queries[sample], own[sample], k)

    asking = take(query_ids, places_of(query_ids, m)[sample] // BLOCK) % m
    votes = map_loops(lambda members: _votes(take(queries, members), centers), asking, BLOCK * len(ids))
    needed = jnp.sort(jnp.take_along_axis(votes, places_of(ids, n)[true_indices] // BLOCK, 1).ravel())
    wide, narrow = (needed[int((1 - aim) * needed.size)] for aim in (_AIM, _AIM_BEFORE_REFINING))
    refining = may_refine and ((votes >= wide) & (votes < narrow)).sum(1).mean() * BLOCK > refining_cost(k)
    threshold = jnp.where(refining, narrow, wide)

    def block(members: Array) -> tuple[Found, Array]:
        return _search_block(x, ids, blocks, centers, take(queries, members), take(own, members), k, threshold)

    by_block = map_loops(block, query_ids % m, BLOCK * max(_ROUND, _slots(k), len(ids), k * x.shape[1]))
    found, doubtful = in_row_order(by_block, query_ids, m)
    if may_refine:
        found = lax.cond(refining, lambda: refine(x, own, found[1]), lambda: found)

    def recall(squares: Array) -> Array:  # by distance, so that a tied row counts as found
        return (squares[sample] <= true_squares[:, -1:] * (1 + 16 * eps(x))).mean(dtype=x.dtype)

    short = recall(jnp.where(doubtful[:, None], 0, found[0])) < _LEAST_RECALL
    short &= jnp.isfinite(x.sum() + queries.sum())  # invalid rows are about to be refused
    found = redo_rows(
        lambda rows: search_euclidean(x, rows[0], rows[1], k), (queries, own), _SAMPLE, doubtful | short, found
    )
    return found, recall(found[0])


def _search_block(
    x: Array, ids: Array, blocks: Array, centers: Array, queries: Array, own: Array, k: int, threshold: Array
) -> tuple[Found, Array]:
    """Search blocks in the order of their votes, a round at a time, until the votes fall below `threshold`.

    Each candidate falls into one of some 8k slots, which keeps only its nearest. That loses a few neighbours in a
    hundred, and leaves one selection to make however many rounds there are.
    """
    n, slots = len(x), _slots(k)
    group = slots // BLOCK  # the blocks that fill the slots once
    groups = max(1, _ROUND // slots)  # a round
    n_groups = groups * -(-len(ids) // (group * groups))
    origin = queries.mean(0, keepdims=True)
    centered = queries - origin
    norms = (centered**2).sum(1)
    ids = jnp.pad(ids, ((0, group * n_groups - len(ids)), (0, 0)), constant_values=n)
    votes = jnp.pad(_votes(queries, centers), (0, len(ids) - len(centers)))

    def search_round(state: tuple[Array, ...]) -> tuple[Array, ...]:
        done, votes, searched, best = state
        _, chosen = lax.top_k(votes, group * groups)
        candidates = take(ids, chosen).ravel()
        table = with_norms(take(blocks, jnp.minimum(chosen, len(blocks) - 1)).reshape(len(candidates), -1) - origin)
        squares = jnp.where(candidates[:, None] < n, scores_of(table, centered) + norms[None], jnp.inf)
        for g, part in enumerate(jnp.split(squares, groups)):
            best = jnp.minimum(best, _tagged(_bits(part), done + g, n_groups))
        searched = lax.dynamic_update_slice_in_dim(searched, chosen, done * group, 0)
        return done + groups, votes.at[chosen].set(-1), searched, best

    def unfinished(state: tuple[Array, ...]) -> Array:
        return (state[0] == 0) | ((state[0] < n_groups) & (state[1].max() >= threshold))

    start: tuple[Array, ...] = (
        jnp.int32(0),
        votes,
        jnp.zeros(len(ids), jnp.int32),
        jnp.full((slots, len(queries)), _NOTHING, jnp.int32),
    )
    _, _, searched, best = lax.while_loop(unfinished, search_round, start)

    slot = _tag(smallest_keys(_tagged(best, jnp.arange(slots, dtype=jnp.int32)[:, None], slots), k + 1), slots)
    filled_by = _tag(jnp.take_along_axis(best, slot, 0, mode="promise_in_bounds"), n_groups)
    candidates = take(ids.ravel(), take(searched, filled_by * group + slot // BLOCK) * BLOCK + slot % BLOCK).T
    squares, indices = rank(x, queries, own, candidates % n, k)
    radius = squares[:, -1]
    doubtful = (radius > 0) & (product_error(norms, radius, x.shape[1]) > _DOUBT * radius)
    return (squares, indices), doubtful


def _votes(queries: Array, centers: Array) -> Array:
    """How much the queries favour each block: each gives its nearest centre 1, and the others steeply less."""
    queries = queries[:: min(8, 1 + len(centers) // _FEW_BLOCKS)]
    origin = queries.mean(0, keepdims=True)
    centered = queries - origin
    squares = jnp.maximum(scores_of(with_norms(centers - origin), centered) + (centered**2).sum(1)[None], 0)
    nearest = squares.min(0, keepdims=True)
    squares += nearest.mean()
    shares = jnp.where(squares > 0, safe_divide(nearest + nearest.mean(), squares) ** 6, 1)
    return matmul(shares, jnp.ones_like(queries[:, 0]))


def _slots(k: int) -> int:
    return max(512, 1 << (8 * k).bit_length())


def _bits(squares: Array) -> Array:
    """Integers in the order of the squares: for floats that are not negative, their bits."""
    return jnp.maximum(lax.bitcast_convert_type(squares.astype(jnp.float32), jnp.int32), 0)


def _tagged(keys: Array, tags: Array, n_tags: int) -> Array:
    """Keys whose last bits are replaced by a tag, so that a minimum also says where it came from."""
    return keys - _tag(keys, n_tags) + tags


def _tag(keys: Array, n_tags: int) -> Array:
    return keys & ((1 << (n_tags - 1).bit_length()) - 1)
