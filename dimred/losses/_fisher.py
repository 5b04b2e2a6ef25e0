"""Fisher's criterion as a loss on codes."""

from typing import Any

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from dimred._core import Faults, Status, as_option, checked, fault, inherited, positive, safe_divide, within
from dimred.stats import Moments
from dimred.stats._repair import as_estimable, estimated_shrinkage, shrunk
from dimred.stats._scatter import class_moments


def fisher(
    z: Any,
    y: Any = None,
    *,
    n_classes: int | None = None,
    weights: Any = None,
    ridge: Any = 1e-6,
    shrinkage: Any = 0.0,
) -> Array:
    """−Tr[(Σ_T + εI)⁻¹Σ_B], which lies in [−(J − 1), 0] and falls as the classes separate.

    In a batch no larger than the codes are wide even noise separates. Then use `shrinkage`, or pass running moments:
    `running.decay(0.9).merge(stats.moments(z, y))`. Differentiable in the codes, the weights and both options.

    Args:
        z: n×d codes, or their `stats.moments` by class.
        y: A label for each row.
        n_classes: If given, the labels are codes in `[0, n_classes)`, and may be traced.
        weights: A frequency for each row; 0 masks padding.
        ridge: ε, as a share of the total variance.
        shrinkage: Draws Σ_W towards a multiple of the identity: a share in [0, 1], or `"auto"` to estimate it.

    >>> round(float(fisher([[0.0], [2.0], [4.0], [6.0]], [0, 0, 1, 1])), 4)
    -0.8
    """
    moments = class_moments(z, y, n_classes, weights, name="z")
    dtype = moments.counts.dtype
    return _fisher(moments, as_option("ridge", ridge, dtype), as_estimable("shrinkage", shrinkage, dtype))


@checked()
def _fisher(moments: Moments, ridge: Array, shrinkage: Array | None) -> tuple[Array, Faults]:
    faults = [*inherited("z", moments), *positive(ridge=ridge), *within(0, 1, shrinkage=shrinkage)]
    unit, width = safe_divide(1, jnp.trace(moments.covariance)), len(moments.origin)
    if shrinkage is None:
        shrinkage = estimated_shrinkage(moments.within, jnp.asarray(width, unit.dtype), moments.count)
    total = unit * (shrunk(moments.within, shrinkage, jnp.ones(width, bool)) + moments.between)
    factor = jnp.linalg.cholesky(total + ridge * jnp.eye(width, dtype=total.dtype))
    whitened = lax.linalg.triangular_solve(factor, moments.deviations.T, left_side=True, lower=True)
    value = -unit * (moments.shares * (whitened**2).sum(0)).sum()
    singular = fault(
        Status.NOT_POSITIVE_DEFINITE, jnp.isnan(value), "The codes' covariance is singular. Raise `ridge`."
    )
    return value, [*faults, singular]
