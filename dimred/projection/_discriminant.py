"""The one eigenproblem behind the discriminants, and the result that they share."""

import dataclasses
from typing import Any

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from dimred._core import Fault, Faults, Status, as_count, fault, inherited, matmul
from dimred.linalg import Eigenpairs
from dimred.linalg._dense import generalized
from dimred.linalg._eigenpairs import signs
from dimred.projection._classifier import Classifier, nearest_mean_scores
from dimred.projection._linear import Projection, no_variance
from dimred.stats import Moments
from dimred.stats._repair import Repaired


class Discriminant(Projection, Classifier):
    """A linear map fitted to labels. It classifies by the nearest class mean of the codes.

    Attributes:
        deviations: J×p, the class means less `mean`.
        counts: The total weight of each class.
    """

    deviations: Array = dataclasses.field(repr=False)
    counts: Array = dataclasses.field(repr=False)

    def _scores(self, x: Array) -> Array:
        return nearest_mean_scores(self._encode(x), matmul(self.deviations, self.components.T), self.counts)


def discriminant(moments: Moments, pairs: Eigenpairs, faults: Faults) -> tuple[Discriminant, Faults]:
    """The fit whose components are these eigenvectors, with the faults that every such fit can have."""
    fit = Discriminant(
        components=pairs.vectors.T,
        mean=moments.mean,
        eigenvalues=pairs.values,
        feature_names=moments.feature_names,
        deviations=moments.deviations,
        counts=moments.counts,
        classes=moments.classes,
        status=pairs.status,
    )
    return fit, [*moment_faults(moments), *faults]


def solve(numerator: Float[Array, "p p"], denominator: Repaired, k: int) -> tuple[Eigenpairs, Faults]:
    """The top k solutions of Na = λDa with aᵀDa = 1, for a repaired D."""
    pairs, definite = generalized(denominator.scaled(numerator), denominator.matrix, k)
    vectors = pairs.vectors * denominator.factors[:, None]
    flips = signs(vectors)
    # The numerator of a discriminant has low rank, and its zero eigenvalues come out as rounding of either sign.
    null = jnp.abs(pairs.values) <= pairs.resolution
    values = pairs.values - lax.stop_gradient(jnp.where(null, pairs.values, 0))
    pairs = pairs.replace(
        values=values, vectors=vectors * flips[None], block=pairs.block * flips[:, None] * flips[None]
    )
    return pairs, [singular(definite), fault(Status.RANK_DEFICIENT, null)]


def singular(definite: Array) -> Fault:
    """Check that the repair left a covariance that can be inverted."""
    return fault(Status.NOT_POSITIVE_DEFINITE, ~definite, "The covariance to invert is singular. Raise `floor`.")


def moment_faults(moments: Moments) -> Faults:
    """Check the moments that a fit starts from."""
    return [*inherited("x", moments), no_variance(moments.variances.sum())]


def require_classes(classes: Any) -> int:
    """The number of classes, which must be at least two."""
    if len(classes) < 2:
        raise ValueError(f"`y` must have at least two classes, but has only {classes[0]!r}.")
    return len(classes)


def n_discriminants(n_components: int | None, classes: Any, width: int) -> int:
    """Check the size of a fit whose numerator is made of class means. By default it is all that they span."""
    most = min(require_classes(classes) - 1, width)
    limit = "the number of columns" if most == width else "one fewer than the classes"
    return most if n_components is None else as_count("n_components", n_components, most, limit)
