"""The extreme eigenpairs of an operator that is never stored."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from dimred._core import (
    Fault,
    Faults,
    Record,
    Solver,
    Status,
    as_count,
    as_key,
    as_option,
    as_rows,
    brief_jit,
    checked,
    eps,
    fault,
    iterate,
    matmul,
    non_finite,
    partitioned,
    safe_divide,
    static,
)
from dimred.linalg._dense import orthonormal
from dimred.linalg._eigenpairs import ROUNDING, Eigenpairs, Spectrum, eigenpairs, negated

MAX_STEPS = 500
_PER_ROW = ("basis", "image")


def eigh_operator(
    operator: Any,
    size: int,
    k: int,
    *,
    largest: bool = True,
    tolerance: Any = None,
    max_steps: int = MAX_STEPS,
    dtype: Any = jnp.float32,
    key: Array | None = None,
) -> Eigenpairs:
    """The k largest or smallest eigenpairs of a symmetric operator, by the locally optimal block iteration (LOBPCG).

    It finds repeated eigenvalues, and takes memory in proportion to `size` × k. It is differentiable in whatever
    `operator` closes over, by the rule of `eigh`. Falling short of the tolerance sets `Status.NOT_CONVERGED`.

    Args:
        operator: Maps a `size`×m matrix V to AV, by a call or by `@`. A `jax.tree_util.Partial` of a fixed
            function compiles only once.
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
    if not callable(operator):
        matrix = operator if isinstance(operator, Record) else as_rows("operator", operator, dtype)
        operator = jax.tree_util.Partial(_times, matrix)
    example = jnp.zeros((size, 1), dtype)
    if (shape := jax.eval_shape(operator, example).shape) != example.shape:
        raise ValueError(f"`operator` must keep the shape of its argument, but maps {example.shape} to {shape}.")
    if not isinstance(operator, jax.tree_util.Partial):
        converted, closed_over = jax.closure_convert(operator, example)
        operator = _Columnwise(closed_over, converted) if closed_over else jax.tree_util.Partial(operator)
    tolerance = None if tolerance is None else as_option("tolerance", tolerance, dtype)
    signed = operator if largest else jax.tree_util.Partial(negated, operator)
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
    spare: int = 4,
    noise: Any = 0.0,
) -> Search:
    """Iterate towards the k largest pairs of a callable pytree, with some spare ones that hasten convergence.

    A residual below `noise`, the rounding in the operator's own products, counts as converged.
    """
    width = k + max(spare, k // 4)
    solver = _Lobpcg(operator, _tolerance(tolerance, dtype), None, k)
    if size <= 3 * width:  # the first basis can be the whole space, and then no step is needed
        return _start(solver, jnp.eye(size, dtype=dtype), noise, size)
    draw = _draw(as_key(key), (size, 2 * width), dtype)
    return iterate(solver.replace(draw=draw), _start(solver, draw, noise, width), max_steps, "eigenvectors")


def spectrum_of(state: Search) -> Spectrum:
    """The Ritz pairs at the end of a search."""
    resolution = jnp.full_like(state.values, ROUNDING * eps(state.values) * state.norm)
    return Spectrum(
        state.values, state.basis[:, : len(state.values)], resolution, "smaller", state.n_steps, state.residual
    )


def unconverged(pairs: Eigenpairs, tolerance: Array | None = None) -> Fault:
    """Check the residual of a search."""
    missed = pairs.residual > _tolerance(tolerance, pairs.values.dtype)
    message = "The eigenvectors did not converge in {} steps: the residual is {:.2g}."
    return fault(Status.NOT_CONVERGED, missed, message, pairs.n_steps, pairs.residual)


class _Lobpcg(Solver):
    operator: Any
    tolerance: Any
    draw: Any
    k: int = static()

    def step(self, state: Search, stage: int) -> Search:
        return partitioned(_Lobpcg._step, _PER_ROW)(self, state)

    def _step(self, state: Search) -> Search:
        width = len(state.values)
        residuals = state.image[:, :width] - state.basis[:, :width] * state.values[None]
        residuals = safe_divide(residuals, jnp.abs(residuals).max(0, keepdims=True))
        # A trace of noise, another each step, gives new directions even where the residuals are 0 or dependent.
        noise = self.draw[:, :width] * (37 + 11 * state.n_steps).astype(residuals.dtype) % 1 - 0.5
        trace = 1000 * eps(residuals) * jnp.sqrt(jnp.maximum((residuals**2).mean(0, keepdims=True), 1 / len(noise)))
        fresh = _orthonormal_beside(state.basis, residuals + trace * noise)
        basis, image = jnp.hstack([state.basis, fresh]), jnp.hstack([state.image, self.operator(fresh)])
        return self.project(basis, image, width, state.norm, state.n_steps + 1)

    def done(self, state: Search) -> Array:
        return ~(state.residual > self.tolerance)

    def project(self, basis: Array, image: Array, width: int, norm: Array, n_steps: Array) -> Search:
        """Rayleigh–Ritz on `basis`, keeping the span of the new and the old Ritz vectors."""
        # Rounding skews the basis a little more each step, which would stall a flat spectrum above the tolerance.
        straighten = 1.5 * jnp.eye(basis.shape[1], dtype=basis.dtype) - matmul(basis.T, basis) / 2
        values, rotation = jnp.linalg.eigh(matmul(straighten, matmul(matmul(basis.T, image), straighten)))
        norm = jnp.maximum(norm, jnp.abs(values).max())
        values, rotation = values[::-1][:width], rotation[:, ::-1][:, :width]
        old = jnp.eye(len(rotation), width, dtype=basis.dtype)
        kept = matmul(straighten, jnp.linalg.qr(jnp.hstack([rotation, old]))[0])
        basis, image = matmul(basis, kept), matmul(image, kept)
        errors = safe_divide(image[:, : self.k] - basis[:, : self.k] * values[None, : self.k], norm)
        return Search(basis, image, values, norm, jnp.linalg.norm(errors, axis=0).max(), n_steps)


class _Columnwise(Record):
    """A function of one column, with the traced values that it closed over made leaves."""

    closed_over: list[Array]
    function: Callable[..., Array] = static()

    def __call__(self, vectors: Array) -> Array:
        return jax.vmap(lambda v: self.function(v[:, None], *self.closed_over)[:, 0], 1, 1)(vectors)


def _orthonormal_beside(basis: Array, vectors: Array) -> Array:
    return lax.fori_loop(0, 3, lambda _, v: orthonormal(v - matmul(basis, matmul(basis.T, v))), vectors)


@functools.partial(brief_jit, static_argnames=("shape", "dtype"))
def _draw(key: Array, shape: tuple[int, int], dtype: Any) -> Array:
    return jax.random.uniform(key, shape, dtype, -1, 1)


@functools.partial(brief_jit, static_argnames="width")
@functools.partial(partitioned, per_row=_PER_ROW)
def _start(solver: _Lobpcg, draw: Array, noise: Any, width: int) -> Search:
    solver, basis = lax.stop_gradient(solver), lax.fori_loop(0, 2, lambda _, v: orthonormal(v), draw)
    least_norm = safe_divide(noise, jnp.asarray(solver.tolerance)).astype(draw.dtype)
    return solver.project(basis, solver.operator(basis), width, least_norm, jnp.int32(1))


@checked("k", "largest", brief=True)
def _result(signed: Any, state: Search, tolerance: Array | None, k: int, largest: bool) -> tuple[Eigenpairs, Faults]:
    pairs = eigenpairs(signed, None, spectrum_of(state), k)
    if not largest:
        pairs = pairs.replace(values=-pairs.values, block=-pairs.block)
    return pairs, [*non_finite(operator=state.image), unconverged(pairs, tolerance)]


def _tolerance(given: Array | None, dtype: Any) -> Any:
    return float(jnp.finfo(dtype).eps) ** 0.8 if given is None else given


def _times(matrix: Any, vectors: Array) -> Array:
    return matmul(matrix, vectors) if isinstance(matrix, jax.Array) else matrix @ vectors
