"""Raising the small eigenvalues of a symmetric matrix, with its eigenvectors kept."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from dimred._core import Faults, as_option, batch_max, checked, matmul, non_finite, safe_divide, within
from dimred.linalg._dense import as_square, asymmetry
from dimred.linalg._eigenpairs import ROUNDING, Spectrum, eigenpairs


def floor_eigenvalues(a: Any, floor: Any = 0.0, *, keep: Any = None) -> Array:
    """The symmetric matrix `a` with every eigenvalue below `floor` raised to it. Differentiable, at ties too.

    Args:
        a: n×n and symmetric.
        floor: τ, in λ ← max(λ, τ).
        keep: If given, first keep the fewest leading eigenvalues that hold this share of the trace, and set the
            others to their mean, which preserves the trace. The usual share is 0.98.

    >>> floor_eigenvalues([[4.0, 0.0], [0.0, 0.0]], 0.5).tolist()
    [[4.0, 0.0], [0.0, 0.5]]
    """
    a = as_square("a", a)
    return _floor(a, as_option("floor", floor, a.dtype), None if keep is None else as_option("keep", keep, a.dtype))


@checked()
def _floor(a: Array, floor: Array, keep: Array | None) -> tuple[Array, Faults]:
    faults = [*non_finite(a=a, floor=floor), asymmetry("a", a, a.T), *within(0, 1, keep=keep)]
    return floored((a + a.T) / 2, floor, keep), faults


def floored(a: Float[Array, "n n"], floor: Array, keep: Array | None, n_empty: Any = 0) -> Float[Array, "n n"]:
    """`floor_eigenvalues` of converted arguments. `n_empty` rows and columns of zeros do not count in the mean."""
    n_empty = jnp.asarray(n_empty, a.dtype)
    if keep is not None:
        return _raised(a, floor, keep, n_empty)
    # Most matrices are above the floor already, and a Cholesky factor shows that at a tenth of the cost.
    shifted = lax.stop_gradient(a - floor * jnp.eye(len(a), dtype=a.dtype))
    below = jnp.isnan(jnp.linalg.cholesky(shifted)[-1, -1])
    return lax.cond(batch_max(below), lambda: _raised(a, floor, None, n_empty), lambda: a)


def _new_values(values: Array, floor: Array, keep: Array | None, n_empty: Array) -> tuple[Array, Array]:
    """The new eigenvalues, and which of them were replaced. All that were share one value."""
    replaced = jnp.zeros(len(values), bool)
    if keep is not None:
        replaced = jnp.cumsum(values) - values >= keep * values.sum()
        mean = safe_divide(
            jnp.where(replaced, values, 0).sum(), jnp.maximum(replaced.sum(dtype=values.dtype) - n_empty, 0)
        )
        values = jnp.where(replaced, mean, values)
    return jnp.where(values < floor, floor, values), replaced | (values < floor)


def _decompose(a: Array) -> tuple[Array, Array]:
    values, vectors = jnp.linalg.eigh(lax.stop_gradient(a))
    resolution = jnp.full_like(values, ROUNDING * jnp.finfo(a.dtype).eps * jnp.abs(values).max())
    pairs = eigenpairs(a, None, Spectrum(values[::-1], vectors[:, ::-1], resolution), len(a))
    return pairs.values, pairs.vectors


@jax.custom_jvp
def _raised(a: Array, floor: Array, keep: Array | None, n_empty: Array) -> Array:
    values, vectors = jnp.linalg.eigh(a)
    raised = _new_values(values[::-1], floor, keep, n_empty)[0][::-1]
    return a + matmul(vectors * (raised - values)[None], vectors.T)


@_raised.defjvp
def _raised_tangent(primals: Any, tangents: Any) -> tuple[Array, Array]:
    """In the eigenvectors' basis each entry is scaled by a divided difference, which is 1 or 0 on either side."""
    a, floor, keep, n_empty = primals
    values, vectors = _decompose(a)
    change = matmul(vectors.T, matmul(tangents[0], vectors))
    raised, d_raised, replaced = jax.jvp(
        lambda values, floor: _new_values(values, floor, keep, n_empty),
        (values, floor),
        (jnp.diag(change), tangents[1]),
        has_aux=True,
    )
    across = replaced[:, None] != replaced[None]
    slopes = safe_divide(raised[:, None] - raised[None], jnp.where(across, values[:, None] - values[None], 0))
    change *= jnp.where(across, slopes, ~replaced[:, None])
    change += jnp.diag(jnp.where(replaced, d_raised, 0))
    return _raised(*primals), matmul(vectors, matmul(change, vectors.T))
