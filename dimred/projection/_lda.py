"""Linear discriminant analysis."""

import dataclasses
from typing import Any, Self

from jaxtyping import Array

from dimred._core import Faults, checked, matmul, one_of
from dimred.linalg._dense import inverse_root
from dimred.projection._classifier import Probabilistic
from dimred.projection._discriminant import Discriminant, discriminant, n_discriminants, singular, solve
from dimred.projection._priors import as_priors, normalized_priors, with_priors
from dimred.projection._trace_ratio import trace_ratio
from dimred.stats import Moments
from dimred.stats._repair import DEFAULT_FLOOR, Repair, as_repair
from dimred.stats._scatter import class_moments


class LDA(Discriminant, Probabilistic):
    """Fisher's discriminants, and the classifier of Gaussian classes with one covariance.

    The classifier uses all the discriminants, however many components are kept.

    Attributes:
        priors: The class priors, which sum to 1.
        slopes: J×p, Σ_W⁻¹(μ_j − μ): how each class's score grows with x.
        shrinkage: The shrinkage that was used.
    """

    priors: Array = dataclasses.field(repr=False)
    slopes: Array = dataclasses.field(repr=False)
    shrinkage: Array = dataclasses.field(repr=False)

    def _scores(self, x: Array) -> Array:
        offsets = (self.slopes * self.deviations).sum(1)[None] / 2
        return with_priors(matmul(x - self.mean[None], self.slopes.T) - offsets, self.priors)


class TraceRatioLDA(LDA):
    """LDA with orthonormal components. Its `eigenvalues` are those of Σ_B − ρΣ_W, which sum to 0.

    Attributes:
        ratio: ρ = Tr(AΣ_BAᵀ) / Tr(AΣ_WAᵀ).
        n_steps: The steps taken.
        residual: The relative change of ρ in the last of them.
    """

    ratio: Array
    n_steps: Array
    residual: Array

    def truncate(self, k: int) -> Self:
        """Refused: the best k directions are not the first k of more."""
        raise ValueError(f"The trace ratio's solutions are not nested. Fit again with `n_components={k}`.")


def lda(
    x: Any,
    y: Any = None,
    n_components: int | None = None,
    *,
    n_classes: int | None = None,
    weights: Any = None,
    priors: Any = None,
    shrinkage: Any = 0.0,
    floor: Any = DEFAULT_FLOOR,
    keep: Any = None,
    standardize: bool = True,
    criterion: str = "ratio_trace",
) -> LDA:
    """Linear discriminant analysis: the top solutions of Σ_B a = λΣ_W a, with AΣ_WAᵀ = I (Fisher, 1936).

    Σ_W is repaired first, so a singular one needs no option: constant columns are dropped, the others are divided by
    their total deviation, and then come `shrinkage`, `keep` and `floor`, in that order. Differentiable in `x`,
    `weights`, `priors`, `shrinkage` and `floor`. The cost is O(np² + p³).

    Args:
        x: n×p rows, or their `stats.moments` by class.
        y: A label for each row.
        n_components: d; by default min(J − 1, p) for J classes.
        n_classes: If given, the labels are codes in `[0, n_classes)`, and may be traced.
        weights: A frequency for each row.
        priors: For the classifier: one for each class in sorted order, or a mapping from the labels. By default the
            classes' shares.
        shrinkage: s in (1 − s)Σ_W + s·(Tr Σ_W / p)·I, or `"auto"` for the oracle approximating estimate.
        floor: Eigenvalues of Σ_W below this are raised to it.
        keep: If given, the eigenvalues beyond this share of the trace are set to their mean; 0.98 is usual.
        standardize: If false, all columns are divided by one deviation, so the repair depends on their units.
        criterion: `"ratio_trace"` maximises Tr[(AΣ_WAᵀ)⁻¹AΣ_BAᵀ]. `"trace_ratio"` maximises
            Tr(AΣ_BAᵀ) / Tr(AΣ_WAᵀ) with AAᵀ = I, and gives a `TraceRatioLDA`.

    >>> fit = lda([[0.0, 1.0], [1.0, 0.0], [4.0, 1.0], [5.0, 2.0]], ["a", "a", "b", "b"])
    >>> fit.predict([[0.5, 0.5], [6.0, 1.0]]).tolist()
    ['a', 'b']
    """
    criterion = one_of("criterion", criterion, "ratio_trace", "trace_ratio")
    moments = class_moments(x, y, n_classes, weights)
    k = n_discriminants(n_components, moments.classes, len(moments.origin))
    repair = as_repair(moments.counts.dtype, floor, keep, shrinkage, standardize)
    return _lda(moments, repair, as_priors(priors, moments), k, criterion)


@checked("k", "criterion", brief=True)
def _lda(moments: Moments, repair: Repair, priors: Array | None, k: int, criterion: str) -> tuple[LDA, Faults]:
    within = repair(moments.within, moments.variances, moments.count)
    priors, faults = normalized_priors(priors, moments)
    whitener, definite = inverse_root(within.matrix)
    whitener *= within.factors[None]
    slopes = matmul(matmul(moments.deviations, whitener.T), whitener)
    faults += [*repair.faults(), singular(definite)]
    if criterion == "ratio_trace":
        pairs, found = solve(moments.between, within, k)
        fit, faults = discriminant(moments, pairs, faults + found)
        return LDA(**vars(fit), priors=priors, slopes=slopes, shrinkage=within.shrinkage), faults
    pairs, end, found = trace_ratio(moments.between, within, k)
    fit, faults = discriminant(moments, pairs, faults + found)
    return TraceRatioLDA(**vars(fit), priors=priors, slopes=slopes, shrinkage=within.shrinkage, **vars(end)), faults
