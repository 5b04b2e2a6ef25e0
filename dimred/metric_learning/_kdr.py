"""Kernel dimension reduction."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from dimred._core import (
    Faults,
    Names,
    Status,
    as_data,
    as_weights,
    checked,
    column_names,
    fault,
    inherited,
    matmul,
    or_ones,
    safe_divide,
    with_derivative_of,
)
from dimred._core.minimize import Descent
from dimred.kernels import Delta, Kernel, Precomputed
from dimred.kernels._features import unsolved
from dimred.kernels._gram import as_kernel
from dimred.kernels._response import Response, as_response
from dimred.linalg._dense import inverse_root
from dimred.losses._kdr import DEFAULT_RIDGE, Criterion, as_criterion
from dimred.metric_learning._descent import MAX_STEPS, Objective, Rule, as_rule, stationary
from dimred.metric_learning._fit import Metric, Problem, as_init
from dimred.pairwise._distances import row_faults
from dimred.projection import Projection
from dimred.projection._gkdr import as_dimension, gradient_directions
from dimred.projection._linear import no_variance


class KDR(Metric):
    """An orthonormal basis of the subspace that tells most of `y`.

    Attributes:
        kernel: The kernel on the codes, with its bandwidth resolved.
    """

    kernel: Kernel


def kdr(
    x: Any,
    y: Any = None,
    n_components: int | None = None,
    *,
    n_classes: int | None = None,
    weights: Any = None,
    kernel: Kernel | None = None,
    kernel_y: Any = None,
    ridge: Any = DEFAULT_RIDGE,
    criterion: str = "trace",
    n_landmarks: int | None = None,
    init: Any = None,
    tolerance: Any = None,
    max_steps: int = MAX_STEPS,
) -> KDR:
    """Kernel dimension reduction: the A with AAᵀ = I that minimises `losses.kdr` (Fukumizu, Bach and Jordan, 2009).

    It seeks the subspace given which `y` is independent of x. The problem is not convex. Differentiable in `x`, real
    targets, `weights`, the kernels and `ridge`. A step takes O(n³) time, or O(nm²) with m landmarks.

    Args:
        x: n×p rows, in comparable units.
        y: A label, a real target or a row of targets for each row.
        n_components: d, which must be given unless `init` is.
        n_classes: If given, the labels are codes in `[0, n_classes)`, and may be traced.
        weights: A frequency for each row.
        kernel: On the codes; one that ignores their rotation. By default a Gaussian with the median distance between
            the codes of the start.
        kernel_y: On `y`. By default `Delta()` for classes and `RBF()` for floats.
        ridge: ε in C = εG_Y(G_Z + nεI)⁻¹.
        criterion: `"trace"` for Tr C, or `"hilbert_schmidt"` for Tr C².
        n_landmarks: The rank of the factor that stands for G_Z. By default G_Z is exact up to 1,000 rows, and has
            rank 256 beyond.
        init: An earlier fit or a d×p matrix. By default `gkdr`, with its own defaults.
        tolerance: The `residual` at which to stop. By default up to 1,000 rows are solved tightly, and more to 0.01
            or until the loss levels off.
        max_steps: The limit on the evaluations.

    >>> x = jax.random.normal(jax.random.key(0), (100, 3))
    >>> abs(kdr(x, x[:, 1] ** 2, 1).components).round(1).tolist()
    [[0.0, 1.0, 0.0]]
    """
    rows, names = as_data("x", x), column_names(x)
    counts = as_weights(weights, rows)
    start, rule = as_init(init, n_components, rows, names), as_rule(tolerance, max_steps, rows)
    k = as_dimension(n_components if start is None else len(start), rows)
    if callable(kernel) or isinstance(kernel, Delta | Precomputed):
        raise ValueError("`kernel` must be `RBF`, `Laplace`, `Linear` or `Polynomial` of `dimred.kernels`.")
    options = as_criterion(as_kernel("kernel", kernel, "x", rows), ridge, criterion, n_landmarks, rows)
    response = as_response(y, rows, counts, n_classes, kernel_y, centering=True)
    first = gradient_directions(rows, response, counts, k, names) if start is None else start
    problem = _problem(rows, response, counts, options, first, names)
    return _result(problem, rule.descend(problem.objective, problem.start, "KDR"), rule)


class _OnSubspaces(Objective):
    """The loss of W's orthonormalised rows, plus a penalty on WWᵀ − I, which moves no minimum but isolates it."""

    def __call__(self, point: Float[Array, "d p"]) -> tuple[Array, Float[Array, "d p"]]:
        return jax.value_and_grad(lambda point: self.plain_loss(point) + self.penalty(point))(point)

    def plain_loss(self, point: Array) -> Array:
        return self.loss.value(matmul(self.rows, _orthonormal(point).T))

    def penalty(self, point: Array) -> Array:
        return self.ridge * ((matmul(point, point.T) - jnp.eye(len(point), dtype=point.dtype)) ** 2).sum()


def _orthonormal(point: Float[Array, "d p"]) -> Float[Array, "d p"]:
    return matmul(inverse_root(matmul(point, point.T))[0], point)


@checked("names", brief=True)
def _problem(
    x: Array, response: Response, weights: Array | None, criterion: Criterion, init: Any, names: Names
) -> tuple[Problem, Faults]:
    counts, faults = or_ones(weights, x), row_faults(x=x)
    anchor = x[jnp.argmax(counts)][None]
    offset = matmul(counts, x - anchor) / counts.sum()
    rows = x - anchor - offset[None]
    if isinstance(init, Projection):
        faults, start = (
            [*faults, *inherited("x", init.replace(status=init.status & ~int(Status.TIED_CUT)))],
            init.components,
        )
    else:
        start = safe_divide(init, jnp.abs(init).max(1, keepdims=True))
        independent = inverse_root(matmul(start, start.T))[1]
        faults.append(fault(Status.INVALID_OPTION, ~independent, "`init` must have finite, independent rows."))
        faults.append(no_variance(matmul(counts, rows**2).sum()))
        start = _orthonormal(_orthonormal(start))
    loss, found = criterion.against(response, matmul(rows, start.T), weights)
    objective = _OnSubspaces(loss, rows, jax.lax.stop_gradient(loss.largest) / 20)
    problem = Problem(objective, start, None, anchor[0] + offset, loss.shares, names)
    return problem, [*faults, *found, fault(Status.APPROXIMATE, criterion.n_landmarks is not None)]


@checked(brief=True)
def _result(problem: Problem, end: Descent, rule: Rule) -> tuple[KDR, Faults]:
    objective = problem.objective
    point = stationary(objective, end.point)
    loss = with_derivative_of(_OnSubspaces.plain_loss, end.value - objective.penalty(end.point), objective, point)
    fit, faults = problem.fit(_orthonormal(point), loss, end, rule)
    return KDR(**vars(fit), kernel=objective.loss.criterion.kernel), [*faults, unsolved(end.value)]
