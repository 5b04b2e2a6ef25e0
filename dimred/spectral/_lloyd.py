"""Lloyd's iteration, and its k-means++ start."""

import functools
import math

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from dimred._core import Record, Solver, block_size, map_blocks, redo_rows, safe_divide, sum_blocks, take
from dimred.pairwise._distances import NARROW, direct_sq_distances, product_error, typical_row
from dimred.pairwise._exact import scores_of, with_norms

_DOUBT = 1e-3  # rounding, as a share of the squared distance, beyond which a row is assigned from differences


class Centers(Record):
    """The state of the iteration. `residual` is the share of the inertia that the last move of the centres gained."""

    centers: Array
    inertia: Array
    residual: Array
    n_steps: Array


class Lloyd(Solver):
    """Assign each row to its nearest centre, and move each centre to the mean of its rows."""

    x: Array
    weights: Array
    tolerance: Array

    def step(self, state: Centers, stage: int) -> Centers:
        """One move. An empty cluster moves to one of the rows that are worst served."""
        k = len(state.centers)
        labels, squares = assign(self.x, state.centers)
        counts, shifts = mean_offsets(self.x, self.weights, labels, state.centers)
        inertia = (self.weights * squares).sum()
        worst, rows = lax.top_k(jnp.where(self.weights > 0, squares, 0), k)
        turn = jnp.maximum(jnp.cumsum(counts == 0) - 1, 0)
        moved = (counts == 0) & (worst[turn] > 0)
        centers = jnp.where(moved[:, None], self.x[rows[turn]], state.centers + shifts)
        gain = safe_divide((counts * (shifts**2).sum(1)).sum(), inertia)
        return Centers(centers, inertia, jnp.where(moved.any(), 1, gain), state.n_steps + 1)

    def done(self, state: Centers) -> Array:
        """Whether the last move gained next to nothing."""
        return ~(state.residual > self.tolerance)


def unmoved(centers: Float[Array, "k p"]) -> Centers:
    """The state before the first step."""
    return Centers(centers, jnp.zeros((), centers.dtype), jnp.full((), jnp.inf, centers.dtype), jnp.int32(0))


def assign(x: Float[Array, "n p"], centers: Float[Array, "k p"]) -> tuple[Int[Array, " n"], Float[Array, " n"]]:
    """Each row's nearest centre, and its squared distance to within a thousandth."""
    k, width = centers.shape
    size = max(64, block_size(k + width, 2**18))

    def first_smallest(scores: Array) -> tuple[Array, Array]:
        # Two minima down the columns vectorise, and take half the time of an argmin.
        least = scores.min(0)
        places = jnp.where(scores == least[None], jnp.arange(k, dtype=jnp.float32)[:, None], k - 1).min(0)
        return places.astype(jnp.int32), least

    def directly(rows: Array) -> tuple[Array, Array]:
        return first_smallest(direct_sq_distances(centers, rows))

    if width <= NARROW:
        return map_blocks(directly, x, size)
    origin = typical_row(centers)
    table = with_norms(centers - origin)

    def by_product(rows: Array) -> tuple[tuple[Array, Array], Array]:
        rows -= origin
        labels, scores = first_smallest(scores_of(table, rows))
        norms = (rows * rows).sum(1)
        squares = jnp.maximum(scores + norms, 0)
        return (labels, squares), product_error(norms, squares, width) > _DOUBT * squares

    found, doubtful = map_blocks(by_product, x, size)
    return redo_rows(directly, x, 128, doubtful, found)


def mean_offsets(x: Array, weights: Array, labels: Array, centers: Array) -> tuple[Array, Array]:
    """Each cluster's weight, and the mean of its rows less its centre, which keeps its digits far from the origin."""
    k = len(centers)
    counts = jax.ops.segment_sum(weights, labels, k)

    def block(rows: tuple[Array, Array, Array], fresh: Array) -> Array:
        x, weights, labels = rows
        return jax.ops.segment_sum((x - take(centers, labels)) * jnp.where(fresh, weights, 0)[:, None], labels, k)

    sums = sum_blocks(block, (x, weights, labels), max(k, block_size(x.shape[1], 2**17)))
    return counts, safe_divide(sums, counts[:, None])


@functools.partial(jax.jit, static_argnames="k")
def plus_plus(key: Array, x: Float[Array, "n p"], weights: Float[Array, " n"], k: int) -> Centers:
    """Greedy k-means++: of a few rows drawn in proportion to their cost, take the one that lowers the inertia most."""
    x, weights = lax.stop_gradient((x, weights))
    trials = 2 + int(math.log(k))
    origin = typical_row(x)
    table = with_norms(x - origin)

    def add(squares: Array, turn: tuple[Array, Array]) -> tuple[Array, Array]:
        key, is_first = turn
        costs = weights * squares
        candidates = x[jax.random.choice(key, len(x), (trials,), p=jnp.where(is_first | ~costs.any(), weights, costs))]
        centered = candidates - origin
        rough = jnp.maximum(scores_of(table, centered) + (centered**2).sum(1)[None], 0)
        best = candidates[jnp.argmin((weights[:, None] * jnp.minimum(rough, squares[:, None])).sum(0))]
        return jnp.minimum(squares, ((x - best[None]) ** 2).sum(1)), best

    unserved = jnp.full(len(x), jnp.finfo(x.dtype).max, x.dtype)
    return unmoved(lax.scan(add, unserved, (jax.random.split(key, k), jnp.arange(k) == 0))[1])
