"""Three routes to the top eigenvectors of a covariance, for tall, wide and large data."""

import functools
import sys
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from dimred._core import Faults, Record, eps, matmul, mesh_of, or_ones, overflow, safe_divide, safe_sqrt, weight_faults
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
    if is_few(k, min(n_rows, n_columns)):
        return "iterative"
    if n_columns <= max(n_rows, 256):
        return "covariance"
    # The Gram route holds n vectors as long as a row on every device, which is as much as all the rows.
    return "iterative" if mesh_of(x) is not None and 10 * k <= n_rows else "gram"


def is_few(k: int, size: int) -> bool:
    """Whether iterating finds k eigenvectors of a matrix of this size sooner than a full decomposition."""
    return size > 2000 + 60 * k


def axes_of_moments(moments: Moments, k: int, scale: bool) -> tuple[Axes, Faults]:
    """The covariance route."""
    covariance = moments.covariance
    units = column_units(moments.variances, scale)
    covariance = covariance / units[:, None] / units[None]
    total = jnp.trace(covariance)
    if is_few(k, len(units)):
        solve = functools.partial(_from_covariance, lax.stop_gradient(covariance), k)
        pairs = in_layers(covariance, solve, len(units), k, len(units), total)
    else:
        pairs = standard(covariance, k)
    return Axes(pairs, moments.mean, units, total), [unconverged(pairs)]


def axes_of_rows(
    x: Float[Array, "n p"], weights: Array | None, k: int, scale: bool, method: str, key: Array | None = None
) -> tuple[Axes, Faults]:
    """The principal axes by the route `method`, with the faults found on the way."""
    if method == "covariance":
        moments, faults = measure(x, None, weights)
        axes, found = axes_of_moments(moments, k, scale)
        return axes, faults + found

    count, center = class_means(x, None, weights, 1)
    shares = or_ones(weights, x) / count
    error = matmul(shares[None], x - center)
    rows, mean = x - center - error, (center + error)[0]
    variances = (shares[:, None] * rows * rows).sum(0)
    units = column_units(above_rounding(variances, mean), scale)
    rows /= units[None]
    total = (variances / units**2).sum()
    if method == "gram":
        pairs = _by_gram(k, rows, shares, total)
    else:
        pairs = _of_centered(functools.partial(_by_iteration, k=k, key=key), k, rows, shares, total)
    return Axes(pairs, mean, units, total), [*weight_faults(weights), overflow("x", variances), unconverged(pairs)]


def column_units(variances: Array, scale: bool) -> Array:
    """What each column is divided by."""
    return jnp.sqrt(jnp.where(scale & (variances > 0), variances, 1))


def _of_centered(
    decompose: Callable[[Array], Spectrum], k: int, rows: Array, shares: Array, total: Array
) -> Eigenpairs:
    """The top k eigenpairs of the covariance FᵀF, where `decompose` takes such a factor F."""
    factor = lax.stop_gradient(jnp.sqrt(shares)[:, None] * rows)

    def solve(basis: Array) -> Spectrum:
        return decompose(lax.cond(basis.any(), lambda: factor - matmul(matmul(factor, basis), basis.T), lambda: factor))

    operator = jax.tree_util.Partial(_covariance_times, rows, shares)
    return in_layers(operator, solve, rows.shape[1], k, len(rows) - 1, total)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _by_gram(k: int, rows: Array, shares: Array, total: Array) -> Eigenpairs:
    return _of_centered(functools.partial(_from_gram, most=k + 1), k, rows, shares, total)


@_by_gram.defjvp
def _by_gram_tangent(k: int, primals: Any, tangents: Any) -> tuple[Eigenpairs, Eigenpairs]:
    """Only a derivative needs all the dropped eigenvectors, which take as long as the rest of the fit."""
    return jax.jvp(functools.partial(_of_centered, _from_gram, k), primals, tangents)


def _covariance_times(rows: Array, shares: Array, vectors: Array) -> Array:
    return matmul((shares[:, None] * matmul(rows, vectors)).T, rows).T


