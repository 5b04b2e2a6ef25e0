"""Large-margin nearest neighbours."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from dimred._core import (
    Faults,
    Names,
    as_count,
    as_option,
    brief_jit,
    checked,
    column_names,
    matmul,
    positive,
)
from dimred._core.minimize import Descent
from dimred.kernels._features import ridge_solve
from dimred.losses import Targets
from dimred.losses._lmnn import LMNNLoss
from dimred.losses._lmnn_targets import as_targets, target_neighbors
from dimred.losses._pair_sums import as_labelled
from dimred.metric_learning._descent import MAX_STEPS, Objective, Rule, as_rule, stationary
from dimred.metric_learning._fit import Metric, Problem, as_init
from dimred.metric_learning._impostors import FEW_ROWS, screened
from dimred.metric_learning._whitened import n_directions, whitened_problem

_CLOSED, _REOPENED = 0.02, 0.1  # of the largest singular value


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
    raw = Objective(loss, rows, as_option("ridge", ridge, rows.dtype), quick=screened if len(rows) > FEW_ROWS else None)
    problem, rule = _problem(raw, start, k, column_names(x)), rule.replace(least_gain=None)
    first = rule.descend(problem.objective, problem.start, "LMNN")
    restart, steps = _reopened(problem, first, rule.max_steps)
    return _result(problem, first, rule.replace(max_steps=steps).descend(problem.objective, restart, "LMNN"), rule)


@checked("k", "names", brief=True)
def _problem(raw: Objective, init: Array | None, k: int, names: Names) -> tuple[Problem, Faults]:
    problem, faults = whitened_problem(raw, raw.loss.labels, init, k, names)
    options = positive(push=raw.loss.push, smoothing=raw.loss.smoothing)
    return problem, [*faults, *options, *raw.loss.faults()]


@brief_jit
def _reopened(problem: Problem, end: Descent, max_steps: Array) -> tuple[Array, Array]:
    """A start with the directions that W has closed opened again, and the steps to spend on it: 0 if there are none.

    The gradient in W vanishes along such a direction whatever the gradient in M is, so W may be at a saddle.
    """
    rows, shares, least_size = lax.stop_gradient((problem.objective.rows, problem.shares, problem.objective.least_size))
    left, sizes, right = jnp.linalg.svd(end.point, full_matrices=False)
    largest = jnp.maximum(sizes[0], least_size)
    closed = matmul(left * (sizes < _CLOSED * largest)[None], right)
    total = matmul(rows.T, shares[:, None] * rows)
    varying = ridge_solve(total, 1e-3 + 1e-6 * jnp.trace(total), matmul(total, closed.T)).T
    steps = jnp.where(jnp.linalg.norm(varying) > 0.1, max_steps - end.n_steps, 0)
    return end.point + _REOPENED * largest * varying, steps


@checked(brief=True)
def _result(problem: Problem, first: Descent, second: Descent, rule: Rule) -> tuple[LMNN, Faults]:
    end = jax.tree.map(lambda one, two: jnp.where(second.n_steps > 0, two, one), first, second)
    objective, n_steps = problem.objective, first.n_steps + second.n_steps
    sharp = objective.replace(loss=objective.loss.replace(smoothing=jnp.zeros_like(end.value)))
    point = stationary(objective, end.point)
    fit, faults = problem.fit(point, sharp.plain_loss(point), end, rule)
    return LMNN(**vars(fit.replace(n_steps=n_steps)), targets=objective.loss.targets), faults
