"""LMNN's loss from the few pairs that matter.

The plain form evaluates k hinges for every pair of rows, nearly all of them 0. Finding the others first takes a
fraction of the time. Nothing is kept between evaluations, so every one of them counts all triplets.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from dimred._core import map_blocks
from dimred.losses._lmnn import LMNNLoss
from dimred.losses._pair_sums import column_gradient, pair_block, pair_rows
from dimred.pairwise._distances import listed_sq_distances
from dimred.pairwise._exact import scores_of, with_norms
from dimred.pairwise._select import smallest_by_groups

FEW_ROWS = 1500  # up to which the plain form is as quick
_LISTED, _GROUP = 16, 16


def screened(loss: LMNNLoss, z: Float[Array, "n d"]) -> tuple[Array, Float[Array, "n d"]]:
    """`loss(z)`. Most rows have fewer impostors than a short list holds; the rest are compared with every row."""
    own = jnp.arange(len(z), dtype=jnp.int32)

    def push(reach: Array) -> tuple[tuple[Array, Array], Array]:
        others, crowded = _impostors(loss, z, 1 + reach.max(1) + loss.smoothing / 2)
        squares, backward = jax.vjp(lambda z: listed_sq_distances(z, z, others), z)
        kept, slopes = loss.terms(reach, others)(squares, own)

        def add(sums: tuple[Any, Array, Array], chosen: Array) -> tuple[Any, Array, Array]:
            kept, on_rows, on_columns = pair_block(loss.terms(reach), z, chosen % len(z), chosen < len(z), False)
            return _put(sums[0], chosen, kept), _put(sums[1], chosen, on_rows), sums[2] + on_columns

        start = kept, jnp.zeros_like(z), jnp.zeros((z.shape[1] + 1, len(z)), z.dtype)
        kept, on_rows, on_columns = _fold_rows(add, start, crowded, pair_rows(z))
        return kept, backward(slopes)[0] + on_rows + column_gradient(z, on_columns)

    return loss.total(z, push)


def _impostors(loss: LMNNLoss, z: Array, radii: Float[Array, " n"]) -> tuple[Int[Array, "n m"], Bool[Array, " n"]]:
    """The rows of other classes within each row's squared radius, padded with itself, and where they are too many."""
    n, codes, far = len(z), loss.labels.codes, jnp.finfo(z.dtype).max / 2
    padding, table = -n % _GROUP, with_norms(z)
    limits = radii - table[:, -1]
    table = jnp.pad(table.at[:, -1].add(jnp.where(loss.labels.counts(z) > 0, 0, far)), [(0, padding), (0, 0)])
    table, classes = table.at[n:, -1].set(far), jnp.pad(codes, (0, padding))

    def scores(rows: Array) -> Array:
        return jnp.where(classes[:, None] == codes[rows][None], far, scores_of(table, z[rows]))

    def search(found: tuple[Array, Array], chosen: Array) -> tuple[Array, Array]:
        rows = chosen % n
        nearest, others = smallest_by_groups(scores(rows), _LISTED, _GROUP)
        inside = nearest < limits[rows][:, None]
        return _put(found, chosen, (jnp.where(inside & ~inside[:, -1:], others, rows[:, None]), inside[:, -1]))

    own, size = jnp.arange(n, dtype=jnp.int32), pair_rows(z)
    invaded = map_blocks(lambda rows: scores(rows).min(0), own, size) < limits
    return _fold_rows(search, (jnp.repeat(own[:, None], _LISTED, 1), jnp.zeros(n, bool)), invaded, size)


def _fold_rows(function: Callable[[Any, Array], Any], start: Any, where: Bool[Array, " n"], size: int) -> Any:
    """Fold `function` over blocks of the numbers of the rows `where`. The last block is padded with n."""
    n = len(where)
    chosen = jnp.nonzero(where, size=n + -n % size, fill_value=n)[0].astype(jnp.int32).reshape(-1, size)
    return lax.fori_loop(0, -(-where.sum() // size), lambda block, carry: function(carry, chosen[block]), start)


def _put(arrays: Any, chosen: Array, rows: Any) -> Any:
    return jax.tree.map(lambda old, new: old.at[chosen].set(new, mode="drop"), arrays, rows)
