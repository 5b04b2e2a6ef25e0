"""Eigenproblems of matrices that fit in memory."""

from typing import Any

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from dimred._core import Fault, Faults, Status, as_count, as_rows, checked, eps, fault, matmul, non_finite, safe_divide
from dimred.linalg._eigenpairs import ROUNDING, Eigenpairs, Spectrum, eigenpairs

_ASYMMETRY = 1e-2
RESOLVED = 1e-3  # of the largest eigenvalue in a pass


def eigh(a: Any, b: Any = None, *, k: int | None = None, largest: bool = True) -> Eigenpairs:
    """Solve Av = λBv for the k largest or smallest λ, with VᵀBV = I.

    Differentiable in `a` and `b`, in both modes. Unlike that of `jnp.linalg.eigh`, the derivative is finite at ties:
    tied vectors do not rotate among themselves, and a tie across the cut contributes 0 and sets `Status.TIED_CUT`.
    Small eigenvalues stay accurate when rows and columns differ widely in scale. The cost is O(n³).

    Args:
        a: n×n and symmetric. Differences from its transpose under 1% of its entries are averaged away.
        b: n×n, symmetric and positive definite; the identity by default.
        k: The number of pairs; all by default.
        largest: Whether to start from the top of the spectrum or from the bottom.

    >>> eigh([[2.0, 0.0], [0.0, 6.0]], [[1.0, 0.0], [0.0, 4.0]]).values.tolist()
    [2.0, 1.5]
    """
    a = as_square("a", a)
    if b is not None:
        b = as_rows("b", b, a.dtype)
        if b.shape != a.shape:
            raise ValueError(f"`b` must have the shape of `a`, {a.shape}, but has shape {b.shape}.")
    return _eigh(a, b, len(a) if k is None else as_count("k", k, len(a), "the size of `a`"), bool(largest))


@checked("k", "largest", brief=True)
def _eigh(a: Array, b: Array | None, k: int, largest: bool) -> tuple[Eigenpairs, Faults]:
    faults = [*non_finite(a=a, b=b), asymmetry("a", a, a.T)]
    a = (a + a.T) / 2
    if b is None:
        return standard(a, k, largest), faults

    faults.append(asymmetry("b", b, b.T))
    pairs, definite = generalized(a, (b + b.T) / 2, k, largest)
    message = "`b` is singular or indefinite. Add a ridge to it, or remove its null space."
    return pairs, [*faults, fault(Status.NOT_POSITIVE_DEFINITE, ~definite, message)]


def standard(a: Float[Array, "n n"], k: int, largest: bool = True) -> Eigenpairs:
    """`eigh` of one symmetric matrix, without checks."""
    return eigenpairs(a, None, decompose(a, k, largest), k)


def generalized(
    a: Float[Array, "n n"], b: Float[Array, "n n"], k: int, largest: bool = True
) -> tuple[Eigenpairs, Array]:
    """`eigh` of two symmetric matrices, and whether the second is positive definite."""
    whitener, definite = inverse_root(lax.stop_gradient(b))
    spectrum = decompose(matmul(matmul(whitener, a), whitener.T), k, largest)
    return eigenpairs(a, b, spectrum.replace(vectors=matmul(whitener.T, spectrum.vectors)), k), definite


def as_square(name: str, value: Any) -> Array:
    """Convert to a square matrix."""
    matrix = as_rows(name, value)
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"`{name}` must be square, but has shape {matrix.shape}.")
    return matrix


def asymmetry(name: str, entries: Array, transposed: Array) -> Fault:
    """Check that a matrix equals its transpose, to 1% of each entry and of the diagonal beside it."""
    sizes = jnp.abs(entries) + 1e-3 * jnp.abs(entries).max(initial=0)
    if entries.shape[0] == entries.shape[1]:
        roots = jnp.sqrt(jnp.abs(jnp.diag(entries)))
        sizes += roots[:, None] * roots[None]
    found = jnp.abs(entries - transposed) > _ASYMMETRY * sizes
    message = f"`{name}` is not symmetric. Use `({name} + {name}.T) / 2` if that is what you mean."
    return fault(Status.NOT_SYMMETRIC, found, message)


