"""The result of every eigensolver, and its derivative."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float

from dimred._core import Record, Result, Status, conjugate_gradients, matmul, safe_divide, static

Linear = Callable[[Array], Array]

ROUNDING = 16  # an eigenvalue is taken to be uncertain by this many units in the last place of its scale
_SIGN_TIE = 1e-3


class Eigenpairs(Result):
    """Solutions of Av = λBv, the most extreme first.

    Attributes:
        values: The k eigenvalues.
        vectors: n×k, with VᵀBV = I. In each column the first of the largest entries is positive.
        n_steps: The products with the operator that an iterative solver took; 0 for a dense one.
        residual: An iterative solver's largest ‖Av − λv‖, over the largest |λ| that it met; 0 for a dense one.
        resolution: For each value, the difference below which it counts as tied with another, or with zero.
        block: VᵀAV. It is diagonal, but at a tie its derivative is not; see `matrix_function`.
    """

    values: Array
    vectors: Array
    n_steps: Array
    residual: Array
    resolution: Array = dataclasses.field(repr=False)
    block: Array = dataclasses.field(repr=False)

    def matrix_function(self, function: Callable[[Array], Array]) -> Float[Array, "k k"]:
        """`diag(function(values))` for an elementwise function, with a derivative that is right at ties.

        Scale eigenvectors with `vectors @ matrix_function(f)`. The derivative of `vectors * f(values)` misses how
        tied eigenvalues split, which changes whitened distances at first order.
        """
        self._require_single("matrix_function")
        values, slopes = jax.jvp(function, (self.values,), (jnp.ones_like(self.values),))
        off_diagonal = self.block - jnp.diag(jnp.diag(self.block))
        return jnp.diag(values) + off_diagonal * (slopes[:, None] + slopes[None]) / 2

    def inverse_roots(self, where: Bool[Array, " k"]) -> Float[Array, "k k"]:
        """The matrix function λ^(−1/2) of the eigenvalues `where`, and 0 of the others."""
        roots = self.matrix_function(lambda values: jnp.where(where, values, 1) ** -0.5)
        return jnp.where(where[:, None] & where[None], roots, 0)


class Spectrum(Record):
    """What a solver found, with no derivative: the pairs that will be kept, then any others that it knows.

    `rest` says what the eigenvalues that are not listed are: `"none"`, all `"zero"`, or only known to be `"smaller"`.
    """

    values: Array
    vectors: Array
    resolution: Array
    rest: str = static(default="none")
    n_steps: Any = 0
    residual: Any = 0.0

    def ties(self, k: int) -> Bool[Array, "m k"]:
        """Which eigenvalues tie with each of the first k."""
        gaps = jnp.abs(self.values[:, None] - self.values[None, :k])
        return gaps <= jnp.maximum(self.resolution[:, None], self.resolution[None, :k])


def apply(operator: Any, vectors: Array) -> Array:
    """Multiply by a matrix, by a callable pytree that stands for one, or by the identity (`None`)."""
    if operator is None:
        return vectors
    return operator(vectors) if callable(operator) else matmul(operator, vectors)


def negated(operator: Any, vectors: Array) -> Array:
    """−A times vectors: the top of its spectrum is the bottom of A's."""
    return -apply(operator, vectors)


def signs(columns: Float[Array, "n k"]) -> Float[Array, " k"]:
    """The ±1 that makes the first of each column's largest entries positive. Entries within 0.1% count as tied."""
    sizes = jnp.abs(columns)
    leading = jnp.argmax(sizes >= (1 - _SIGN_TIE) * sizes.max(0, keepdims=True), axis=0, keepdims=True)
    return jnp.where(jnp.take_along_axis(columns, leading, 0)[0] < 0, -1, 1).astype(columns.dtype)


