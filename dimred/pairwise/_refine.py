"""Lists of neighbours improved through the neighbours of those neighbours."""

import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from dimred._core import block_size, map_blocks, take
from dimred.pairwise._exact import Found, rank

_FEWEST = 10  # neighbours, below which theirs are too few to help
_GATHER_COST = 100  # rows that a matrix product measures in the time of one that is gathered


def refining_cost(k: int) -> float:
    """The rows that a search of blocks measures for a query in the time of `refine`; infinite if that is of no use."""
    return _GATHER_COST * k * k if k >= _FEWEST else float("inf")


def refine(x: Float[Array, "n p"], own: Int[Array, " n"], indices: Int[Array, "n k"]) -> Found:
    """Each row's k nearest among the rows that it lists and the rows that they list."""
    k = indices.shape[1]

    def block(rows: tuple[Array, Array, Array]) -> Found:
        queries, own, listed = rows
        candidates = jnp.sort(jnp.hstack([listed, take(indices, listed).reshape(len(listed), -1)]), stable=False)
        repeated = jnp.diff(candidates, prepend=-1) == 0
        return rank(x, queries, own, jnp.where(repeated, own[:, None], candidates), k)

    return map_blocks(block, (x, own, indices), block_size(k * k * x.shape[1], 2**20))
