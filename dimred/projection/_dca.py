"""Discriminative component analysis."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from dimred._core import Faults, checked, matmul, one_of, safe_divide
from dimred.projection._discriminant import Discriminant, discriminant, n_discriminants, solve
from dimred.stats import Moments
from dimred.stats._repair import DEFAULT_FLOOR, Repair, as_repair
from dimred.stats._scatter import class_moments


def dca(
    x: Any,
    y: Any = None,
    n_components: int | None = None,
    *,
    n_classes: int | None = None,
    weights: Any = None,
    between: str = "pairwise",
    cannot_link: Any = None,
    within: str = "pooled",
    shrinkage: Any = 0.0,
    floor: Any = DEFAULT_FLOOR,
) -> Discriminant:
    """Discriminative component analysis: LDA with every class weighted equally (Hoi, Liu, Lyu and Ma, 2006).

    The other arguments, the cost and the derivatives are those of `lda`.

    Args:
        between: `"pairwise"` is the mean of (μ_j − μ_l)(μ_j − μ_l)ᵀ over pairs of classes. `"centered"` is the mean
            of (μ_j − μ)(μ_j − μ)ᵀ over classes.
        cannot_link: Pairs of labels of groups that are known to differ. The pairwise mean is then over these only.
        within: `"pooled"` is Σ_W. `"mean"` is the plain mean of the class covariances; moments need `per_class=True`.

    >>> dca([[0.0], [2.0], [4.0], [6.0]], [0, 0, 1, 1]).eigenvalues.round(3).tolist()
    [16.0]
    """
    between, within = one_of("between", between, "pairwise", "centered"), one_of("within", within, "pooled", "mean")
    moments = class_moments(x, y, n_classes, weights, per_class=within == "mean")
    k = n_discriminants(n_components, moments.classes, len(moments.origin))
    links = None
    if cannot_link is not None:
        if between != "pairwise":
            raise ValueError('`cannot_link` needs `between="pairwise"`.')
        links = _as_links(cannot_link, moments.classes or ())
    return _dca(moments, as_repair(moments.counts.dtype, floor, shrinkage=shrinkage), links, k, between, within)


def _as_links(pairs: Any, classes: tuple[Any, ...]) -> Array:
    """The codes of the distinct pairs."""
    listed = np.asarray(pairs, object)
    if listed.ndim != 2 or listed.shape[1] != 2 or not len(listed):
        raise ValueError(f"`cannot_link` must be a list of pairs of labels, but has shape {listed.shape}.")
    code = {label: index for index, label in enumerate(classes)}
    for first, second in listed:
        if first not in code or second not in code or first == second:
            raise ValueError(f"`cannot_link` holds ({first!r}, {second!r}), which are not two different labels of `y`.")
    return jnp.asarray(sorted({tuple(sorted((code[first], code[second]))) for first, second in listed}))


@checked("k", "between", "within", brief=True)
def _dca(
    moments: Moments, repair: Repair, links: Array | None, k: int, between: str, within: str
) -> tuple[Discriminant, Faults]:
    present = (moments.counts > 0).astype(moments.counts.dtype)
    n_present, vectors = present.sum(), moments.deviations
    shares = present / n_present
    if links is not None:
        linked = present[links[:, 0]] * present[links[:, 1]]
        vectors, factors = vectors[links[:, 0]] - vectors[links[:, 1]], safe_divide(linked, linked.sum())
    elif between == "pairwise":  # the mean over all pairs is twice the unbiased covariance of the class means
        vectors, factors = vectors - matmul(shares[None], vectors), safe_divide(2 * present, n_present - 1)
    else:
        factors = shares
    spread = moments.within if within == "pooled" else (shares[:, None, None] * moments.covariances).sum(0)
    pairs, faults = solve(
        matmul(vectors.T * factors[None], vectors), repair(spread, moments.variances, moments.count), k
    )
    return discriminant(moments, pairs, repair.faults() + faults)
