"""The orthonormal directions that maximise a ratio of traces."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from dimred._core import (
    Faults,
    Record,
    Solver,
    Status,
    eps,
    fault,
    implicit,
    iterate,
    matmul,
    safe_divide,
    solve_elementwise,
    static,
)
from dimred.linalg import Eigenpairs
from dimred.linalg._dense import standard
from dimred.stats._repair import Repaired

_MAX_STEPS = 100


class Ratio(Record):
    """The state of the iteration."""

    ratio: Array
    n_steps: Array
    residual: Array


def trace_ratio(numerator: Float[Array, "p p"], denominator: Repaired, k: int) -> tuple[Eigenpairs, Ratio, Faults]:
    """Maximise ρ = Tr(ANAᵀ) / Tr(ADAᵀ) over AAᵀ = I: the top k eigenvalues of N − ρD then sum to 0."""
    matrix = denominator.unscaled()
    # A constant column would add nothing to either trace, and so be chosen before any direction below the ratio.
    constant = denominator.factors == 0
    solver = _Newton(numerator, matrix + jnp.diag(jnp.where(constant, jnp.trace(matrix) + constant.all(), 0)), k)
    start = Ratio(jnp.zeros((), matrix.dtype), jnp.int32(0), jnp.ones((), matrix.dtype))
    end = iterate(solver, start, _MAX_STEPS)
    ratio = implicit(lambda ratio, solver: solver.top(ratio).values.sum(), end.ratio, solver, solve_elementwise)
    message = "The trace ratio did not converge: its last relative change was {:.2g}."
    return (
        solver.top(ratio),
        end.replace(ratio=ratio),
        [fault(Status.NOT_CONVERGED, ~solver.done(end), message, end.residual)],
    )


class _Newton(Solver):
    numerator: Array
    denominator: Array
    k: int = static()

    def top(self, ratio: Array) -> Eigenpairs:
        return standard(self.numerator - ratio * self.denominator, self.k)

    def step(self, state: Ratio, stage: int) -> Ratio:
        vectors = self.top(state.ratio).vectors
        above, below = ((vectors * matmul(matrix, vectors)).sum() for matrix in (self.numerator, self.denominator))
        return Ratio(above / below, state.n_steps + 1, safe_divide(above / below - state.ratio, above / below))

    def done(self, state: Ratio) -> Array:
        return ~(state.residual > eps(state.ratio) ** 0.75)  # ρ only rises, until rounding takes over
