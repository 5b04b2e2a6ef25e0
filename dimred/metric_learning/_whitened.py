"""The coordinates in which NCA and LMNN descend, and their start. Neither depends on the units of any column."""

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from dimred._core import Faults, Names, as_count, matmul, non_finite, safe_divide, safe_sqrt, within
from dimred.linalg._dense import inverse_root
from dimred.losses._pair_sums import Labelled
from dimred.metric_learning._descent import Objective
from dimred.metric_learning._fit import Problem
from dimred.projection._discriminant import require_classes
from dimred.projection._linear import no_variance
from dimred.stats import Moments
from dimred.stats._moments import measure
from dimred.stats._repair import DEFAULT_FLOOR, estimated_shrinkage, shrunk


def n_directions(n_components: int | None, init: Array | None, rows: Array, labels: Labelled) -> int:
    """Check the size of a fit. By default it is that of `init`, or one component for each column."""
    require_classes(labels.classes)
    default = rows.shape[1] if init is None else len(init)
    return as_count("n_components", default if n_components is None else n_components, rows.shape[1], "the columns")


def whitened_problem(
    objective: Objective, labels: Labelled, init: Array | None, k: int, names: Names
) -> tuple[Problem, Faults]:
    """The objective, given on raw rows, on rows whose shrunk within-class covariance is the identity."""
    x, counts = objective.rows, labels.counts(objective.rows)
    weights = None if labels.weights is None else counts
    moments, faults = measure(x, labels.codes, weights, labels.classes)
    live = moments.variances > 0
    factors = safe_divide(1, safe_sqrt(moments.variances))
    scatter = moments.within * factors[:, None] * factors[None]
    scatter = shrunk(scatter, estimated_shrinkage(scatter, live.sum(dtype=x.dtype), moments.count), live)
    scatter += jnp.diag(jnp.where(live, DEFAULT_FLOOR, 1).astype(x.dtype))
    whitener, _ = inverse_root(scatter)
    basis = whitener * factors[None]
    rows = matmul(labels.centered(x), basis.T)
    if init is None:
        start = _start(*lax.stop_gradient((rows, labels.codes, counts, moments, basis)), k)
    else:
        start = matmul(matmul(init * safe_sqrt(moments.variances)[None], scatter), whitener.T)
    shares = counts / counts.sum()
    least_size = lax.stop_gradient(lax.rsqrt(1 + matmul(shares, rows**2).sum()))  # no code then has a variance of 1
    problem = Problem(objective.replace(rows=rows, least_size=least_size), start, basis, moments.mean, shares, names)
    options = [*non_finite(init=init), *within(0, jnp.inf, ridge=objective.ridge)]
    return problem, [*faults, *options, no_variance(moments.variances.sum())]


def _start(rows: Array, codes: Array, counts: Array, moments: Moments, basis: Array, k: int) -> Float[Array, "k p"]:
    """The directions in which the classes differ most in mean, then in spread, at a scale that saturates nothing."""
    shares = counts / counts.sum()
    between, total = (matmul(matmul(basis, matrix), basis.T) for matrix in (moments.between, moments.covariance))
    radii = ((rows - matmul(moments.deviations, basis.T)[codes]) ** 2).sum(1)
    spreads = safe_divide(jax.ops.segment_sum(counts * radii, codes, len(moments.counts)), moments.counts)[codes]
    spreads -= matmul(shares, spreads)
    contrast = shares * safe_divide(spreads, safe_sqrt(matmul(shares, spreads**2)))
    uneven = matmul(rows.T, contrast[:, None] * rows)
    # Only the directions matter here, so the refined solver's compile time would buy nothing.
    directions = jnp.linalg.eigh(between + 0.2 * _unit_square(uneven) + 0.01 * total)[1][:, ::-1][:, :k].T
    # Nothing would move a direction without variance, and new rows could be far out along it.
    varies = (matmul(directions, total) * directions).sum(1, keepdims=True) > 1e-4
    return jnp.where(varies, directions, 0) * jnp.minimum(0.3 * counts.sum() ** (1 / k), 1)


def _unit_square(matrix: Array) -> Array:
    return matmul(matrix, matrix) / jnp.maximum((matrix**2).sum(), 1)
