"""Approximate nearest neighbours: each block of queries searches the blocks of rows that its members vote for."""

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from dimred._core import eps, map_loops, redo_rows, take
from dimred.pairwise._distances import product_error
from dimred.pairwise._exact import Found, rank, scores_of, search_euclidean, with_norms
from dimred.pairwise._partition import BLOCK, in_row_order
from dimred.pairwise._plan import Plan, plan_search, votes
from dimred.pairwise._refine import refine
from dimred.pairwise._select import smallest_keys

_LEAST_RECALL = 0.92  # 0.9, and two standard errors of the sample
_SAMPLE = 256
_ROUND = 2048  # rows searched at a time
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
    asking = x if queries is None else queries
    n, m = len(x), len(asking)
    sample = jax.random.randint(key, (_SAMPLE,), 0, m, jnp.int32)
    true_squares, true_indices = search_euclidean(x, asking[sample], own[sample], k)
    plan = plan_search(x, queries, sample, true_indices)
    blocks = take(x, plan.ids % n)  # a copy, since rows gathered from all over `x` miss the cache

    def block(members: Array) -> tuple[Found, Array]:
        return _search_block(x, blocks, plan, take(asking, members), take(own, members), k)

    by_block = map_loops(block, plan.query_ids % m, BLOCK * max(_ROUND, _slots(k), len(blocks), k * x.shape[1]))
    found, doubtful = in_row_order(by_block, plan.query_ids, m)
    if plan.refining is not None:
        found = lax.cond(plan.refining, lambda: refine(x, own, found[1]), lambda: found)

    def recall(squares: Array) -> Array:  # by distance, so that a tied row counts as found
        return (squares[sample] <= true_squares[:, -1:] * (1 + 16 * eps(x))).mean(dtype=x.dtype)

    short = recall(jnp.where(doubtful[:, None], 0, found[0])) < _LEAST_RECALL
    short &= jnp.isfinite(x.sum() + asking.sum())  # invalid rows are about to be refused
    found = redo_rows(
        lambda rows: search_euclidean(x, rows[0], rows[1], k), (asking, own), _SAMPLE, doubtful | short, found
    )
    return found, recall(found[0])


def _search_block(x: Array, blocks: Array, plan: Plan, queries: Array, own: Array, k: int) -> tuple[Found, Array]:
    """Search blocks in the order of their votes, a round at a time, until the votes fall below the threshold.

    Each candidate falls into one of some 8k slots, which keeps only its nearest. That loses a few neighbours in a
    hundred, and leaves one selection to make however many rounds there are.
    """
    n, slots = len(x), _slots(k)
    group = slots // BLOCK  # the blocks that fill the slots once
    groups = max(1, _ROUND // slots)  # a round
    n_groups = groups * -(-len(blocks) // (group * groups))
    origin = queries.mean(0, keepdims=True)
    centered = queries - origin
    norms = (centered**2).sum(1)
    ids = jnp.pad(plan.ids, ((0, group * n_groups - len(blocks)), (0, 0)), constant_values=n)
    given = jnp.pad(votes(queries, plan.centers), (0, len(ids) - len(blocks)))

    def search_round(state: tuple[Array, ...]) -> tuple[Array, ...]:
        done, given, searched, best = state
        _, chosen = lax.top_k(given, group * groups)
        candidates = take(ids, chosen).ravel()
        table = with_norms(take(blocks, jnp.minimum(chosen, len(blocks) - 1)).reshape(len(candidates), -1) - origin)
        squares = jnp.where(candidates[:, None] < n, scores_of(table, centered) + norms[None], jnp.inf)
        for g, part in enumerate(jnp.split(squares, groups)):
            best = jnp.minimum(best, _tagged(_bits(part), done + g, n_groups))
        searched = lax.dynamic_update_slice_in_dim(searched, chosen, done * group, 0)
        return done + groups, given.at[chosen].set(-1), searched, best

    def unfinished(state: tuple[Array, ...]) -> Array:
        return (state[0] == 0) | ((state[0] < n_groups) & (state[1].max() >= plan.threshold))

    start: tuple[Array, ...] = (
        jnp.int32(0),
        given,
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