def in_layers(
    covariance: Any, solve: Callable[[Array], Spectrum], width: int, k: int, rank: int, total: Array
) -> Eigenpairs:
    """The top k eigenpairs, where `solve(basis)` finds those beside `basis`, but only relative to the largest of them.

    One column in large units would swamp all the others. So while a wanted eigenvalue is small, the directions that
    have been resolved are taken out, and what is left is solved at its own scale.
    """
    rounding = unresolvable(total)

    def peel(state: tuple[Spectrum, Array, Array]) -> tuple[Spectrum, Array, Array]:
        known, n_resolved, _ = state
        kept = jnp.arange(len(known.values)) < n_resolved
        basis = jnp.where(kept[None, :k], known.vectors[:, :k], 0)
        layer = solve(basis)

        def joined(old: Array, new: Array) -> Array:
            return jnp.where(kept.reshape(*[1] * (old.ndim - 1), -1), old, jnp.roll(new, n_resolved, -1))

        vectors = joined(known.vectors, layer.vectors)
        # QR mends the orthogonality that small eigenvalues lose, and completes the basis where they are 0.
        vectors = vectors.at[:, :k].set(jnp.linalg.qr(vectors[:, :k])[0])
        resolution = joined(known.resolution, jnp.maximum(layer.resolution, rounding))
        steps, residual = known.n_steps + layer.n_steps, jnp.maximum(known.residual, layer.residual)
        merged = Spectrum(joined(known.values, layer.values), vectors, resolution, layer.rest, steps, residual)
        n_resolved += (layer.values >= RESOLVED * layer.values[0]).sum(dtype=jnp.int32)
        return merged, n_resolved, (n_resolved < min(k, rank)) & (RESOLVED * layer.values[0] > rounding)

    nothing = jax.tree.map(jnp.zeros_like, jax.eval_shape(solve, jnp.zeros((width, k), total.dtype)))
    spectrum = lax.while_loop(lambda state: state[2], peel, (nothing, jnp.int32(0), jnp.bool_(True)))[0]
    return eigenpairs(covariance, None, spectrum, k)


def unresolvable(total: Array) -> Array:
    """The variance that rounding the rows adds, if theirs is `total`."""
    return ROUNDING * eps(total) ** 2 * lax.stop_gradient(total)


def outside(basis: Array, vectors: Array) -> Array:
    """The vectors less their part along `basis`. Twice, since large eigenvalues magnify what rounding leaves there."""
    return lax.fori_loop(0, 2, lambda _, v: v - matmul(basis, matmul(basis.T, v)), vectors)


def _by_iteration(factor: Array, k: int, key: Array | None) -> Spectrum:
    operator = jax.tree_util.Partial(_covariance_times, factor, jnp.ones_like(factor[:, 0]))
    return spectrum_of(search(operator, factor.shape[1], k, factor.dtype, key=key))


def _from_covariance(covariance: Array, k: int, basis: Array) -> Spectrum:
    rest = lax.cond(basis.any(), lambda: outside(basis, outside(basis, covariance).T), lambda: covariance)
    found = spectrum_of(search(jax.tree_util.Partial(matmul, (rest + rest.T) / 2), len(rest), k, rest.dtype))
    # An eigenvalue is no surer than the entries that it is made of.
    sizes = matmul(jnp.sqrt(jnp.abs(jnp.diag(covariance))), jnp.abs(found.vectors)) ** 2
    return found.replace(resolution=jnp.maximum(found.resolution, eps(rest) * sizes))


def _from_gram(factor: Array, most: int = sys.maxsize) -> Spectrum:
    """The eigenvectors of FᵀF are Fᵀu/√λ for the eigenvectors u of the smaller FFᵀ."""
    values, duals = jnp.linalg.eigh(matmul(factor, factor.T))
    m = min(*factor.shape, most)
    values, duals = values[::-1][:m], duals[:, ::-1][:, :m]
    resolution = jnp.full_like(values, ROUNDING * eps(values) * values[0])
    duals *= safe_divide(1, safe_sqrt(jnp.where(values > resolution, values, 0)))[None]
    return Spectrum(values, matmul(duals.T, factor).T, resolution, "zero", jnp.int32(0), jnp.zeros_like(values[0]))
