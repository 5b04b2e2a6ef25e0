"""L-BFGS as a solver for the iteration driver."""

from typing import Any

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike

from dimred._core.compiling import brief_jit
from dimred._core.driver import Solver, iterate
from dimred._core.numerics import eps
from dimred._core.results import Record, static

_DECREASE, _CURVATURE = 1e-4, 0.9  # the constants of Wolfe's conditions
_FIRST_MOVE = 0.1  # of the size of the start
_PATIENCE = 25  # evaluations without progress, and a tenth of those made so far


class Line(Record):
    """A search along `direction`: the next `length` to try, between one too short and one too long."""

    direction: Array
    length: Array
    low: Array
    high: Array


class Descent(Record):
    """The state of `LBFGS`.

    Attributes:
        point: The last point accepted.
        value: The objective there.
        gradient: Its gradient there.
        residual: ‖gradient‖·‖point‖ / |value|: the share by which the value changes for each share that the point does.
        n_steps: The evaluations of the objective so far.
        idle: How many of the last of them brought neither a new least value nor a new least residual.
        trend: A moving average of the values, which lags behind them for as long as they fall.
    """

    point: Array
    value: Array
    gradient: Array
    residual: Array
    n_steps: Array
    idle: Array
    least_value: Array
    least_residual: Array
    first_value: Array
    trend: Array
    line: Line
    history: Any


class LBFGS(Solver):
    """Minimise a smooth function of one array, with optax's L-BFGS directions.

    A step is one evaluation, whether it ends a line search or not. So the objective is compiled once, where optax's
    own search holds three copies of it, and under `vmap` no problem waits for another's search. Where rounding hides
    the change in the value, the slope decides (Hager and Zhang's approximate Wolfe conditions). The descent stops at
    the tolerance, or when neither the value nor the residual falls any more.

    Attributes:
        objective: A callable pytree that maps a point to its value and gradient.
        tolerance: The residual at which to stop; 0 goes on as far as rounding allows.
        least_size: Stands for ‖point‖ in the residual, and in the first move, if the point is smaller.
        least_scale: Stands for |value| in the residual if the value is smaller: for a minimum that may be 0.
        least_gain: If given, stop too once the last five moves or so gained less than this share of the whole gain.
            That is a good point, but need not be near a stationary one.
        memory: The number of past steps that shape a direction.
    """

    objective: Any
    tolerance: Any
    least_size: Any = 1.0
    least_scale: Any = 0.0
    least_gain: Any = None
    memory: int = static(default=20)

    @brief_jit
    def start(self, point: Array) -> Descent:
        """The state before the first evaluation, which is at `point`."""
        zero, infinity, none = jnp.zeros((), point.dtype), jnp.full((), jnp.inf, point.dtype), jnp.zeros_like(point)
        history = self._directions().init(point)
        history = history._replace(weights_memory=history.weights_memory.astype(point.dtype))
        line = Line(none, zero, zero, infinity)
        unknown = dict.fromkeys(
            ["value", "residual", "least_value", "least_residual", "first_value", "trend"], infinity
        )
        counts = dict.fromkeys(["n_steps", "idle"], jnp.int32(0))
        return Descent(point=point, gradient=none, line=line, history=history, **unknown, **counts)

    def step(self, state: Descent, stage: int) -> Descent:
        """Evaluate the next point on the line, and either move there or try another length."""
        line = state.line
        point = state.point + line.length * line.direction
        value, gradient = self.objective(point)
        before, after = (state.gradient * line.direction).sum(), (gradient * line.direction).sum()
        rise = value - state.value
        hidden = rise <= eps(point) ** (2 / 3) * self._scale(state.value)
        short_enough = (rise <= _DECREASE * line.length * before) | (hidden & (after <= -0.8 * before))
        short_enough &= jnp.isfinite(value) & jnp.isfinite(after)
        state = state.replace(n_steps=state.n_steps + 1, idle=state.idle + 1)
        return lax.cond(
            (state.n_steps == 1) | (short_enough & (after >= _CURVATURE * before)),
            lambda: self._moved(state, point, value, gradient),
            lambda: state.replace(line=_narrowed(line, short_enough, rise, before)),
        )

    def done(self, state: Descent) -> Array:
        """Whether the tolerance is met, progress has ended, or the objective is not a number."""
        return ~(state.residual > self.tolerance) | self._stalled(state) | self._levelled(state)

    def converged(self, state: Descent) -> Array:
        """Whether a rule for stopping is met, or rounding ended the descent at a residual below ε^(1/3)."""
        rounded = self._stalled(state) & (state.residual <= eps(state.point) ** (1 / 3))
        return (state.residual <= self.tolerance) | self._levelled(state) | rounded

    def _moved(self, state: Descent, point: Array, value: Array, gradient: Array) -> Descent:
        size = jnp.maximum(jnp.linalg.norm(point), self.least_size)
        slope = jnp.linalg.norm(gradient / jnp.maximum(self._scale(value), jnp.finfo(point.dtype).tiny))
        residual = (slope * size).astype(point.dtype)
        uphill, history = self._directions().update(gradient, state.history, point)
        length = jnp.where(state.n_steps == 1, _FIRST_MOVE * size / jnp.linalg.norm(uphill), 1).astype(point.dtype)
        lower = value + 4 * eps(point) * self._scale(value) < state.least_value
        flatter = residual < 0.99 * state.least_residual
        return Descent(
            point=point,
            value=value,
            gradient=gradient,
            residual=residual,
            n_steps=state.n_steps,
            idle=jnp.where(lower | flatter, 0, state.idle),
            least_value=jnp.where(lower, value, state.least_value),
            least_residual=jnp.where(flatter, residual, state.least_residual),
            first_value=jnp.where(state.n_steps == 1, value, state.first_value),
            trend=jnp.where(state.n_steps == 1, value, 0.8 * state.trend + 0.2 * value),
            line=Line(-uphill, length, jnp.zeros_like(length), jnp.full_like(length, jnp.inf)),
            history=history,
        )

    def _stalled(self, state: Descent) -> Array:
        return state.idle > _PATIENCE + state.n_steps // 10

    def _levelled(self, state: Descent) -> Array:
        if self.least_gain is None:
            return jnp.bool_(False)
        return state.trend - state.value < self.least_gain * (state.first_value - state.value)

    def _scale(self, value: Array) -> Array:
        return jnp.maximum(jnp.abs(value), self.least_scale)

    def _directions(self) -> Any:
        import optax  # `import dimred` does not pay for it

        return optax.scale_by_lbfgs(self.memory)


def minimize(solver: LBFGS, start: Array, limit: ArrayLike, description: str = "") -> Descent:
    """Descend from `start` for at most `limit` evaluations. The result has no derivative; see `implicit`."""
    return iterate(solver, solver.start(lax.stop_gradient(start)), limit, description)


def _narrowed(line: Line, short_enough: Array, rise: Array, slope: Array) -> Line:
    """The search after a length that was too short, or too long: then the next is at the least of a parabola."""
    low, high = jnp.where(short_enough, line.length, line.low), jnp.where(short_enough, line.high, line.length)
    drop = -slope * line.length
    share = jnp.where(low > 0, 0.5, jnp.clip(jnp.nan_to_num(drop / (2 * (rise + drop))), 0.1, 0.5))
    return Line(line.direction, jnp.where(jnp.isinf(high), 4 * low, low + share * (high - low)), low, high)
