"""Gradient descent on a map, with momentum and a gain for each coordinate."""

import functools
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from dimred._core import Record, Solver, add_up, brief_jit, safe_divide, safe_sqrt, static
from dimred.graph import Graph
from dimred.losses._attraction import Affinities, Springs, pull, springs
from dimred.losses._costs import Cost
from dimred.losses._exact_repulsion import push, quick_extent, quick_push
from dimred.losses._grid_repulsion import BORDER, extent, grid_over, repulsion
from dimred.losses._repulsion import log_normalizer
from dimred.losses._split_repulsion import split_over
from dimred.neighbor_embedding._schedule import Schedule

START_DEVIATION = 1e-4

_LONGEST_MOVE = 5.0
_STEPS_A_ROUND = 5
_ROOM = 1.15  # for the growth of the map during a round
_REACH = 7 / 8  # over 1 / _ROOM, so that it spans the map as the round starts
_SPACING = {1: 0.8, 2: 0.8, 3: 1.2}  # the coarsest at the end, in kernel widths
_GRID_SIZES = {
    1: (1024, 8192, 65536),
    2: (96, 192, 320, 448, 640, 1024, 2048, 4096),
    3: (24, 48, 72, 96, 128, 192, 256),
}


class State(Record):
    """A descent in progress.

    Attributes:
        embedding: The n×d map.
        velocity: The last move.
        gains: A factor on each coordinate's step, which grows while its gradient keeps its sign.
        n_steps: The steps taken.
        residual: ‖attraction + repulsion‖ / ‖attraction‖ in the last of them; 1 before the first.
    """

    embedding: Array
    velocity: Array
    gains: Array
    n_steps: Array
    residual: Array


def at_rest(z: Float[Array, "n d"], n_steps: Any = 0) -> State:
    """The state from which a descent sets out."""
    return State(z, jnp.zeros_like(z), jnp.ones_like(z), jnp.asarray(n_steps, jnp.int32), jnp.ones((), z.dtype))


def update(
    state: State,
    together: Array,
    away: Array,
    exaggeration: Array,
    momentum: Array,
    rate: Array,
    longest_step: Array | None,
) -> State:
    """One step of `rate` on a quarter of the gradient, as is the custom, and no more than `longest_step` with gains."""
    z, velocity, gains = state.embedding, state.velocity, state.gains
    together = exaggeration * together
    gradient = together + away
    residual = safe_sqrt(safe_divide((gradient**2).sum(), (together**2).sum()))
    gains = jnp.maximum(jnp.where(gradient * velocity < 0, gains + 0.2, gains * 0.8), 0.01)
    if longest_step is not None:
        gains = jnp.minimum(gains, longest_step[:, None] / (exaggeration * rate))
    velocity = momentum * velocity - rate / 4 * gains * gradient
    squares = add_up(column**2 for column in velocity.T)
    velocity *= _LONGEST_MOVE * lax.rsqrt(jnp.maximum(squares, _LONGEST_MOVE**2))[:, None]
    return State(z + velocity, velocity, gains, state.n_steps + 1, residual)


def stable_step(cost: Cost, edges: Graph) -> Array | None:
    """The longest step for each point of a Gaussian map, whose springs never slacken and would throw it further."""
    if not cost.gaussian:
        return None
    degrees = edges.row_sums() / 2
    return 1 / jnp.maximum(degrees, degrees.mean() / 4)


