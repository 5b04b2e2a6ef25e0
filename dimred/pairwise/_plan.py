"""How widely an approximate search must look, judged from the true neighbours of a sample of its queries."""

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from dimred._core import Record, block_size, map_blocks, map_loops, matmul, safe_divide, take
from dimred.pairwise._exact import scores_of, with_norms
from dimred.pairwise._partition import BLOCK, partition, places_of
from dimred.pairwise._refine import refining_cost

_AIM = 0.97  # the share of the sample's true neighbours that must lie in the blocks searched
_AIM_BEFORE_REFINING = 0.95
_FEW_BLOCKS = 2500  # beyond which fewer queries vote, or the votes would cost as much as the search
_CELL = 4  # blocks
_LONG_SEARCH = 1e12  # multiplications of the exact search, below which regrouping is not worth compiling
_TRIAL = 1 / 16  # the most that an attempt at regrouping may add to the time


class Plan(Record):
    """The blocks of the rows and of the queries, and which of them meet.

    Attributes:
        threshold: The `votes` that a block of rows needs to be searched.
        refining: Whether that leaves the last neighbours to `refine`; `None` if it cannot.
        cost: The rows that a query is then compared with, on average.
    """

    ids: Int[Array, "blocks size"]
    query_ids: Int[Array, "query_blocks size"]
    centers: Float[Array, "blocks p"]
    threshold: Array
    refining: Array | None
    cost: Array


def plan_search(x: Float[Array, "n p"], queries: Array | None, sample: Array, truth: Int[Array, "s k"]) -> Plan:
    """The plan that finds enough of `truth`, the neighbours of the queries `sample`."""
    asking = x if queries is None else queries
    n, m, extra = len(x), len(asking), refining_cost(truth.shape[1])

    def plan_for(ids: Array, query_ids: Array) -> Plan:
        centers = map_blocks(lambda ids: take(x, ids % n).mean(1), ids, block_size(BLOCK * x.shape[1]))
        voters = take(query_ids, places_of(query_ids, m)[sample] // BLOCK) % m
        given = map_loops(lambda members: votes(take(asking, members), centers), voters, BLOCK * len(ids))
        needed = jnp.sort(jnp.take_along_axis(given, places_of(ids, n)[truth] // BLOCK, 1).ravel())

        def aiming_at(share: float) -> tuple[Array, Array]:
            threshold = needed[int((1 - share) * needed.size)]
            return threshold, BLOCK * (given >= threshold).sum(1).mean()

        wide, cost = aiming_at(_AIM)
        if queries is not None or n < 4 * extra:
            return Plan(ids, query_ids, centers, wide, None, cost)
        narrow, less = aiming_at(_AIM_BEFORE_REFINING)
        refining = less + extra < cost
        return Plan(ids, query_ids, centers, jnp.where(refining, narrow, wide), refining, cost.clip(max=less + extra))

    def regrouped_if_better() -> Plan:
        cells = plan.centers[: len(plan.centers) // _CELL * _CELL].reshape(-1, _CELL, x.shape[1]).mean(1)
        ids = _by_nearest(cells, x, plan.ids)
        other = plan_for(ids, ids if queries is None else _by_nearest(cells, queries, plan.query_ids))
        return jax.tree.map(lambda new, old: jnp.where(other.cost < plan.cost, new, old), other, plan)

    ids = partition(x)
    plan = plan_for(ids, ids if queries is None else partition(queries))
    if n * asking.size < _LONG_SEARCH:
        return plan
    return lax.cond(_TRIAL * m * plan.cost > n * n / (_CELL * BLOCK), regrouped_if_better, lambda: plan)


def votes(queries: Array, centers: Array) -> Array:
    """How much the queries favour each block: each gives its nearest centre 1, and the others steeply less."""
    queries = queries[:: min(8, 1 + len(centers) // _FEW_BLOCKS)]
    origin = queries.mean(0, keepdims=True)
    centered = queries - origin
    squares = jnp.maximum(scores_of(with_norms(centers - origin), centered) + (centered**2).sum(1)[None], 0)
    nearest = squares.min(0, keepdims=True)
    squares += nearest.mean()
    shares = jnp.where(squares > 0, safe_divide(nearest + nearest.mean(), squares) ** 6, 1)
    return matmul(shares, jnp.ones_like(queries[:, 0]))


def _by_nearest(cells: Float[Array, "c p"], rows: Array, ids: Array) -> Array:
    """The blocks filled again, in the order of each row's nearest cell.

    Among many clusters, every split of a `partition` cuts slivers off some of them. Those end in blocks of strangers,
    for which their neighbours do not vote. This returns them to their clusters.
    """
    origin = cells.mean(0, keepdims=True)
    table = with_norms(cells - origin)
    nearest = map_blocks(lambda rows: scores_of(table, rows - origin).argmin(0), rows, block_size(len(cells), 2**20))
    return lax.sort_key_val(take(nearest, ids.ravel() % len(rows)), ids.ravel())[1].reshape(ids.shape)
