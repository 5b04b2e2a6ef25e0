"""Large-margin nearest neighbours."""

import dataclasses
from typing import Any

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from dimred._core import (
    Faults,
    Names,
    as_count,
    as_option,
    checked,
    column_names,
    matmul,
    positive,
    with_derivative_of,
)
from dimred._core.minimize import Descent
from dimred.losses import Targets
from dimred.losses._lmnn import LMNNLoss
from dimred.losses._lmnn_targets import as_targets, target_neighbors
from dimred.losses._pair_sums import as_labelled
from dimred.metric_learning._descent import MAX_STEPS, Objective, Rule, as_rule, stationary
from dimred.metric_learning._fit import Metric, Problem, as_init
from dimred.metric_learning._impostors import FEW_ROWS, screened
from dimred.metric_learning._whitened import n_directions, whitened_problem


class LMNN(Metric):
    """A metric with a margin between each row's targets and the other classes.

    Attributes:
        targets: The target neighbours that it was fitted to.
    """

    targets: Targets = dataclasses.field(repr=False)


def lmnn(
    x: Any,
    y: Any = None,
    n_components: int | None = None,
    *,
    n_classes: int | None = None,
    weights: Any = None,
    n_neighbors: int | None = None,
    targets: Any = None,
    push: Any = 1.0,
    smoothing: Any = 0.01,
    ridge: Any = 0.0,
    init: Any = None,
    tolerance: Any = None,
    max_steps: int = MAX_STEPS,
) -> LMNN:
    """Large-margin nearest neighbours: the M = AᵀA that minimises `losses.lmnn` (Weinberger and Saul, 2009).

    With d_ij = (x_i − x_j)ᵀM(x_i − x_j), that is ∑_i ∑_{targets j} (d_ij + C ∑_{l of another class} h(1 + d_ij − d_il))
    for a hinge h with a rounded corner. It is convex in M, and a square A has no other local minima; a narrower one
    may. Every step counts all triplets, in O(n²d) time and linear memory. Differentiable in `x`, `weights`, `push`,
    `smoothing` and `ridge`, with the targets held fixed.

    Args:
        x: n×p rows.
        y: A label for each row.
        n_components: d; by default p.
        n_classes: If given, the labels are codes in `[0, n_classes)`, and may be traced.
        weights: A frequency for each row.
        n_neighbors: The targets of a row are this many nearest rows of its class, 3 by default. They alone depend on
            the units of the columns.
        targets: Other targets, as `losses.lmnn` takes them.
        push: C. It is μ / (1 − μ) for the paper's μ.
        smoothing: The width of the rounded corner. The result's `loss` is within `smoothing` / 8, for each triplet in
            the corner, of the least loss with a sharp one.
        ridge: The weight of Tr(MΣ_W), for a shrunk Σ_W. It makes M unique where columns are collinear.
        init: An earlier fit or a d×p matrix. By default, the directions in which the classes differ most.
        tolerance: The `residual` at which to stop. By default up to 1,000 rows are solved tightly, and more to 0.01.
        max_steps: The limit on the evaluations.

    >>> round(float(lmnn([[0.0], [1.0], [3.0], [4.0]], list("aabb"), n_neighbors=1).metric[0, 0]), 2)
    0.33
    """
    rows, labels = as_labelled("x", x, y, n_classes, weights)
    start, rule = as_init(init, n_components, rows, column_names(x)), as_rule(tolerance, max_steps, rows)
    k = n_directions(n_components, start, rows, labels)
    if targets is None:
        count = as_count("n_neighbors", 3 if n_neighbors is None else n_neighbors, len(rows) - 1, "the other rows")
        targets = target_neighbors(rows, labels.codes, count, n_classes=len(labels.classes), weights=labels.weights)
    elif n_neighbors is not None:
        raise ValueError("Give `targets` or `n_neighbors`, not both.")
    options = as_option("push", push, rows.dtype), as_option("smoothing", smoothing, rows.dtype)
    loss = LMNNLoss(labels, as_targets(targets, len(rows)), *options)
    raw = Objective(loss, rows, as_option("ridge", ridge, rows.dtype), screened if len(rows) > FEW_ROWS else None)
    problem, rule = _problem(raw, start, k, column_names(x)), rule.replace(least_gain=None)
    return _result(problem, rule.descend(problem.objective, problem.start, "LMNN"), rule)


@checked("k", "names")
def _problem(raw: Objective, init: Array | None, k: int, names: Names) -> tuple[Problem, Faults]:
    problem, faults = whitened_problem(raw, raw.loss.labels, init, k, names)
    if init is not None:  # a direction that M lacks has no gradient in A, and so could never come back
        left, sizes, right = jnp.linalg.svd(lax.stop_gradient(problem.start), full_matrices=False)
        least = 1e-2 * jnp.where(sizes[0] > 0, sizes[0], 1)
        problem = problem.replace(start=matmul(left * jnp.maximum(sizes, least)[None], right))
    options = positive(push=raw.loss.push, smoothing=raw.loss.smoothing)
    return problem, [*faults, *options, *raw.loss.faults()]


@checked()
def _result(problem: Problem, end: Descent, rule: Rule) -> tuple[LMNN, Faults]:
    objective = problem.objective
    point, zero = stationary(objective, end.point), jnp.zeros_like(objective.ridge)
    sharp = objective.replace(loss=objective.loss.replace(smoothing=zero), ridge=zero)
    value = lax.stop_gradient(sharp)(end.point)[0]
    loss = with_derivative_of(lambda sharp, point: sharp(point)[0], value, sharp.replace(quick=None), point)
    fit, faults = problem.fit(point, loss, end, rule)
    return LMNN(**vars(fit), targets=objective.loss.targets), faults