def eigenpairs(a: Any, b: Any, spectrum: Spectrum, k: int) -> Eigenpairs:
    """Keep the first k pairs of `spectrum`, and make them differentiable in the operators `a` and `b`."""
    spectrum = lax.stop_gradient(spectrum)
    values, vectors, block = _attach(k, a, b, spectrum)
    status = spectrum.ties(k)[k:].any().astype(jnp.int32) * int(Status.TIED_CUT)
    n_steps, residual = jnp.asarray(spectrum.n_steps, jnp.int32), jnp.asarray(spectrum.residual, values.dtype)
    return Eigenpairs(values, vectors, n_steps, residual, spectrum.resolution[:k], block, status=status)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _attach(k: int, a: Any, b: Any, spectrum: Spectrum) -> tuple[Array, Array, Array]:
    values, vectors = spectrum.values[:k], spectrum.vectors[:, :k]
    return values, vectors * signs(vectors)[None], jnp.diag(values)


@_attach.defjvp
def _tangent(k: int, primals: Any, tangents: Any) -> tuple[Any, Any]:
    """Differentiate (A − λB)v = 0 and vᵀBv = 1, inside the kept subspace and then outside it."""
    a, b, spectrum = primals
    values, vectors, block = _attach(k, a, b, spectrum)
    _, (da_v, db_v) = jax.jvp(lambda a, b: (apply(a, vectors), apply(b, vectors)), (a, b), tangents[:2])
    forcing = da_v - db_v * values[None]
    coupling = matmul(vectors.T, forcing)

    tied = spectrum.ties(k)[:k]
    gaps = jnp.where(tied, 1, values[None] - values[:, None])
    d_vectors = matmul(vectors, jnp.where(tied, -matmul(vectors.T, db_v) / 2, coupling / gaps))
    if k < len(vectors):
        solve = functools.partial(_solve_by_iteration if spectrum.rest == "smaller" else _solve_by_expansion, spectrum)
        d_vectors += _outside(a, b, values, vectors, forcing, solve, _scale(spectrum))
    return (values, vectors, block), (jnp.diag(coupling), d_vectors, jnp.where(tied, (coupling + coupling.T) / 2, 0))


def _outside(a: Any, b: Any, values: Array, vectors: Array, forcing: Array, solve: Any, scale: Array) -> Array:
    """Solve (λB − A)u = forcing on the complement of the kept vectors.

    As a linear solve this has a derivative of its own that needs no dropped eigenvector, so second derivatives are
    right even where dropped eigenvalues tie. The operator is `scale` times B on the kept subspace, to be invertible.
    """
    duals = apply(b, vectors)

    def without(u: Array, left: Array, right: Array) -> Array:
        return u - matmul(left, matmul(right.T, u))

    def operator(u: Array) -> Array:
        outside = without(u, vectors, duals)
        shifted = apply(b, outside) * values[None] - apply(a, outside)
        return without(shifted, duals, vectors) + scale * matmul(duals, matmul(duals.T, u))

    solution = lax.custom_linear_solve(operator, without(forcing, duals, vectors), solve, symmetric=True)
    return without(solution, vectors, duals)


def _solve_by_expansion(spectrum: Spectrum, operator: Linear, rhs: Array) -> Array:
    k = rhs.shape[1]
    values = spectrum.values[None, :k]
    inverse = safe_divide(1, jnp.where(spectrum.ties(k), 0, values - spectrum.values[:, None]))
    inverse = inverse.at[:k].set(1 / _scale(spectrum))
    null = safe_divide(
        1, jnp.where((jnp.abs(values) > spectrum.resolution[None, :k]) & (spectrum.rest == "zero"), values, 0)
    )
    return matmul(spectrum.vectors, (inverse - null) * matmul(spectrum.vectors.T, rhs)) + null * rhs


def _solve_by_iteration(spectrum: Spectrum, operator: Linear, rhs: Array) -> Array:
    k = rhs.shape[1]
    return conjugate_gradients(operator, jnp.where(spectrum.ties(k)[k:].any(0, keepdims=True), 0, rhs))


def _scale(spectrum: Spectrum) -> Array:
    largest = jnp.abs(spectrum.values).max()
    return jnp.where(largest > 0, largest, 1)
