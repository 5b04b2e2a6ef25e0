"""The extreme eigenpairs of an operator that is never stored."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from dimred._core import (
    Faults,
    Record,
    Solver,
    Status,
    as_count,
    as_option,
    checked,
    eps,
    fault,
    iterate,
    matmul,
    non_finite,
    safe_divide,
    static,
)
from dimred.linalg._eigenpairs import ROUNDING, Eigenpairs, Spectrum, eigenpairs

MAX_STEPS = 500


class IterativeEigenpairs(Eigenpairs):
    """Eigenpairs found by iteration.

    Attributes:
        n_steps: The number of block products with the operator.
        residual: The largest ‖Av − λv‖, over the largest |λ| that the iteration met.
    """

    n_steps: Array
    residual: Array


def eigh_operator(
    operator: Callable[[Array], Array],
    size: int,
    k: int,
    *,
    largest: bool = True,
    tolerance: Any = None,
    max_steps: int = MAX_STEPS,
    dtype: Any = jnp.float32,
    key: Array | None = None,
) -> IterativeEigenpairs:
    """The k largest or smallest eigenpairs of a symmetric operator, by the locally optimal block iteration (LOBPCG).

    It finds repeated eigenvalues, and takes memory in proportion to `size` × k. It is differentiable in whatever
    `operator` closes over, by the rule of `eigh`. Falling short of the tolerance sets `Status.NOT_CONVERGED`.

    Args:
        operator: Maps a `size`×m matrix V to AV. A `jax.tree_util.Partial` of a fixed function compiles only once.
        size: The number of rows of A.
        k: The number of pairs.
        largest: Whether to start from the top of the spectrum or from the bottom.
        tolerance: The `residual` to reach: by default 3e-6 in float32 and 3e-13 in float64.
        max_steps: The most products to spend.
        dtype: The type of the vectors.
        key: Draws the start; a fixed draw by default.

    >>> pairs = eigh_operator(lambda v: jnp.arange(200.0)[:, None] * v, 200, 2)
    >>> pairs.values.round().tolist(), bool(pairs.ok)
    ([199.0, 198.0], True)
    """
    size = as_count("size", size)
    k = as_count("k", k, size, "`size`")
    example = jnp.zeros((size, 1), dtype)
    if (shape := jax.eval_shape(operator, example).shape) != example.shape:
        raise ValueError(f"`operator` must keep the shape of its argument, but maps {example.shape} to {shape}.")
    if not isinstance(operator, jax.tree_util.Partial):
        converted, closed_over = jax.closure_convert(operator, example)
        operator = _Columnwise(closed_over, converted) if closed_over else jax.tree_util.Partial(operator)
    tolerance = None if tolerance is None else as_option("tolerance", tolerance, dtype)
    signed = operator if largest else jax.tree_util.Partial(_negated, operator)
    state = search(signed, size, k, example.dtype, tolerance, as_count("max_steps", max_steps), key)
    return _result(signed, state, tolerance, k, bool(largest))


class Search(Record):
    """The state of the iteration: Ritz vectors, then the directions they came from, all orthonormal."""

    basis: Array
    image: Array
    values: Array
    norm: Array
    residual: Array
    n_steps: Array


def search(
    operator: Any,
    size: int,
    k: int,
    dtype: Any,
    tolerance: Array | None = None,
    max_steps: int = MAX_STEPS,
    key: Array | None = None,
) -> Search:
    """Iterate towards the k largest pairs of a callable pytree, with some spare ones that hasten convergence."""
    width = k + max(4, k // 4)
    solver = _Lobpcg(operator, _tolerance(tolerance, dtype), k)
    if size <= 3 * width:  # the first basis can be the whole space, and then no step is needed
        return _start(solver, jnp.eye(size, dtype=dtype), size)
    draw = jax.random.normal(jax.random.key(0) if key is None else key, (size, 2 * width), dtype)
    return iterate(solver, _start(solver, draw, width), max_steps, "eigenvectors")


def conclude(
    operator: Any, state: Search, k: int, tolerance: Array | None = None
) -> tuple[IterativeEigenpairs, Faults]:
    """Differentiable eigenpairs from the end of a search."""
    vectors = state.basis[:, : len(state.values)]
    resolution = jnp.full_like(state.values, ROUNDING * eps(vectors) * state.norm)
    pairs = eigenpairs(operator, None, Spectrum(state.values, vectors, resolution, "smaller"), k)
    message = "The eigenvectors did not converge in {} steps: the residual is {:.2g}."
    missed = state.residual > _tolerance(tolerance, vectors.dtype)
    result = IterativeEigenpairs(**vars(pairs), n_steps=state.n_steps, residual=state.residual)
    return result, [fault(Status.NOT_CONVERGED, missed, message, state.n_steps, state.residual)]


class _Lobpcg(Solver):
    operator: Any
    tolerance: Any
    k: int = static()

    def step(self, state: Search, stage: int) -> Search:
        width = len(state.values)
        residuals = state.image[:, :width] - state.basis[:, :width] * state.values[None]
        # Householder QR gives directions orthogonal to the basis even where the residuals are only rounding.
        fresh = jnp.linalg.qr(jnp.hstack([state.basis, residuals]))[0][:, 2 * width :]
        basis, image = jnp.hstack([state.basis, fresh]), jnp.hstack([state.image, self.operator(fresh)])
        return self.project(basis, image, width, state.norm, state.n_steps + 1)

    def done(self, state: Search) -> Array:
        return ~(state.residual > self.tolerance)

    def project(self, basis: Array, image: Array, width: int, norm: Array, n_steps: Array) -> Search:
        """Rayleigh–Ritz on `basis`, keeping the span of the new and the old Ritz vectors."""
        values, rotation = jnp.linalg.eigh(matmul(basis.T, image))
        norm = jnp.maximum(norm, jnp.abs(values).max())
        values, rotation = values[::-1][:width], rotation[:, ::-1][:, :width]
        old = jnp.eye(len(rotation), width, dtype=basis.dtype)
        kept = jnp.linalg.qr(jnp.hstack([rotation, old]))[0]
        basis, image = matmul(basis, kept), matmul(image, kept)
        errors = safe_divide(image[:, : self.k] - basis[:, : self.k] * values[None, : self.k], norm)
        return Search(basis, image, values, norm, jnp.linalg.norm(errors, axis=0).max(), n_steps)


class _Columnwise(Record):
    """A function of one column, with the traced values that it closed over made leaves."""

    closed_over: list[Array]
    function: Callable[..., Array] = static()

    def __call__(self, vectors: Array) -> Array:
        return jax.vmap(lambda v: self.function(v[:, None], *self.closed_over)[:, 0], 1, 1)(vectors)


@functools.partial(jax.jit, static_argnames="width")
def _start(solver: _Lobpcg, draw: Array, width: int) -> Search:
    solver, basis = lax.stop_gradient(solver), jnp.linalg.qr(draw)[0]
    return solver.project(basis, solver.operator(basis), width, jnp.zeros((), draw.dtype), jnp.int32(1))


@checked("k", "largest")
def _result(
    signed: Any, state: Search, tolerance: Array | None, k: int, largest: bool
) -> tuple[IterativeEigenpairs, Faults]:
    pairs, faults = conclude(signed, state, k, tolerance)
    if not largest:
        pairs = pairs.replace(values=-pairs.values, block=-pairs.block)
    return pairs, [*non_finite(operator=state.image), *faults]


def _tolerance(given: Array | None, dtype: Any) -> Any:
    return float(jnp.finfo(dtype).eps) ** 0.8 if given is None else given


def _negated(operator: Any, vectors: Array) -> Array:
    return -operator(vectors)
