"""Exact nearest neighbours."""

from collections.abc import Callable

import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from dimred._core import block_size, eps, map_blocks, matmul, redo_rows
from dimred.pairwise._distances import direct_sq_distances, listed_sq_distances, product_error, typical_row
from dimred.pairwise._select import smallest, smallest_by_groups

Found = tuple[Array, Array]  # distances, or their squares, and indices

SPARE = 4  # candidates beyond k, whose gap to the k-th shows that no neighbour was missed
_TIE = 512  # units in the last place, within which two squared distances may come in either order


def search_euclidean(x: Float[Array, "n p"], queries: Float[Array, "m p"], own: Int[Array, " m"], k: int) -> Found:
    """The squared distances and indices of each query's k nearest rows, other than the row `own`.

    A matrix product proposes candidates and their differences rank them. Where the rounding of the product could
    hide a nearer row, as in a tight cluster far from the centre, that query is searched again by differences alone.
    """
    n, width = x.shape
    count = min(n, k + 1 + SPARE)
    group = 1 << max(0, (n // count).bit_length() // 2) if n >= 16 * count else 1
    center = typical_row(x)
    table = with_norms(x - center)
    table = jnp.vstack([table, jnp.zeros((-n % group, width + 1), x.dtype).at[:, -1].set(jnp.finfo(x.dtype).max / 2)])

    def block(rows: tuple[Array, Array]) -> tuple[Found, Array]:
        queries, own = rows
        centered = queries - center
        norms = (centered**2).sum(1)
        scores, candidates = smallest_by_groups(scores_of(table, centered), count, group)
        found = rank(x, queries, own, candidates, k)
        return found, (count < n) & may_have_missed(found[0], scores[:, -1], norms, width)

    found, doubtful = map_blocks(block, (queries, own), max(64, block_size(n, min(2**22, 256 * n))))
    return redo_rows(
        lambda rows: nearest_in(direct_sq_distances(rows[0], x), rows[1], k), (queries, own), 16, doubtful, found
    )


def may_have_missed(squares: Float[Array, "b k"], score: Float[Array, " b"], norms: Array, width: int) -> Array:
    """Whether a row that was passed over, with at least this `score`, may be nearer than the last neighbour."""
    nearest_unseen = score + norms - product_error(norms, squares[:, -1], width)
    return squares[:, -1] * (1 - _TIE * eps(squares)) > jnp.maximum(nearest_unseen, 0)


def own_rows(x: Array, queries: Array | None) -> Int[Array, " m"]:
    """Which row of `x` each query is: itself if the rows are their own queries, otherwise none."""
    return jnp.arange(len(x), dtype=jnp.int32) if queries is None else jnp.full(len(queries), -1, jnp.int32)


def search_by(measure: Callable[[Array], Array], queries: Array, own: Array, k: int, cost: int) -> Found:
    """The k nearest by any `measure`, which maps queries to all their distances and holds `cost` numbers each."""
    return map_blocks(lambda rows: nearest_in(measure(rows[0]), rows[1], k), (queries, own), block_size(cost, 2**21))


def nearest_in(distances: Float[Array, "b n"], own: Int[Array, " b"], k: int) -> Found:
    """The k smallest entries of each row, other than the entry `own`."""
    return smallest(jnp.where(own[:, None] == jnp.arange(distances.shape[1])[None], jnp.inf, distances), k)


def rank(x: Array, queries: Array, own: Array, candidates: Array, k: int) -> Found:
    """The k nearest of each query's candidates by true distance. The row `own` and any beyond `x` come last."""
    void = (candidates == own[:, None]) | (candidates >= len(x))
    candidates = jnp.minimum(candidates, len(x) - 1)
    squares = jnp.where(void, jnp.inf, listed_sq_distances(x, queries, candidates))
    squares, order = smallest(squares, k)
    return squares, jnp.take_along_axis(candidates, order, 1, mode="promise_in_bounds")


def with_norms(rows: Float[Array, "n p"]) -> Array:
    """The rows with their squared norms as a last column, so that `scores_of` is one product."""
    return jnp.hstack([rows, (rows**2).sum(1, keepdims=True)])


def scores_of(table: Array, queries: Float[Array, "b p"]) -> Float[Array, "n b"]:
    """‖x‖² − 2xᵀq, the squared distance less ‖q‖², for a table made by `with_norms`."""
    return matmul(table, jnp.vstack([-2 * queries.T, jnp.ones((1, len(queries)), queries.dtype)]))
