"""Quadratic discriminant analysis."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from dimred._core import Faults, Names, as_new_rows, checked, matmul, static
from dimred.linalg._dense import inverse_root
from dimred.projection._classifier import Probabilistic
from dimred.projection._discriminant import moment_faults, require_classes, singular
from dimred.projection._priors import as_priors, normalized_priors, with_priors
from dimred.stats import Moments
from dimred.stats._repair import DEFAULT_FLOOR, Repair, as_repair
from dimred.stats._scatter import class_moments


class QDA(Probabilistic):
    """Gaussian classes, each with its own covariance: score_j = log π_j − ½ log det Σ_j − ½‖W_j(x − μ_j)‖².

    Attributes:
        means: J×p.
        whiteners: J×p×p, the W_j, with W_jᵀW_j = Σ_j⁻¹ for the repaired Σ_j.
        log_determinants: log det Σ_j, over the columns that are not constant.
        priors: The π_j, which sum to 1.
        shrinkage: The shrinkage that was used for each class.
        feature_names: The columns of the frame that was fitted, or `None`.
    """

    means: Array
    whiteners: Array
    log_determinants: Array = dataclasses.field(repr=False)
    priors: Array
    shrinkage: Array = dataclasses.field(repr=False)
    feature_names: Names = static()

    def _new_rows(self, x: Any) -> Array:
        return as_new_rows("x", x, self.means.shape[1], self.means.dtype, self.feature_names)

    def _scores(self, x: Array) -> Array:
        def squares(one: tuple[Array, Array]) -> Array:
            return (matmul(x - one[0][None], one[1].T) ** 2).sum(1)

        distances = lax.map(squares, (self.means, self.whiteners)).T
        return with_priors(-(distances + self.log_determinants[None]) / 2, self.priors)


def qda(
    x: Any,
    y: Any = None,
    *,
    n_classes: int | None = None,
    weights: Any = None,
    priors: Any = None,
    shrinkage: Any = 0.0,
    floor: Any = DEFAULT_FLOOR,
    keep: Any = None,
    standardize: bool = True,
) -> QDA:
    """Quadratic discriminant analysis: the classifier of Gaussian classes with their own covariances (divisor n_j).

    The arguments are those of `lda`, and each Σ_j is repaired as Σ_W is there. Moments need `per_class=True`.
    The cost is O(np² + Jp³).

    >>> qda([[-1.0], [1.0], [-9.0], [9.0]], ["narrow", "narrow", "wide", "wide"]).predict([[0.0], [5.0]]).tolist()
    ['narrow', 'wide']
    """
    moments = class_moments(x, y, n_classes, weights, per_class=True)
    require_classes(moments.classes)
    repair = as_repair(moments.counts.dtype, floor, keep, shrinkage, standardize)
    return _qda(moments, repair, as_priors(priors, moments))


@checked(brief=True)
def _qda(moments: Moments, repair: Repair, priors: Array | None) -> tuple[QDA, Faults]:
    priors, faults = normalized_priors(priors, moments)
    each = jax.vmap(repair, (0, None, 0))(moments.covariances, moments.variances, moments.counts)
    identity = jnp.eye(len(moments.origin), dtype=priors.dtype)[None]
    whiteners, definite = jax.vmap(inverse_root)(jnp.where(moments.counts[:, None, None] > 0, each.matrix, identity))
    whiteners *= each.factors[:, None]
    diagonals = jnp.diagonal(whiteners, axis1=1, axis2=2)
    log_determinants = -2 * jnp.log(jnp.where(each.factors == 0, 1, diagonals)).sum(1)
    fit = QDA(
        moments.means,
        whiteners,
        log_determinants,
        priors,
        each.shrinkage,
        moments.feature_names,
        classes=moments.classes,
    )
    return fit, [*moment_faults(moments), *faults, *repair.faults(), singular(definite)]