def decompose(a: Float[Array, "n n"], k: int, largest: bool = True) -> Spectrum:
    """All eigenpairs of a symmetric matrix, the first k as accurately as its entries determine them.

    One call of `eigh` errs by ε·λ_max in every eigenvalue, which in float32 wipes out the small ones of a covariance
    whose columns have different units. So while a wanted eigenvalue is small, and made of small entries, the
    unresolved part of the spectrum is solved again at its own scale.
    """
    a = lax.stop_gradient(a)
    order = jnp.argsort(-jnp.abs(jnp.diag(a)))  # large entries first: the reduction then spares the small ones
    a = a[order][:, order]
    n, sign = len(a), -1 if largest else 1

    def arrange(values: Array, vectors: Array, levels: Array) -> tuple[Array, Array, Array]:
        rank = jnp.argsort(sign * values)
        return values[rank], vectors[:, rank], levels[rank]

    def sizes(vectors: Array) -> Array:
        return (jnp.abs(vectors) * matmul(jnp.abs(a), jnp.abs(vectors))).sum(0)

    def improvable(state: tuple[Array, Array, Array]) -> Array:
        values, vectors, levels = state
        small = (jnp.abs(values) < RESOLVED * levels) & (levels > floor)
        return (small[:k] & (sizes(vectors[:, :k]) < levels[:k] / 10)).any()

    def refine(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        values, vectors, levels = state
        small = jnp.abs(values) < RESOLVED * levels
        # A solver may leave ε of a large vector in a small one, as a GPU's does. A first-order rotation removes it.
        coupling = matmul(vectors.T, matmul(a, vectors))
        angles = jnp.where(~small[:, None] & small[None], safe_divide(coupling, values[:, None]), 0)
        vectors -= matmul(vectors, angles - angles.T)
        inner = matmul(vectors.T, matmul(a, vectors))
        unresolved = jnp.where(small[:, None] & small[None], inner, 0)
        level = jnp.maximum(floor, jnp.abs(unresolved).sum(0).max())
        parked = jnp.diag(jnp.where(small, 0, 2))  # the resolved pairs, above the rest so that they come back last
        found, rotation = jnp.linalg.eigh(unresolved / level + parked)
        last = jnp.argsort(~small, stable=True)
        values = jnp.where(small[last], found * level, values[last])
        levels = jnp.where(small[last], jnp.minimum(level, levels[last] / 10), levels[last])
        refined = matmul(jnp.where(small[None], vectors, 0), rotation)
        return arrange(values, jnp.where(small[last][None], refined, vectors[:, last]), levels)

    values, vectors = jnp.linalg.eigh(a)
    top = jnp.abs(values).max()
    floor = eps(a) ** 3 * top
    values, vectors, levels = lax.while_loop(improvable, refine, arrange(values, vectors, jnp.full(n, top)))

    # A refined vector keeps a trace of those resolved before it, and so of their eigenvalues.
    coupling = matmul(vectors.T, matmul(a, vectors[:, :k]))
    earlier = jnp.where(levels[:, None] > levels[None, :k], jnp.abs(values)[:, None], 0)
    traces = (coupling * safe_divide(coupling, earlier)).sum(0)
    resolution = (ROUNDING * eps(a) * levels.at[:k].max(sizes(vectors[:, :k]))).at[:k].add(4 * traces)
    return Spectrum(values, vectors[jnp.argsort(order)], resolution)


def orthonormal(vectors: Float[Array, "n k"]) -> Float[Array, "n k"]:
    """A basis of the columns' span, from their Gram matrix: for tall ones, ten times as fast as Householder's QR.

    It errs by ε times the square of their condition, so apply it twice. Directions that the first pass cannot resolve
    are magnified for the second.
    """
    gram = matmul(vectors.T, vectors)
    units = safe_divide(1, jnp.sqrt(jnp.diag(gram)))
    values, rotation = jnp.linalg.eigh(gram * units[:, None] * units[None])
    return matmul(vectors, units[:, None] * rotation * lax.rsqrt(jnp.maximum(values, eps(values) * len(gram)))[None])


def inverse_root(b: Array) -> tuple[Array, Array]:
    """The lower triangular W with WBWᵀ = I, and whether B is positive definite beyond rounding, in any units."""
    n = len(b)
    units = safe_divide(1, jnp.sqrt(jnp.diag(b)))
    factor = jnp.linalg.cholesky(b * units[:, None] * units[None])
    inverse = lax.linalg.triangular_solve(factor, jnp.eye(n, dtype=b.dtype), left_side=True, lower=True)
    # A Cholesky factor can exist by the luck of rounding, so the smallest eigenvalue is estimated as well.
    probe = inverse[jnp.argmax((inverse**2).sum(1))]
    inverse_norm = (matmul(inverse, probe / jnp.linalg.norm(probe)) ** 2).sum()
    return inverse * units[None], inverse_norm * 4 * eps(b) * n**0.5 < 1
