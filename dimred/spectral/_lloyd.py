"""Lloyd's iteration."""

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from dimred._core import (
    Record,
    Solver,
    block_size,
    map_blocks,
    map_shards,
    matmul,
    partitioned,
    redo_rows,
    row_numbers,
    safe_divide,
    static,
    sum_blocks,
    sum_shards,
    take,
    take_rows,
)
from dimred.pairwise._distances import NARROW, direct_sq_distances, product_error, typical_row

_DOUBT = 1e-3  # rounding, as a share of the squared distance, beyond which a row is assigned from differences
_GROUP = 8  # rows, of which one takes part in the quick steps
_QUICK_STEPS = 8


class Centers(Record):
    """The state of the iteration. `residual` is the share of the inertia that the last move of the centres gained."""

    centers: Array
    inertia: Array
    residual: Array
    n_steps: Array


class Lloyd(Solver):
    """Assign each row to its nearest centre, and move each centre to the mean of its rows.

    Only rows near a border change cluster. So if `quick`, each step is followed by some that reassign just those,
    which lower the inertia nearly as much for a fraction of the cost.
    """

    x: Array
    weights: Array
    tolerance: Array
    quick: bool = static(default=False)

    def step(self, state: Centers, stage: int) -> Centers:
        """One move. An empty cluster moves to one of the rows that are worst served."""
        return partitioned(Lloyd._step)(self, state)

    def _step(self, state: Centers) -> Centers:
        labels, squares, margins = map_shards(_assign, self.x, state.centers)
        counts, shifts = mean_offsets(self.x, self.weights, labels, state.centers)
        inertia = (self.weights * squares).sum()

        def revive() -> tuple[Array, Array]:
            worst, rows = lax.top_k(jnp.where(self.weights > 0, squares, 0), len(counts))
            turn = jnp.maximum(jnp.cumsum(counts == 0) - 1, 0)
            moved = (counts == 0) & (worst[turn] > 0)
            return jnp.where(moved[:, None], take_rows(self.x, rows[turn]), means), moved.any()

        means = state.centers + shifts
        centers, moved = lax.cond((counts == 0).any(), revive, lambda: (means, jnp.bool_(False)))
        residual = jnp.where(moved, 1, safe_divide((counts * (shifts**2).sum(1)).sum(), inertia))
        if self.quick:
            n_quick = jnp.where(moved | ~(residual > self.tolerance), 0, _QUICK_STEPS)
            centers = _quick_steps(*self._borderline(labels, margins), centers, counts, n_quick)
        return Centers(centers, inertia, residual, state.n_steps + 1)

    def _borderline(self, labels: Array, margins: Array) -> tuple[Array, Array, Array]:
        """The row nearest a border from each few in a row, which needs no sort; with its weight and its label."""
        margins = jnp.where(self.weights > 0, margins, jnp.inf)
        groups = jnp.pad(margins, (0, -len(margins) % _GROUP), constant_values=jnp.inf).reshape(-1, _GROUP)
        chosen = _GROUP * row_numbers(groups) + groups.argmin(1).astype(jnp.int32)

        def local(rows: tuple[Array, ...], chosen: Array) -> tuple[Array, ...]:
            x, weights, labels, numbers = rows
            size = min(len(x) // _GROUP + 2, len(chosen))  # a shard may begin and end inside a group
            places = lax.dynamic_slice_in_dim(chosen, numbers[0] // _GROUP, size) - numbers[0]
            inside = jnp.clip(places, 0, len(x) - 1)
            return take(x, inside), jnp.where(places == inside, take(weights, inside), 0), take(labels, inside)

        return map_shards(local, (self.x, self.weights, labels, row_numbers(self.x)), chosen)

    def done(self, state: Centers) -> Array:
        """Whether the last move gained next to nothing."""
        return ~(state.residual > self.tolerance)


def unmoved(centers: Float[Array, "k p"]) -> Centers:
    """The state before the first step."""
    return Centers(centers, jnp.zeros((), centers.dtype), jnp.full((), jnp.inf, centers.dtype), jnp.int32(0))


def assign(x: Float[Array, "n p"], centers: Float[Array, "k p"]) -> tuple[Int[Array, " n"], Float[Array, " n"]]:
    """Each row's nearest centre, and its squared distance to within a thousandth."""
    return map_shards(lambda *arguments: _assign(*arguments)[:2], x, centers)


def _assign(x: Array, centers: Array) -> tuple[Array, Array, Array]:
    """`assign`, and roughly by how much the next nearest centre's squared distance is larger."""
    k, width = centers.shape
    size = max(64, block_size(k + width, 2**18))

    def first_smallest(scores: Array) -> tuple[Array, Array, Array]:
        # Two minima down the columns vectorise, and take half the time of an argmin.
        least = scores.min(0)
        places = jnp.where(scores == least[None], jnp.arange(k, dtype=jnp.float32)[:, None], k - 1).min(0)
        margins = jnp.where(scores == least[None], jnp.inf, scores).min(0) - least
        return places.astype(jnp.int32), least, margins

    def directly(rows: Array) -> tuple[Array, Array, Array]:
        return first_smallest(direct_sq_distances(centers, rows))

    if width <= NARROW:
        return map_blocks(directly, x, size)
    origin = typical_row(centers)
    places = centers - origin

    def by_product(rows: Array) -> tuple[tuple[Array, Array], Array, Array]:
        rows -= origin
        # `scores_of` would transpose the rows, which is a large share of the work beside so few centres.
        labels, scores, margins = first_smallest((places * places).sum(1, keepdims=True) - matmul(2 * places, rows.T))
        norms = (rows * rows).sum(1)
        squares = jnp.maximum(scores + norms, 0)
        return (labels, squares), margins, product_error(norms, squares, width) > _DOUBT * squares

    found, margins, doubtful = map_blocks(by_product, x, size)
    return *redo_rows(lambda rows: directly(rows)[:2], x, 128, doubtful, found), margins


def _quick_steps(x: Array, weights: Array, labels: Array, means: Array, counts: Array, n_steps: Array) -> Array:
    """Lloyd's steps in which only these rows may leave their clusters, which have these `means` and `counts`."""
    counts_before, sums_before = sum_shards(_offsets, (x, weights, labels), means)

    def step(_: Array, centers: Array) -> Array:
        counts_now, sums_now = sum_shards(_offsets, (x, weights, assign(x, centers)[0]), means)
        totals = counts + (counts_now - counts_before)
        shifts = safe_divide(sums_now - sums_before, totals[:, None])
        return jnp.where((totals > _DOUBT * counts)[:, None], means + shifts, centers)  # not if all but emptied

    return lax.fori_loop(0, n_steps, step, means)


def mean_offsets(x: Array, weights: Array, labels: Array, centers: Array) -> tuple[Array, Array]:
    """Each cluster's weight, and the mean of its rows less its centre, which keeps its digits far from the origin."""
    counts, sums = sum_shards(_offsets, (x, weights, labels), centers)
    return counts, safe_divide(sums, counts[:, None])


def _offsets(rows: tuple[Array, Array, Array], centers: Array) -> tuple[Array, Array]:
    (x, weights, labels), k = rows, len(centers)

    def block(rows: tuple[Array, Array, Array], fresh: Array) -> Array:
        x, weights, labels = rows
        return jax.ops.segment_sum((x - take(centers, labels)) * jnp.where(fresh, weights, 0)[:, None], labels, k)

    sums = sum_blocks(block, (x, weights, labels), max(k, block_size(x.shape[1], 2**17)))
    return jax.ops.segment_sum(weights, labels, k), sums
