"""Fisher's discriminant for two classes whose means and covariances are uncertain."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array

from dimred._core import (
    Faults,
    Record,
    Solver,
    Status,
    as_array,
    checked,
    eps,
    fault,
    implicit,
    iterate,
    matmul,
    non_finite,
    one_of,
    safe_divide,
    safe_sqrt,
    solve_definite,
    within,
)
from dimred.linalg._dense import inverse_root
from dimred.projection._discriminant import Discriminant, moment_faults, singular
from dimred.stats import Moments
from dimred.stats._repair import DEFAULT_FLOOR, Repair, as_repair
from dimred.stats._scatter import class_moments

_MAX_STEPS = 1000


class RobustFisher(Discriminant):
    """One component, a = S⁻¹δ* for the least favourable difference δ* of the means. It points to the second class.

    Attributes:
        n_steps: The steps taken.
        residual: How far the direction turned in the last of them.
    """

    n_steps: Array
    residual: Array

    @property
    def ratio(self) -> Array:
        """The worst-case Fisher ratio, which is also the one entry of `eigenvalues`."""
        return self.eigenvalues[..., 0]


def robust_fisher(
    x: Any,
    y: Any = None,
    *,
    n_classes: int | None = None,
    weights: Any = None,
    mean_radius: Any = 1.0,
    covariance_radius: Any = 0.0,
    mean_uncertainty: Any = None,
    floor: Any = DEFAULT_FLOOR,
) -> RobustFisher:
    """The direction whose worst-case (aᵀδ)² / aᵀ(Σ₀ + Σ₁)a is largest (Kim, Magnani and Boyd, 2005).

    Each mean lies in the ellipsoid μ̂_j + κ_j P_j^(1/2)u with ‖u‖ ≤ 1, and each covariance within Frobenius distance
    ρ_j of Σ̂_j. If the ellipsoids meet, no direction is safe: the ratio and the component are 0, with
    `Status.CLASSES_OVERLAP`. Differentiable in the data, the weights and all the sizes of the uncertainty.

    Args:
        x: n×p rows, or their `stats.moments` with `per_class=True`.
        y: A label for each row, of two classes.
        n_classes: If given, it is 2, and the labels are 0 and 1 and may be traced.
        weights: A frequency for each row.
        mean_radius: κ, or one for each class. With the default P_j it counts standard errors.
        covariance_radius: ρ, or one for each class, in the squared units of the data; or `"auto"` for the standard
            error of a Gaussian sample's covariance.
        mean_uncertainty: The 2×p×p positive semidefinite P_j, say from a bootstrap; Σ̂_j / n_j by default.
        floor: For each Σ̂_j, as in `qda`.

    >>> round(float(robust_fisher([[0.0], [2.0], [4.0], [6.0]], [0, 0, 1, 1], mean_radius=0).ratio), 3)
    8.0
    """
    moments = class_moments(x, y, n_classes, weights, per_class=True)
    if len(moments.counts) != 2:
        raise ValueError(f"`y` must have two classes, but has {len(moments.counts)}.")
    dtype, shape = moments.counts.dtype, moments.spreads.shape

    def pair(name: str, value: Any) -> Array:
        array = as_array(name, value, dtype)
        if array.shape not in ((), (2,)):
            raise ValueError(f"`{name}` must be one number or one for each class, but has shape {array.shape}.")
        return jnp.broadcast_to(array, (2,))

    estimated = isinstance(covariance_radius, str) and one_of("covariance_radius", covariance_radius, "auto")
    rho = None if estimated else pair("covariance_radius", covariance_radius)
    shapes = None if mean_uncertainty is None else as_array("mean_uncertainty", mean_uncertainty, dtype)
    if shapes is not None and shapes.shape != shape:
        raise ValueError(f"`mean_uncertainty` must have shape {shape}, but has shape {shapes.shape}.")
    return _robust_fisher(moments, pair("mean_radius", mean_radius), rho, shapes, as_repair(dtype, floor))


@checked(brief=True)
def _robust_fisher(
    moments: Moments, kappa: Array, rho: Array | None, shapes: Array | None, repair: Repair
) -> tuple[RobustFisher, Faults]:
    faults = [
        *moment_faults(moments),
        *repair.faults(),
        *within(0, jnp.inf, mean_radius=kappa, covariance_radius=rho),
        *non_finite(mean_uncertainty=shapes),
        fault(Status.INVALID_LABELS, moments.counts == 0, "One of the two classes of `y` has no rows with weight."),
    ]
    covariances = jax.vmap(lambda each: repair(each, moments.variances, moments.count).unscaled())(moments.covariances)
    counts, live = moments.counts, moments.variances > 0
    if rho is None:
        traces = jnp.trace(covariances, axis1=1, axis2=2)
        rho = traces * jnp.sqrt((1 + (safe_divide(covariances, traces[:, None, None]) ** 2).sum((1, 2))) / counts)
    whitener, definite = inverse_root(covariances.sum(0) + jnp.diag(jnp.where(live, rho.sum(), 1)))
    whitener = jnp.where(live[None], whitener, 0)
    shapes = covariances / counts[:, None, None] if shapes is None else (shapes + shapes.mT) / 2
    gap = matmul(whitener, moments.deviations[1] - moments.deviations[0])
    problem = _Problem(gap, matmul(matmul(whitener[None], shapes), whitener.T[None]), kappa)

    end = iterate(problem, _Direction(_unit(gap), jnp.int32(0), jnp.ones((), gap.dtype)), _MAX_STEPS)
    margin = jnp.maximum(jax.lax.stop_gradient(problem).margin(end.direction), 0)
    a = implicit(lambda a, problem: problem.slope(a), margin * end.direction, problem, solve_definite) * (margin > 0)
    fit = RobustFisher(
        components=matmul(a[None], whitener),
        mean=moments.mean,
        eigenvalues=(a * a).sum(keepdims=True),
        feature_names=moments.feature_names,
        deviations=moments.deviations,
        counts=counts,
        classes=moments.classes,
        n_steps=end.n_steps,
        residual=end.residual,
    )
    overlap = "The sets of possible means meet, so the worst-case ratio and the component are 0. Lower `mean_radius`."
    return fit, [
        *faults,
        singular(definite),
        fault(Status.NOT_POSITIVE_DEFINITE, jnp.isnan(margin), "`mean_uncertainty` is not positive semidefinite."),
        fault(Status.CLASSES_OVERLAP, margin == 0, overlap),
        fault(Status.NOT_CONVERGED, ~problem.done(end) & (margin > 0), "The robust direction did not converge."),
    ]


class _Direction(Record):
    direction: Array
    n_steps: Array
    residual: Array


class _Problem(Solver):
    """In units where S = I: minimise ½‖a‖² − aᵀδ + ∑ κ_j √(aᵀP_j a), the dual of the least favourable means."""

    gap: Array
    shapes: Array
    radii: Array

    def spreads(self, a: Array) -> Array:
        return safe_sqrt(matmul(matmul(self.shapes, a), a))

    def margin(self, direction: Array) -> Array:
        """The gap between the two ellipsoids along a unit vector: the root of its worst-case ratio."""
        return matmul(direction, self.gap) - (self.radii * self.spreads(direction)).sum()

    def curvature(self, a: Array) -> Array:
        return (safe_divide(self.radii, self.spreads(a))[:, None, None] * self.shapes).sum(0)

    def slope(self, a: Array) -> Array:
        return a - self.gap + matmul(self.curvature(a), a)

    def step(self, state: _Direction, stage: int) -> _Direction:
        """Bound each root by a quadratic and solve. Only the direction is kept, so a small margin does not slow it."""
        margin = jnp.maximum(self.margin(state.direction), eps(self.gap) ** 0.5 * jnp.linalg.norm(self.gap))
        system = self.curvature(state.direction) + jnp.where(margin > 0, margin, 1) * jnp.eye(
            len(self.gap), dtype=margin.dtype
        )
        inverse, _ = inverse_root(system)
        direction = _unit(matmul(matmul(inverse, self.gap), inverse))
        return _Direction(direction, state.n_steps + 1, jnp.linalg.norm(direction - state.direction))

    def done(self, state: _Direction) -> Array:
        return ~(state.residual > eps(self.gap) ** 0.7)


def _unit(vector: Array) -> Array:
    return safe_divide(vector, safe_sqrt((vector * vector).sum()))
