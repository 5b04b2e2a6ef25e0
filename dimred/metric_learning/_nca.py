"""Neighbourhood components analysis."""

from typing import Any

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from dimred._core import (
    Faults,
    Names,
    Status,
    as_option,
    checked,
    column_names,
    fault,
    one_of,
    with_derivative_of,
)
from dimred._core.minimize import Descent
from dimred.losses._nca import OBJECTIVES, NCALoss
from dimred.losses._pair_sums import as_labelled
from dimred.metric_learning._descent import MAX_STEPS, Objective, Rule, as_rule, stationary
from dimred.metric_learning._fit import Metric, Problem, as_init
from dimred.metric_learning._whitened import n_directions, whitened_problem

_COLLAPSED = 1e-3  # the variance of codes among which every neighbour is as likely as any other


def nca(
    x: Any,
    y: Any = None,
    n_components: int | None = None,
    *,
    n_classes: int | None = None,
    weights: Any = None,
    objective: str = "accuracy",
    ridge: Any = None,
    init: Any = None,
    tolerance: Any = None,
    max_steps: int = MAX_STEPS,
) -> Metric:
    """Neighbourhood components analysis: the A that minimises `losses.nca` of the codes (Goldberger et al., 2004).

    Row i picks j with probability p_ij ∝ exp(−‖A(x_i − x_j)‖²), and p_i is the chance that j has its class. The
    problem is not convex. The result does not depend on the units of any column. Differentiable in `x`, `weights` and
    `ridge`. A step takes O(n²d) time, in linear memory.

    Args:
        x: n×p rows.
        y: A label for each row.
        n_components: d; by default p.
        n_classes: If given, the labels are codes in `[0, n_classes)`, and may be traced.
        weights: A frequency for each row.
        objective: `"accuracy"` maximises ∑ p_i, and `"likelihood"` ∑ log p_i.
        ridge: The weight of Tr(AΣ_WAᵀ), for a shrunk Σ_W; by default 0.1·p/n, up to 0.02. With 0, A often grows
            without end.
        init: An earlier fit or a d×p matrix. By default, the directions in which the classes differ most.
        tolerance: The `residual` at which to stop. By default up to 1,000 rows are solved tightly, and more until the
            loss levels off, which may be too far from a minimum for a derivative.
        max_steps: The limit on the evaluations.

    >>> fit = nca([[0.0, 0.0], [0.1, 9.0], [0.2, 4.0], [1.0, 1.0], [1.1, 8.0], [1.2, 5.0]], list("aaabbb"), 1)
    >>> bool(fit.loss < 0.01)
    True
    """
    rows, labels = as_labelled("x", x, y, n_classes, weights)
    start, rule = as_init(init, n_components, rows, column_names(x)), as_rule(tolerance, max_steps, rows)
    loss = NCALoss(labels, one_of("objective", objective, *OBJECTIVES))
    raw = Objective(loss, rows, None if ridge is None else as_option("ridge", ridge, rows.dtype))
    problem = _problem(raw, start, n_directions(n_components, start, rows, labels), column_names(x))
    return _result(problem, rule.descend(problem.objective, problem.start, "NCA"), rule)


@checked("k", "names", brief=True)
def _problem(raw: Objective, init: Array | None, k: int, names: Names) -> tuple[Problem, Faults]:
    if raw.ridge is None:  # the more numbers there are to fit for each row, the more they would overfit
        raw = raw.replace(ridge=jnp.minimum(0.1 * raw.rows.shape[1] / raw.loss.labels.counts(raw.rows).sum(), 0.02))
    return whitened_problem(raw, raw.loss.labels, init, k, names)


@checked(brief=True)
def _result(problem: Problem, end: Descent, rule: Rule) -> tuple[Metric, Faults]:
    objective = problem.objective
    # Without a ridge a small gradient may mean only that the softmax has saturated.
    unbounded = lax.cond(
        objective.ridge == 0,
        lambda: lax.stop_gradient(objective).plain_loss(2 * end.point) <= end.value,
        lambda: jnp.bool_(False),
    )
    point = stationary(objective, end.point, ~unbounded)
    loss = jnp.maximum(end.value - objective.penalty(end.point), 0)
    fit, faults = problem.fit(point, with_derivative_of(Objective.plain_loss, loss, objective, point), end, rule)
    endless = "The loss falls without end as A grows, so it has no minimum and no derivative. Give a positive `ridge`."
    collapsed = "The codes shrank to a point: no direction that was tried repaid `ridge`. Lower it, or give `init`."
    return fit, [
        fault(Status.NOT_CONVERGED, unbounded, endless),
        *faults,
        fault(Status.NO_VARIANCE, (fit.eigenvalues.sum() < _COLLAPSED) & problem.ok, collapsed),
    ]
