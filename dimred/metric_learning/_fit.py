"""What the three fits start from and end with."""

from typing import Any, Self

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from dimred._core import (
    Faults,
    Names,
    Result,
    as_new_rows,
    column_order,
    eps,
    inherited,
    matmul,
    static,
)
from dimred._core.minimize import Descent
from dimred.linalg._eigenpairs import ROUNDING, Spectrum, eigenpairs, signs
from dimred.metric_learning._descent import Objective, Rule
from dimred.projection import Projection


class Metric(Projection):
    """A linear map found by descent. Its codes are uncorrelated, and `eigenvalues` are their variances.

    Attributes:
        loss: The loss of the fitted rows' codes, as `dimred.losses` gives it: without ridge or smoothing.
        n_steps: The evaluations of the objective.
        residual: The last ‖gradient‖·‖A‖ / objective, in the coordinates of the descent.
    """

    loss: Array
    n_steps: Array
    residual: Array

    @property
    def metric(self) -> Array:
        """M = AᵀA, p×p: the learned squared distance between two rows is (x − x')ᵀM(x − x')."""
        return matmul(self.components.mT, self.components)

    def _select(self, k: int, signs: Array) -> Self:
        fit = super()._select(k, signs)
        return fit if k == len(self.components) else fit.replace(loss=self.loss * jnp.nan)


class Problem(Result):
    """An objective in W and its start. The rows that it sees are (x − mean)·basisᵀ, so that A = W·basis."""

    objective: Objective
    start: Array
    basis: Array | None
    mean: Array
    shares: Array
    feature_names: Names = static()

    def fit(self, point: Float[Array, "d p"], loss: Array, end: Descent, rule: Rule) -> tuple[Metric, Faults]:
        """The result at W = `point`, turned to the principal axes of its codes."""
        codes = matmul(self.objective.rows, point.T)
        codes -= matmul(self.shares[None], codes)
        covariance = matmul(codes.T, self.shares[:, None] * codes)
        # A descent leaves small variances uncertain anyway, so they are not worth the refined solver's compile time.
        values, vectors = jnp.linalg.eigh(-lax.stop_gradient(covariance))
        resolution = jnp.full_like(values, -ROUNDING * eps(values) * values[0])
        axes = eigenpairs(covariance, None, Spectrum(-values, vectors, resolution), len(point))
        components = matmul(axes.vectors.T, point if self.basis is None else matmul(point, self.basis))
        components *= signs(components.T)[:, None]
        variances = axes.values - lax.stop_gradient(jnp.minimum(axes.values, 0))
        fit = Metric(components, self.mean, variances, self.feature_names, loss, end.n_steps, end.residual)
        return fit, [*inherited("x", self), *rule.faults(self.objective, end)]


def as_init(init: Any, n_components: int | None, rows: Array, names: Names) -> Array | None:
    """Convert a start: an earlier linear fit, or a d×p matrix."""
    if init is None:
        return None
    given = init.components if isinstance(init, Projection) else init
    components = as_new_rows("init", given, rows.shape[1], rows.dtype, names)
    if isinstance(init, Projection) and names and init.feature_names:
        components = components[:, column_order("init", init.feature_names, names)]
    if n_components not in (None, len(components)):
        raise ValueError(f"`init` has {len(components)} components, but `n_components` is {n_components}.")
    return components
