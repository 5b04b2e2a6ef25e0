"""Three routes to the top eigenvectors of a covariance, for tall, wide and large data."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from dimred._core import Faults, Record, eps, matmul, or_ones, overflow, safe_divide, safe_sqrt, weight_faults
from dimred.linalg import Eigenpairs
from dimred.linalg._dense import RESOLVED, standard
from dimred.linalg._eigenpairs import ROUNDING, Spectrum, eigenpairs
from dimred.linalg._iterative import search, spectrum_of, unconverged
from dimred.stats import Moments
from dimred.stats._moments import above_rounding, measure
from dimred.stats._sums import class_means


class Axes(Record):
    """The eigenpairs of the covariance of `(x - mean) / scale`, and its trace."""

    pairs: Eigenpairs
    mean: Array
    scale: Array
    total_variance: Array


def choose_route(x: Float[Array, "n p"], k: int) -> str:
    """The quickest route for the shape of `x`."""
    n_rows, n_columns = x.shape
    if min(n_rows, n_columns) > 2000 + 60 * k:
        return "iterative"
    return "covariance" if n_columns <= max(n_rows, 256) else "gram"


def axes_of_moments(moments: Moments, k: int, scale: bool) -> Axes:
    """The covariance route."""
    covariance = moments.covariance
    units = _units(moments.variances, scale)
    covariance = covariance / units[:, None] / units[None]
    pairs = standard(covariance, k)
    return Axes(pairs, moments.mean, units, jnp.trace(covariance))


def axes_of_rows(
    x: Float[Array, "n p"], weights: Array | None, k: int, scale: bool, method: str, key: Array | None = None
) -> tuple[Axes, Faults]:
    """The principal axes by the route `method`, with the faults found on the way."""
    if method == "covariance":
        moments, faults = measure(x, None, weights)
        return axes_of_moments(moments, k, scale), faults

    count, center = class_means(x, None, weights, 1)
    shares = or_ones(weights, x) / count
    error = matmul(shares[None], x - center)
    rows, mean = x - center - error, (center + error)[0]
    variances = (shares[:, None] * rows * rows).sum(0)
    units = _units(above_rounding(variances, mean), scale)
    rows /= units[None]
    total = (variances / units**2).sum()
    factor = lax.stop_gradient(jnp.sqrt(shares)[:, None] * rows)
    solve = _from_gram if method == "gram" else functools.partial(_by_iteration, k=k, key=key)
    spectrum = _in_layers(solve, factor, k, lax.stop_gradient(total))
    pairs = eigenpairs(jax.tree_util.Partial(_covariance_times, rows, shares), None, spectrum, k)
    return Axes(pairs, mean, units, total), [*weight_faults(weights), overflow("x", variances), unconverged(pairs)]


def _units(variances: Array, scale: bool) -> Array:
    return jnp.sqrt(jnp.where(scale & (variances > 0), variances, 1))


def _covariance_times(rows: Array, shares: Array, vectors: Array) -> Array:
    return matmul((shares[:, None] * matmul(rows, vectors)).T, rows).T


def _in_layers(solve: Callable[[Array], Spectrum], factor: Float[Array, "n p"], k: int, total: Array) -> Spectrum:
    """The top of the spectrum of FᵀF, where `solve` is accurate only relative to the largest eigenvalue.

    One column in large units would swamp all the others. So while a wanted eigenvalue is small, the directions that
    have been resolved are taken out of the rows, and what is left is solved at its own scale.
    """
    rounding = ROUNDING * eps(factor) ** 2 * total

    def peel(state: tuple[Spectrum, Array, Array]) -> tuple[Spectrum, Array, Array]:
        known, n_resolved, _ = state
        kept = jnp.arange(len(known.values)) < n_resolved
        basis = jnp.where(kept[None, :k], known.vectors[:, :k], 0)
        layer = solve(lax.cond(n_resolved > 0, lambda: factor - matmul(matmul(factor, basis), basis.T), lambda: factor))

        def joined(old: Array, new: Array) -> Array:
            return jnp.where(kept.reshape(*[1] * (old.ndim - 1), -1), old, jnp.roll(new, n_resolved, -1))

        vectors = joined(known.vectors, layer.vectors)
        # QR mends the orthogonality that small eigenvalues lose, and completes the basis where they are 0.
        vectors = vectors.at[:, :k].set(jnp.linalg.qr(vectors[:, :k])[0])
        resolution = joined(known.resolution, jnp.maximum(layer.resolution, rounding))
        steps, residual = known.n_steps + layer.n_steps, jnp.maximum(known.residual, layer.residual)
        merged = Spectrum(joined(known.values, layer.values), vectors, resolution, layer.rest, steps, residual)
        n_resolved += (layer.values >= RESOLVED * layer.values[0]).sum(dtype=jnp.int32)
        return merged, n_resolved, (n_resolved < min(k, len(factor) - 1)) & (RESOLVED * layer.values[0] > rounding)

    nothing = jax.tree.map(jnp.zeros_like, jax.eval_shape(solve, factor))
    return lax.while_loop(lambda state: state[2], peel, (nothing, jnp.int32(0), jnp.bool_(True)))[0]


def _by_iteration(factor: Array, k: int, key: Array | None) -> Spectrum:
    operator = jax.tree_util.Partial(_covariance_times, factor, jnp.ones_like(factor[:, 0]))
    return spectrum_of(search(operator, factor.shape[1], k, factor.dtype, key=key))


def _from_gram(factor: Array) -> Spectrum:
    """The eigenvectors of FᵀF are Fᵀu/√λ for the eigenvectors u of the smaller FFᵀ."""
    values, duals = jnp.linalg.eigh(matmul(factor, factor.T))
    m = min(factor.shape)
    values, duals = values[::-1][:m], duals[:, ::-1][:, :m]
    resolution = jnp.full_like(values, ROUNDING * eps(values) * values[0])
    duals *= safe_divide(1, safe_sqrt(jnp.where(values > resolution, values, 0)))[None]
    return Spectrum(values, matmul(duals.T, factor).T, resolution, "zero", jnp.int32(0), jnp.zeros_like(values[0]))
