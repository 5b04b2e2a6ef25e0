"""The derivative of an iteration's solution, and the linear solves that it needs."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from dimred._core.numerics import eps, safe_divide

Linear = Callable[[Array], Array]


def implicit(
    equation: Callable[[Array, Any], Array], solution: Array, parameters: Any, solve: Callable[[Linear, Array], Array]
) -> Array:
    """Return `solution`, with the derivative that `equation(solution, parameters) == 0` implies.

    That is ṡ = −(∂F/∂s)⁻¹ (∂F/∂θ) θ̇, in both modes and to any order, in memory that does not depend on how the
    solution was found. `solve(jacobian, rhs)` applies the inverse. Whatever is differentiated must come in through
    `parameters`, not through a closure.
    """

    @jax.custom_jvp
    def attach(solution: Array, parameters: Any) -> Array:
        return solution

    @attach.defjvp
    def tangent(primals: tuple[Array, Any], tangents: tuple[Array, Any]) -> tuple[Array, Array]:
        solution, parameters = attach(*primals), primals[1]
        _, forcing = jax.jvp(lambda parameters: equation(solution, parameters), (parameters,), (tangents[1],))
        _, jacobian = jax.linearize(lambda solution: equation(solution, parameters), solution)
        return solution, -solve(jacobian, forcing)

    return attach(lax.stop_gradient(solution), parameters)


def with_derivative_of(function: Callable[..., Array], value: Array, *arguments: Any) -> Array:
    """Return `value`, found some quicker or more careful way, with the derivative of `function(*arguments)`."""

    @jax.custom_jvp
    def attach(value: Array, arguments: Any) -> Array:
        return value

    @attach.defjvp
    def tangent(primals: tuple[Array, Any], tangents: tuple[Array, Any]) -> tuple[Array, Array]:
        return attach(*primals), jax.jvp(function, primals[1], tangents[1])[1]

    return attach(lax.stop_gradient(value), arguments)


def solve_elementwise(jacobian: Linear, rhs: Array) -> Array:
    """Solve with a diagonal Jacobian. An entry that does not affect its equation stays where it is."""
    return rhs * safe_divide(1, jacobian(jnp.ones_like(rhs)))


def solve_definite(jacobian: Linear, rhs: Array) -> Array:
    """Solve with a symmetric positive definite Jacobian, such as the Hessian at a minimum."""
    column = solve_columns(lambda v: jacobian(v.reshape(rhs.shape)).reshape(-1, 1), rhs.reshape(-1, 1))
    return column.reshape(rhs.shape)


def solve_columns(jacobian: Linear, rhs: Array) -> Array:
    """`solve_definite` for a Jacobian that treats each column on its own."""
    return lax.custom_linear_solve(jacobian, rhs, conjugate_gradients, symmetric=True)


def conjugate_gradients(matvec: Linear, rhs: Float[Array, "n k"], max_steps: int = 5000) -> Float[Array, "n k"]:
    """Solve one positive definite system a column. A column that does not converge is NaN, not a plausible number."""
    scale = jnp.abs(rhs).max(0, keepdims=True)
    rhs = safe_divide(rhs, scale)
    tolerance = eps(rhs) ** 1.6 * column_dots(rhs, rhs)

    def step(state: tuple[Array, ...]) -> tuple[Array, ...]:
        count, solution, residual, direction, size = state
        image = matvec(direction)
        length = jnp.where(size > tolerance, safe_divide(size, column_dots(direction, image)), 0)
        residual -= length * image
        new_size = column_dots(residual, residual)
        turned = residual + jnp.where(size > tolerance, safe_divide(new_size, size), 0) * direction
        return count + 1, solution + length * direction, residual, turned, new_size

    start: tuple[Array, ...] = jnp.int32(0), jnp.zeros_like(rhs), rhs, rhs, column_dots(rhs, rhs)
    _, solution, _, _, size = lax.while_loop(lambda s: (s[0] < max_steps) & (s[4] > tolerance).any(), step, start)
    return solution * scale * jnp.where(size <= tolerance, 1, jnp.nan)


def column_dots(u: Array, v: Array) -> Array:
    """The product of each column of `u` with the same of `v`, as a row."""
    return (u * v).sum(0, keepdims=True)
