"""Newton's method in a trust region, for many independent problems at once."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Float

from dimred._core.driver import Solver, iterate
from dimred._core.implicit import Linear, column_dots, implicit, solve_columns
from dimred._core.numerics import eps, safe_divide
from dimred._core.results import Record

_MOST_PRODUCTS = 300  # in one step
_PATIENCE = 40


class Iterate(Record):
    """The state of `minimum`. All but `n_steps` have a column for each problem.

    Attributes:
        radius: Of the trust region; 0 once rounding has ended the progress.
        gap: The decrease that the last full Newton step promised, which estimates how far the value is from its least.
        idle: The steps so far that promised less than the rounding of the value.
        n_steps: The gradients and the products with the Hessian so far.
    """

    point: Array
    value: Array
    gradient: Array
    radius: Array
    gap: Array
    idle: Array
    n_steps: Array

    @property
    def converged(self) -> Array:
        """Whether the gap is far below the rounding of the value, as it must be for a soft direction to be solved."""
        return self.gap <= eps(self.point) ** 1.3

    @property
    def running(self) -> Array:
        """Whether more steps can still help."""
        return (self.gap > eps(self.point) ** 1.5) & (self.idle < _PATIENCE) & (self.radius > eps(self.point))


def minimum(objective: Any, start: Float[Array, "size problems"], limit: ArrayLike, description: str = "") -> Iterate:
    """Descend on each column, to where rounding hides the gradient. `differentiable` attaches the derivative.

    L-BFGS stalls where rounding hides the value, with the soft directions of an ill-conditioned problem unsolved.

    Args:
        objective: A pytree with `value(point)`, one for each column, and `gradient(point)`. Values and the Hessian
            should be of the order of 1.
        start: A column for each problem.
        limit: The most gradients and products to spend.
        description: Names the progress bar.
    """
    return iterate(_TrustRegion(objective), _begin(*lax.stop_gradient((objective, start))), limit, description)


def differentiable(objective: Any, point: Array, converged: Array) -> Array:
    """A minimum `point`, with its derivative in the leaves of `objective`; that is NaN unless it `converged`."""

    def equation(point: Array, parameters: tuple[Any, Array]) -> Array:
        return parameters[0].gradient(point) * parameters[1]

    return implicit(equation, point, (objective, jnp.where(converged, 1, jnp.nan).astype(point.dtype)), solve_columns)


@jax.jit
def _begin(objective: Any, start: Array) -> Iterate:
    ones = jnp.ones_like(start[:1])
    value, gradient = objective.value(start).reshape(ones.shape), objective.gradient(start)
    return Iterate(start, value, gradient, ones / 4, ones + 0 * value, jnp.zeros(ones.shape, jnp.int32), jnp.int32(1))


class _TrustRegion(Solver):
    objective: Any

    def step(self, state: Iterate, stage: int) -> Iterate:
        _, hessian = jax.linearize(self.objective.gradient, state.point)
        move, promised, inside, count = _truncated_step(hessian, state)
        point = state.point + move
        value, gradient = self.objective.value(point).reshape(promised.shape), self.objective.gradient(point)
        # Where rounding hides the change in the value, the slopes at the two ends still give it.
        hidden = promised < 64 * eps(point) * jnp.maximum(jnp.abs(state.value), 1)
        gained = jnp.where(hidden, -column_dots(gradient + state.gradient, move) / 2, state.value - value)
        length = jnp.sqrt(column_dots(move, move))
        kept = state.running & (gained > 0.05 * promised)
        radius = jnp.where(gained > 0.6 * promised, jnp.maximum(state.radius, 2 * length), state.radius)
        radius = jnp.where(gained > 0.25 * promised, radius, length / 3)
        gap = jnp.where(inside, promised, jnp.where(promised > eps(point), 1, state.gap))
        moved = Iterate(
            jnp.where(kept, point, state.point),
            jnp.where(kept, value, state.value),
            jnp.where(kept, gradient, state.gradient),
            radius,
            gap,
            state.idle + (promised <= eps(point)),
            state.n_steps,
        )
        stalled = state.converged & moved.converged & (gap >= state.gap / 2)
        moved = moved.replace(radius=jnp.where(stalled, 0, radius))
        moved = jax.tree.map(lambda new, old: jnp.where(state.running, new, old) if new.ndim else new, moved, state)
        return moved.replace(n_steps=state.n_steps + count + 1)

    def done(self, state: Iterate) -> Array:
        return ~state.running.any()


def _truncated_step(hessian: Linear, state: Iterate) -> tuple[Array, Array, Array, Array]:
    """Conjugate gradients, up to the edge of the region (Steihaug, 1983).

    Returns the move, the decrease that it promises, whether it stayed inside, and the number of products.
    """
    first = column_dots(state.gradient, state.gradient)
    # Near the end, rounding in the stiff directions would hide a soft one from a loose solve.
    enough = first * jnp.where(first < 1e-8, 1e-7, jnp.minimum(jnp.sqrt(first), 1e-2))

    def step(carry: tuple[Array, ...]) -> tuple[Array, ...]:
        count, live, inside, move, promised, residual, direction, size = carry
        image = hessian(direction)
        curvature, squares, along = (column_dots(direction, other) for other in (image, direction, move))
        room = jnp.maximum(state.radius**2 - column_dots(move, move), 0)
        to_edge = safe_divide(room, along + jnp.sqrt(along**2 + squares * room))
        hits = live & ~(size < curvature * to_edge)
        length = jnp.where(hits, to_edge, jnp.where(live, size / curvature, 0))
        residual -= length * image
        new_size = column_dots(residual, residual)
        return (
            count + 1,
            live & ~hits & (new_size > enough),
            inside & ~hits,
            move + length * direction,
            promised + length * (size - length * curvature / 2),
            residual,
            jnp.where(live, residual + safe_divide(new_size, size) * direction, 0),
            new_size,
        )

    downhill, most = -state.gradient, min(len(state.point), _MOST_PRODUCTS)
    live, zero = state.running & (first > 0), jnp.zeros_like(first)
    start: tuple[Array, ...] = jnp.int32(0), live, zero == 0, 0 * downhill, zero, downhill, downhill, first
    count, _, inside, move, promised, *_ = lax.while_loop(lambda c: (c[0] < most) & c[1].any(), step, start)
    return move, promised, inside, count
