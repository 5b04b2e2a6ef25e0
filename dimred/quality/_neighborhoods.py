"""How well an embedding keeps each row's neighbours."""

from typing import Any

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from dimred._core import Faults, as_count, as_data, block_size, checked, map_blocks
from dimred.pairwise._distances import careful_sq_distances, row_faults
from dimred.pairwise._exact import nearest_in
from dimred.pairwise._pruned import search_exactly


def trustworthiness(x: Any, z: Any, k: int = 10) -> Array:
    """How far the k nearest rows in `z` are also near in `x`: 1 if they all are, and about 0.5 for a random map.

    1 − 2 ∑_i ∑_j max(0, r_ij − k) / (nk(2n − 3k − 1)), over the k nearest j in `z`, with r_ij the rank of j by its
    distance from i in `x` (Venna and Kaski, 2001). Ties are ranked in row order. It takes O(n²(p + k)) time.

    >>> float(trustworthiness([[0], [1], [3], [7], [15]], [[0], [1], [3], [7], [20]], 2))
    1.0
    """
    return _rank_score(*_arguments(x, z, k, ranked=True), swap=False)


def continuity(x: Any, z: Any, k: int = 10) -> Array:
    """How far the k nearest rows in `x` stay near in `z`: `trustworthiness` with the two exchanged."""
    return _rank_score(*_arguments(x, z, k, ranked=True), swap=True)


def neighbor_recall(x: Any, z: Any, k: int = 10) -> Array:
    """The share of each row's k nearest rows in `x` that are among its k nearest in `z`, by exact searches.

    >>> float(neighbor_recall([[0], [1], [3], [7]], [[0], [1], [9], [10]], 1))
    0.75
    """
    return _recall(*_arguments(x, z, k, ranked=False))


def _arguments(x: Any, z: Any, k: int, ranked: bool) -> tuple[Array, Array, int]:
    x, z = as_data("x", x), as_data("z", z)
    if len(x) != len(z):
        raise ValueError(f"`x` has {len(x)} rows, but `z` has {len(z)}.")
    most, limit = ((len(x) - 1) // 2, "under half of the rows") if ranked else (len(x) - 1, "the other rows")
    return *lax.stop_gradient((x, z)), as_count("k", k, most, limit)


@checked("k", "swap")
def _rank_score(x: Array, z: Array, k: int, swap: bool) -> tuple[Array, Faults]:
    ranked, listed = (z, x) if swap else (x, z)
    n = len(x)
    everyone = jnp.arange(n, dtype=jnp.int32)

    def excess(rows: tuple[Array, Array, Array]) -> Array:
        in_ranked, in_listed, own = rows
        _, neighbors = nearest_in(careful_sq_distances(in_listed, listed, own), own, k)
        squares = jnp.where(own[:, None] == everyone[None], jnp.inf, careful_sq_distances(in_ranked, ranked, own))

        def rank(neighbor: Array) -> Array:
            theirs = jnp.take_along_axis(squares, neighbor[:, None], 1)
            before = jnp.where(everyone[None] < neighbor[:, None], squares <= theirs, squares < theirs)
            return before.sum(1, dtype=jnp.int32) + 1

        return jnp.maximum(lax.map(rank, neighbors.T) - k, 0).astype(x.dtype).mean(0)

    mean_excess = map_blocks(excess, (ranked, listed, everyone), max(32, block_size(n, 2**21))).mean()
    return 1 - 2 * mean_excess / (2 * n - 3 * k - 1), row_faults(x=x, z=z)


@checked("k")
def _recall(x: Array, z: Array, k: int) -> tuple[Array, Faults]:
    own = jnp.arange(len(x), dtype=jnp.int32)
    lists = [search_exactly(rows, None, own, k)[1] for rows in (x, z)]
    both = jnp.sort(jnp.hstack(lists), axis=1)
    return (both[:, 1:] == both[:, :-1]).sum(1, dtype=x.dtype).mean() / k, row_faults(x=x, z=z)
