"""k-means."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from dimred._core import (
    Faults,
    Names,
    Result,
    Status,
    as_count,
    as_data,
    as_key,
    as_new_rows,
    as_option,
    as_weights,
    brief_jit,
    checked,
    column_names,
    fault,
    inherited,
    iterate,
    map_shards,
    non_finite,
    or_ones,
    overflow,
    partitioned,
    static,
    weight_faults,
    with_derivative_of,
    within,
)
from dimred.pairwise._distances import listed_sq_distances, row_faults
from dimred.spectral._lloyd import Centers, Lloyd, assign, mean_offsets, unmoved
from dimred.spectral._plus_plus import plus_plus

TOLERANCE = 1e-6
MAX_STEPS = 300

_SMALL = 500_000  # rows times clusters, up to which restarts cost little


class KMeans(Result):
    """A partition of the rows around centres.

    Attributes:
        centers: K×p.
        labels: Each row's nearest centre, so that `labels == predict(x)`.
        inertia: The weighted sum of the squared distances to those centres.
        n_steps: The steps of the best run.
        residual: The share of the inertia that its last step gained.
        feature_names: The columns of the frame that was fitted, or `None`.
    """

    centers: Array
    labels: Array
    inertia: Array
    n_steps: Array
    residual: Array
    feature_names: Names = static(repr=False)

    def predict(self, x: Any) -> Array:
        """The nearest centre of each row. Under a trace, invalid input gives −1."""
        self._require_single("predict")
        return _predict(self, as_new_rows("x", x, self.centers.shape[1], self.centers.dtype, self.feature_names))


def kmeans(
    key: Array,
    x: Any,
    n_clusters: int,
    *,
    weights: Any = None,
    init: Any = None,
    n_restarts: int | None = None,
    tolerance: Any = TOLERANCE,
    max_steps: int = MAX_STEPS,
) -> KMeans:
    """k-means: centres that locally minimise the inertia, by Lloyd's iteration from greedy k-means++ starts.

    A cluster that empties moves to the row that is worst served. The centres and the inertia are differentiable in
    `x` and `weights`, with the labels held fixed. A step takes O(npK) time, in linear memory. If nK is
    over 500,000 and there is no `init`, each step is followed by quick ones on the rows near the borders alone.

    Args:
        key: Draws the starts.
        x: n×p.
        n_clusters: K.
        weights: A frequency for each row.
        init: K×p centres to start from instead.
        n_restarts: The number of starts, of which the best result is kept: 10 by default, or 1 if nK is over 500,000.
        tolerance: The iteration stops when a step gains less than this share of the inertia.
        max_steps: The most steps from each start.

    >>> fit = kmeans(jax.random.key(0), [[0.0], [2.0], [10.0], [12.0]], 2)
    >>> sorted(fit.centers[:, 0].tolist()), float(fit.inertia)
    ([1.0, 11.0], 4.0)
    """
    key, rows, names = as_key(key), as_data("x", x), column_names(x)
    k, limit = as_count("n_clusters", n_clusters, len(rows), "the number of rows"), as_count("max_steps", max_steps)
    if init is not None:
        init = as_new_rows("init", init, rows.shape[1], rows.dtype, names)
        if len(init) != k or n_restarts not in (None, 1):
            raise ValueError(
                f"`init` must be one start, of {k} centres, but has {len(init)} and `n_restarts` is {n_restarts}."
            )
    if n_restarts is None:
        n_restarts = 10 if init is None and len(rows) * k <= _SMALL else 1
    problem = _problem(rows, as_weights(weights, rows), init, as_option("tolerance", tolerance, rows.dtype))
    solver = problem.solver.replace(quick=init is None and len(rows) * k > _SMALL)
    if as_count("n_restarts", n_restarts) > 1:
        return _result(problem, _best_of(jax.random.split(key, n_restarts), solver, limit, k), names)
    start = unmoved(plus_plus(key, solver.x, solver.weights, k) if init is None else init)
    return _result(problem, iterate(solver, start, limit, "k-means"), names)


class _Problem(Result):
    solver: Lloyd


@checked(per_row=("x", "weights"), brief=True)
def _problem(x: Array, weights: Array | None, init: Array | None, tolerance: Array) -> tuple[_Problem, Faults]:
    faults = [*row_faults(x=x), *weight_faults(weights), *non_finite(init=init), *within(0, 1, tolerance=tolerance)]
    return _Problem(Lloyd(x, or_ones(weights, x), tolerance)), faults


@functools.partial(brief_jit, static_argnames="k")
@partitioned
def _best_of(keys: Array, solver: Lloyd, limit: Any, k: int) -> Centers:
    runs = lax.map(lambda key: iterate(solver, unmoved(plus_plus(key, solver.x, solver.weights, k)), limit), keys)
    return jax.tree.map(lambda leaf: leaf[jnp.argmin(runs.inertia)], runs)


@checked("names", per_row=("labels",), brief=True)
def _result(problem: _Problem, end: Centers, names: Names) -> tuple[KMeans, Faults]:
    x, weights = problem.solver.x, problem.solver.weights
    labels, _ = assign(lax.stop_gradient(x), end.centers)

    def means(x: Array, weights: Array, labels: Array, near: Array) -> Array:
        return near + mean_offsets(x, weights, labels, near)[1]

    centers = with_derivative_of(means, end.centers, x, weights, labels, end.centers)
    squares = map_shards(lambda rows, centers: listed_sq_distances(centers, *rows), (x, labels[:, None]), centers)
    inertia = (weights * squares[:, 0]).sum()
    n_used = (jax.ops.segment_sum(weights, labels, len(centers)) > 0).sum()
    return KMeans(centers, labels, inertia, end.n_steps, end.residual, names), [
        *inherited("x", problem),
        fault(Status.NOT_CONVERGED, ~problem.solver.done(end), "k-means did not converge. Raise `max_steps`."),
        fault(
            Status.EMPTY_CLUSTERS,
            n_used < len(centers),
            "Only {} clusters have rows: `x` has too few distinct ones.",
            n_used,
        ),
    ]


@checked(per_row=True)
def _predict(fit: KMeans, x: Array) -> tuple[Array, Faults]:
    labels, squares = assign(*lax.stop_gradient((x, fit.centers)))
    return jnp.where(jnp.isfinite(squares), labels, -1), [*inherited("fit", fit), overflow("x", squares)]