class Descent(Solver):
    """The tuned descent. Its stages are ever larger grids, and last the split or exact repulsion, which fit any map.

    Attributes:
        shares: The share of the weight in the first pass of `springs`, in the first two, and so on.
        split: Whether a map that outgrows the grids keeps the largest for its far field.
        rough: Whether to work with no more than the schedule's `detail`.
    """

    cost: Cost
    springs: Springs
    shares: Array
    rows: Array
    longest_step: Array | None
    schedule: Schedule
    free: Array | None
    grid_sizes: tuple[int, ...] = static()
    split: bool = static()
    rough: bool = static()

    @property
    def n_stages(self) -> int:
        """One for each grid, then the split repulsion, or the quick exact one and the careful one."""
        return len(self.grid_sizes) + (1 if self.split else 2)

    def stage(self, state: State) -> Array:
        """The smallest grid that is fine enough, or else the quickest sum that is accurate."""
        n, n_axes = state.embedding.shape
        widths = _ROOM * extent(state.embedding) / self.cost.width()
        spacing = _SPACING.get(n_axes, 1) * (self.schedule.detail(state.n_steps, n)[1] if self.rough else 1)
        outgrown = (widths / spacing + BORDER > jnp.array(self.grid_sizes, widths.dtype)).sum(dtype=jnp.int32)
        return outgrown + ((outgrown == len(self.grid_sizes)) & (widths > quick_extent(n)) & (not self.split))

    def done(self, state: State) -> Array:
        """Invalid input shows as NaN, on which no more steps are spent."""
        return jnp.isnan(state.embedding[0, 0])

    def step(self, state: State, stage: int) -> State:
        """A few steps that share a grid."""
        count = jnp.minimum(_STEPS_A_ROUND, self.schedule.end - state.n_steps)
        push_apart = self._push(state.embedding, stage)

        def one(_: Array, state: State) -> State:
            z = state.embedding
            exaggeration, momentum, rate = self.schedule.at(state.n_steps, len(z), self.cost)
            together, away = self._pull(z, state.n_steps), push_apart(z)
            if self.free is not None:
                together, away = together * self.free[:, None], away * self.free[:, None]
            return update(state, together, away, exaggeration, momentum, rate, self.longest_step)

        state = lax.fori_loop(jnp.int32(0), count, one, state)
        return _kept_open(state) if self.free is None else state

    def log_normalizer(self, z: Array, grid: bool) -> Array:
        """That of the finished map, to the accuracy of a reported cost."""
        if grid and self.split:
            return split_over(z, extent(z), self.grid_sizes[-1], self.cost).repulsion(z)[0]
        return log_normalizer(z, self.cost, self.rows, None, grid)

    def _push(self, start: Array, stage: int) -> Callable[[Array], Array]:
        """The repulsion of the maps near `start`."""
        length = _ROOM * extent(start)
        if stage < len(self.grid_sizes):
            grid = grid_over(length, self.grid_sizes[stage], start.shape[1], self.cost, _REACH)
            return lambda z: repulsion(z, grid, self.cost, self.rows)[1]
        if self.split:
            split = split_over(start, length, self.grid_sizes[-1], self.cost)
            return lambda z: split.repulsion(z)[1]
        exact = quick_push if stage == len(self.grid_sizes) else push
        return lambda z: exact(z, self.cost, self.rows)

    def _pull(self, z: Array, step: Array) -> Array:
        if not self.rough:
            return pull(z, self.springs, self.cost)
        last = (self.shares[:-1] < self.schedule.detail(step, len(z))[0]).sum(dtype=jnp.int32)
        return pull(z, self.springs, self.cost, last + 1) / self.shares[last]


@functools.partial(brief_jit, static_argnames=("n_axes", "grid", "rough"))
def descent_on(
    p: Affinities, cost: Cost, schedule: Schedule, free: Array | None, n_axes: int, grid: bool, rough: bool
) -> Descent:
    """The descent on KL(P‖Q), with or without a `grid`."""
    layout = springs(p.edges)
    shares = jnp.cumsum(layout.weights.sum(3).sum((1, 2)))
    split = grid and n_axes == 3 and not cost.gaussian
    sizes = _grid_sizes(len(p.rows), n_axes, split, cost.cauchy) if grid else ()
    longest_step = stable_step(cost, p.edges)
    return Descent(cost, layout, shares / shares[-1], p.rows, longest_step, schedule, free, sizes, split, rough)


def _grid_sizes(n_rows: int, n_axes: int, split: bool, cauchy: bool) -> tuple[int, ...]:
    """The grids that a map of this many points can need and gain from."""
    sizes = _GRID_SIZES[n_axes]
    pairs_a_cell = 200 if n_axes == 3 else 90 if cauchy else 16  # that cost as much; other kernels need an exp a pair
    most = 8 * n_rows if split else min(256 * n_rows, n_rows**2 // pairs_a_cell)
    return tuple(size for size in sizes if size <= sizes[1 if n_axes == 3 else 0] or size**n_axes <= most)


def nearby_order(z: Float[Array, "n d"]) -> Array:
    """The rows along a Z-shaped curve through the first two axes, so that neighbours lie near each other in memory."""
    plane = z[:, :2] - z[:, :2].mean(0, keepdims=True)
    cells = ((jnp.tanh(safe_divide(plane, 1.5 * plane.std(0, keepdims=True))) + 1) * 127.9).astype(jnp.int32)
    bits = ((column >> bit & 1) << (2 * bit + axis) for axis, column in enumerate(cells.T) for bit in range(8))
    return jnp.argsort(add_up(bits)).astype(jnp.int32)


def _kept_open(state: State) -> State:
    """Centre the map, and widen any axis that has shrunk below its size at the start.

    Exaggeration contracts data without clusters step by step, until in float32 the map would be a single point.
    """
    z = state.embedding - state.embedding.mean(0, keepdims=True)
    growth = jnp.maximum(safe_divide(START_DEVIATION, jnp.sqrt((z * z).mean(0, keepdims=True))), 1)
    return state.replace(embedding=z * growth, velocity=state.velocity * growth)
