"""Three routes to the top eigenvectors of a covariance, for tall, wide and large data."""

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from dimred._core import Faults, Record, eps, matmul, overflow, safe_divide, safe_sqrt, weight_faults
from dimred.linalg import Eigenpairs
from dimred.linalg._dense import decompose
from dimred.linalg._eigenpairs import Spectrum, eigenpairs
from dimred.linalg._iterative import conclude, search
from dimred.stats import Moments
from dimred.stats._moments import measure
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
    units = _units(jnp.diag(covariance), moments.mean, scale)
    covariance = covariance / units[:, None] / units[None]
    pairs = eigenpairs(covariance, None, decompose(covariance, k), k)
    return Axes(pairs, moments.mean, units, jnp.trace(covariance))


def axes_of_rows(
    x: Float[Array, "n p"], weights: Array | None, k: int, scale: bool, method: str, key: Array | None = None
) -> tuple[Axes, Faults]:
    """The principal axes by the route `method`, with the faults found on the way."""
    if method == "covariance":
        moments, faults = measure(x, None, weights)
        return axes_of_moments(moments, k, scale), faults

    count, center = class_means(x, None, weights, 1)
    shares = (jnp.ones(len(x), x.dtype) if weights is None else weights) / count
    error = matmul(shares[None], x - center)
    rows, mean = x - center - error, (center + error)[0]
    variances = (shares[:, None] * rows * rows).sum(0)
    units = _units(variances, mean, scale)
    rows /= units[None]
    covariance = jax.tree_util.Partial(_covariance_times, rows, shares)
    faults = [*weight_faults(weights), overflow("x", variances)]
    if method == "gram":
        pairs = eigenpairs(covariance, None, _from_gram(rows, shares, k), k)
    else:
        pairs, unconverged = conclude(covariance, search(covariance, x.shape[1], k, x.dtype, key=key), k)
        faults += unconverged
    return Axes(pairs, mean, units, (variances / units**2).sum()), faults


def _units(variances: Array, mean: Array, scale: bool) -> Array:
    if not scale:
        return jnp.ones_like(variances)
    # A column that varies only in its last bit is constant: dividing would turn its rounding into a component.
    deviations = safe_sqrt(variances)
    return jnp.where(deviations > eps(mean) * jnp.abs(mean), deviations, 1)


def _covariance_times(rows: Array, shares: Array, vectors: Array) -> Array:
    return matmul((shares[:, None] * matmul(rows, vectors)).T, rows).T


def _from_gram(rows: Array, shares: Array, k: int) -> Spectrum:
    """With F = √w X, the eigenvectors of FᵀF are Fᵀu/√λ for the eigenvectors u of the smaller FFᵀ."""
    factor = lax.stop_gradient(jnp.sqrt(shares)[:, None] * rows)
    small = decompose(matmul(factor, factor.T), k)
    m = min(factor.shape)
    values, resolution = small.values[:m], small.resolution[:m]
    duals = small.vectors[:, :m] * safe_divide(1, safe_sqrt(jnp.where(values > resolution, values, 0)))[None]
    # QR mends the orthogonality that small eigenvalues lose, and completes the basis where they are 0.
    kept = jnp.linalg.qr(matmul(duals[:, :k].T, factor).T)[0]
    return Spectrum(values, jnp.hstack([kept, matmul(duals[:, k:].T, factor).T]), resolution, "zero")
