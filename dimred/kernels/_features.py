"""Low-rank factors of Gram matrices, and the ridge regressions on them."""

from typing import Any

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from dimred._core import Fault, Record, Status, as_count, eps, fault, matmul, require_memory, safe_divide, safe_sqrt
from dimred.kernels._kernels import Kernel


class Factor(Record):
    """Nyström's features Φ = K_nm T, with ΦΦᵀ ≈ K.

    Attributes:
        cross: K_nm, the kernel between the rows and the landmarks.
        basis: T, m×m.
    """

    cross: Array
    basis: Array

    @property
    def features(self) -> Float[Array, "n m"]:
        """Φ."""
        return matmul(self.cross, self.basis)


def nystrom(kernel: Kernel, x: Array, chosen: Int[Array, " m"], weights: Float[Array, " m"]) -> Factor:
    """The factor on the `chosen` rows. They have weights, so that a repeated or deleted one counts as it should."""
    cross, roots = kernel.matrix(x, kernel.reference(x, chosen)), safe_sqrt(weights / weights.sum())
    inner, identity = cross[chosen] * roots[:, None] * roots[None], jnp.eye(len(chosen), dtype=x.dtype)
    jitter = max(16 * eps(x), 1e-10) * jnp.where(jnp.trace(inner) > 0, jnp.trace(inner), 1)
    lower = jnp.linalg.cholesky(inner + jitter * identity)
    return Factor(cross, roots[:, None] * lax.linalg.triangular_solve(lower, identity, left_side=True, lower=True).T)


def pivots(kernel: Kernel, x: Array, counts: Float[Array, " n"], size: int) -> Int[Array, " m"]:
    """Landmarks by pivoted Cholesky: each is the row that those before it explain least, so no rare value is missed."""
    kernel, x = lax.stop_gradient((kernel, x))

    def against(rows: Array, index: Array) -> Array:
        return kernel.matrix(rows, kernel.reference(x, index[None]))[:, 0]

    def choose(carry: tuple[Array, Array], place: Array) -> tuple[tuple[Array, Array], Array]:
        factor, left = carry
        pivot = jnp.argmax(jnp.where(counts > 0, left, -jnp.inf))
        column = against(x, pivot) - matmul(factor[:, pivot], factor)
        column = safe_divide(column, safe_sqrt(jnp.where(left[pivot] > floor, left[pivot], 0)))
        return (factor.at[place].set(column), (left - column**2).at[pivot].set(-jnp.finfo(x.dtype).max)), pivot

    diagonal = lax.map(lambda row: against(x[row][None], row)[0], jnp.arange(len(x)), batch_size=1024)
    floor = 16 * eps(x) * jnp.where(counts > 0, diagonal, 0).max()
    return lax.scan(choose, (jnp.zeros((size, len(x)), x.dtype), diagonal), jnp.arange(size))[1]


def ridge_solve(gram: Float[Array, "m m"], ridge: Array, rhs: Float[Array, "m r"]) -> Float[Array, "m r"]:
    """(G + εI)⁻¹B. Its derivative is one more solve with the same factor, not a derivative of the factor."""
    matrix = gram + ridge * jnp.eye(len(gram), dtype=gram.dtype)
    lower = jnp.linalg.cholesky(lax.stop_gradient(matrix))

    def solve(_: Any, rhs: Array) -> Array:
        half = lax.linalg.triangular_solve(lower, rhs, left_side=True, lower=True)
        return lax.linalg.triangular_solve(lower, half, left_side=True, lower=True, transpose_a=True)

    return lax.custom_linear_solve(lambda columns: matmul(matrix, columns), rhs, solve, symmetric=True)


def unsolved(values: Array) -> Fault:
    """Check what came of `ridge_solve`, after its inputs have been checked."""
    message = f"The Gram matrix plus `ridge` is not positive definite in {values.dtype}. Raise `ridge`."
    return fault(Status.NOT_POSITIVE_DEFINITE, ~jnp.isfinite(values), message)


def as_landmarks(n_landmarks: int | None, rows: Array, exact_rows: int, default: int) -> int | None:
    """The number of landmarks, or `None` for the exact Gram matrix: by default, for up to `exact_rows` rows."""
    n = len(rows)
    size = (n if n <= exact_rows else default) if n_landmarks is None else as_count("n_landmarks", n_landmarks, least=2)
    require_memory(n, min(n, size), rows, "Lower `n_landmarks`.", copies=6)
    return size if size < n else None
