"""The descent on a linear map W of the rows, and the derivative of the point at which it ends."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from dimred._core import (
    Faults,
    Record,
    Status,
    as_count,
    as_option,
    eps,
    fault,
    implicit,
    matmul,
    solve_definite,
    static,
    with_derivative_of,
    within,
)
from dimred._core.minimize import LBFGS, Descent, minimize

MAX_STEPS = 5000
_FEW_ROWS = 1000  # up to which a tight solution takes a fraction of a second
_LOOSE, _LEAST_GAIN = 1e-2, 5e-3
_POLISH_STEPS = 10_000
_NEAR = 0.1  # of ‖W‖


class Objective(Record):
    """Maps W to loss(rows · Wᵀ) + ridge·‖W‖², and its gradient.

    Attributes:
        loss: Maps codes to a value and its gradient. Rotating the codes must not change it.
        rows: n×p, centred.
        ridge: Its weight.
        least_size: A ‖W‖ too small for a solution, by which the gradient is judged near 0.
        quick: If given, `quick(loss, codes)` is a faster `loss(codes)` that need have no derivative.
    """

    loss: Any
    rows: Array
    ridge: Any
    least_size: Any = 1.0
    quick: Callable[[Any, Array], tuple[Array, Array]] | None = static(default=None)

    def __call__(self, point: Float[Array, "d p"]) -> tuple[Array, Float[Array, "d p"]]:
        codes = matmul(self.rows, point.T)
        value, gradient = self.loss(codes) if self.quick is None else self.quick(self.loss, codes)
        return value + self.penalty(point), matmul(gradient.T, self.rows) + 2 * self.ridge * point

    def plain_loss(self, point: Float[Array, "d p"]) -> Array:
        """The loss alone, in the form that has derivatives."""
        return self.loss(matmul(self.rows, point.T))[0]

    def penalty(self, point: Float[Array, "d p"]) -> Array:
        """The part of the value that is not the loss."""
        return self.ridge * (point**2).sum()


class Rule(Record):
    """When to stop, and the residual that is good enough if the steps run out first."""

    tolerance: Array
    enough: Array
    least_gain: Any
    max_steps: Any

    def solver(self, objective: Objective) -> LBFGS:
        """L-BFGS with this rule."""
        return LBFGS(objective, self.tolerance, objective.least_size, least_gain=self.least_gain)

    def descend(self, objective: Objective, start: Array, name: str) -> Descent:
        """Minimise, without a derivative."""
        return minimize(self.solver(objective), start, self.max_steps, name)

    def faults(self, objective: Objective, end: Descent) -> Faults:
        """Check the tolerance, and that the descent met it."""
        solver = self.solver(objective)
        # Every loss here is made of terms of order 1, so when it is far smaller, their rounding dominates its residual.
        rounded = solver.done(end) & (end.residual * end.value <= eps(end.value) ** 0.5)
        converged = solver.converged(end) | rounded | (end.residual <= self.enough)
        message = "The descent stopped at a residual of {:.2g}. Raise `max_steps`, which is {}, or `ridge`."
        return [
            *within(0, jnp.inf, tolerance=self.tolerance),
            fault(Status.NOT_CONVERGED, ~converged, message, end.residual, self.max_steps),
        ]


def as_rule(tolerance: Any, max_steps: int, rows: Array) -> Rule:
    """Convert the options of the descent."""
    limit = as_count("max_steps", max_steps)
    if tolerance is not None:
        given = as_option("tolerance", tolerance, rows.dtype)
        return Rule(given, given, 0.0, limit)
    tight, loose = (as_option("tolerance", value, rows.dtype) for value in (eps(rows) ** 0.6, _LOOSE))
    return Rule(tight, loose, 0.0, limit) if len(rows) <= _FEW_ROWS else Rule(loose, loose, _LEAST_GAIN, limit)


def stationary(objective: Objective, point: Float[Array, "d p"], exists: Any = True) -> Float[Array, "d p"]:
    """Return `point`, with the derivative of the minimum beside it, or NaN if there is none.

    An implicit derivative is right only where the gradient vanishes, so a differentiated call first descends that far.
    """
    return with_derivative_of(_minimum_beside, point, objective, lax.stop_gradient(point), jnp.asarray(exists))


@jax.jit
def _minimum_beside(objective: Objective, point: Array, exists: Array) -> Array:
    solver = LBFGS(objective, 2 * eps(point) ** 0.6, objective.least_size)
    end = minimize(solver, point, _POLISH_STEPS)
    size = jnp.maximum(jnp.linalg.norm(end.point), objective.least_size)
    found = exists & solver.converged(end) & (jnp.linalg.norm(end.point - point) <= _NEAR * size)
    stiffness = len(point) * jnp.abs(end.value) / size**4
    minimum = implicit(_balance, end.point, (objective.replace(quick=None), end.point, stiffness), solve_definite)
    return minimum * jnp.where(found, 1, jnp.nan)


def _balance(point: Array, parameters: tuple[Objective, Array, Array]) -> Array:
    """The gradient, plus that of a penalty on rotating the codes away from the anchor's, which fixes the gauge."""
    objective, anchor, stiffness = parameters
    overlap = matmul(point, anchor.T)
    return objective(point)[1] + stiffness * matmul(overlap - overlap.T, anchor)
