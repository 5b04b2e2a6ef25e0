"""Relevant component analysis."""

from typing import Any, Self

import jax.numpy as jnp
import numpy as np

from dimred._core import (
    Batch,
    Classes,
    Faults,
    as_array,
    as_count,
    as_data,
    as_labels,
    as_weights,
    checked,
    column_names,
    is_concrete,
    is_source,
    is_windowed,
    matmul,
    on_host,
    or_ones,
    safe_sqrt,
)
from dimred.linalg._dense import inverse_root, standard
from dimred.projection._discriminant import Discriminant, discriminant, singular, solve
from dimred.stats import Moments
from dimred.stats._moments import measured
from dimred.stats._reading import of_batch, read, with_weight
from dimred.stats._repair import DEFAULT_FLOOR, Repair, as_repair
from dimred.stats._scatter import class_moments, labelled


class Whitening(Discriminant):
    """The symmetric map C^(−1/2), which keeps each code nearest its column. `eigenvalues` are the codes' variances."""

    def truncate(self, k: int) -> Self:
        """Refused: these components are in the order of the columns, not of their importance."""
        raise ValueError(f"The components of C^(−1/2) are not ranked. Fit again with `n_components={k}`.")


def rca(
    x: Any,
    y: Any = None,
    n_components: int | None = None,
    *,
    n_classes: int | None = None,
    weights: Any = None,
    unassigned: Any = -1,
    shrinkage: Any = 0.0,
    floor: Any = DEFAULT_FLOOR,
) -> Discriminant:
    """Relevant component analysis: whiten by C, the covariance within chunklets (Bar-Hillel and others, 2003).

    A chunklet is a group of rows known to share a label; whole classes qualify. The other arguments, the cost and
    the derivatives are those of `lda`.

    Args:
        y: Each row's chunklet.
        n_components: By default A = C^(−1/2). If given, the top solutions of Σ_T a = λCa.
        unassigned: The label of the rows that are in no chunklet, which are ignored; `None` if there is no such
            label. Where the only labels are −1 and 1, they are two classes.

    >>> rca([[0.0], [4.0], [10.0], [14.0], [99.0]], [0, 0, 1, 1, -1]).components.round(3).tolist()
    [[0.5]]
    """
    if unassigned is not None and (is_source(x) or (is_windowed(x) and y is not None)):
        moments = _of_assigned_windows(x, y, n_classes, weights, unassigned)
    elif not isinstance(x, Moments) and y is not None and unassigned is not None:
        moments = _of_assigned_rows(x, y, n_classes, weights, unassigned)
    else:
        moments = class_moments(x, y, n_classes, weights)
        if _marks_rows(unassigned, moments.classes or ()):
            raise ValueError(
                f"`x` holds moments of rows labelled {unassigned!r}. Leave them out, or pass `unassigned=None`."
            )
    width = len(moments.origin)
    k = None if n_components is None else as_count("n_components", n_components, width, "the number of columns")
    return _rca(moments, as_repair(moments.counts.dtype, floor, shrinkage=shrinkage), k)


def _marks_rows(unassigned: Any, classes: Classes) -> bool:
    return unassigned in classes and (unassigned, *classes) != (-1, -1, 1)


def _of_assigned_rows(x: Any, y: Any, n_classes: int | None, weights: Any, unassigned: Any) -> Moments:
    """The moments with the unassigned rows moved to the first chunklet, at weight 0."""
    rows = as_data("x", x)
    codes, classes = as_labels("y", y, len(rows), n_classes)
    if n_classes is not None:
        ignored = as_array("y", y) == unassigned
    elif _marks_rows(unassigned, classes):
        code = classes.index(unassigned)
        ignored, codes, classes = codes == code, codes - (codes > code), classes[:code] + classes[code + 1 :]
    else:
        ignored = jnp.zeros(len(rows), bool)
    if is_concrete(ignored) and ignored.all():
        raise ValueError(f"`y` has no chunklets: every row is labelled {unassigned!r}.")
    weights = jnp.where(ignored, 0, or_ones(as_weights(weights, rows), rows))
    return measured(rows, jnp.where(ignored, 0, codes), weights, classes, names=column_names(x))


def _of_assigned_windows(x: Any, y: Any, n_classes: int | None, weights: Any, unassigned: Any) -> Moments:
    """The same in one pass. The unassigned rows are measured apart, for only the end shows whether they are a class."""
    totals: dict[bool, Moments] = {}
    for window, names in read("x", labelled("x", x), y, weights):
        labels, counts = on_host(window.y), np.ones(len(window.y)) if window.weights is None else window.weights
        ignored = labels == unassigned
        for apart, chosen in ((True, ignored), (False, ~ignored)):
            if chosen.any() and not (apart and (n_classes is not None or unassigned != -1)):
                batch = Batch(window.x, np.where(chosen, labels, labels[chosen.argmax()]), counts * chosen)
                part = of_batch("x", batch, names, n_classes, per_class=False, whole=False)
                totals[apart] = totals[apart].merge(part) if apart in totals else part
    if False not in totals:
        raise ValueError(f"`y` has no chunklets: every row is labelled {unassigned!r}.")
    two_classes = True in totals and totals[False].classes == (1,)
    return with_weight(totals[False].merge(totals[True]) if two_classes else totals[False])


@checked("k", brief=True)
def _rca(moments: Moments, repair: Repair, k: int | None) -> tuple[Discriminant, Faults]:
    within = repair(moments.within, moments.variances, moments.count)
    if k is not None:
        pairs, faults = solve(moments.covariance, within, k)
        return discriminant(moments, pairs, repair.faults() + faults)
    whitener, definite = inverse_root(within.matrix)
    whitener *= within.factors[None]
    pairs = standard(matmul(whitener.T, whitener), len(whitener))
    root = matmul(matmul(pairs.vectors, pairs.matrix_function(safe_sqrt)), pairs.vectors.T)
    root = jnp.where((within.factors == 0)[None] | (within.factors == 0)[:, None], 0, root)
    variances = (root * matmul(moments.covariance, root)).sum(0)
    fit, faults = discriminant(
        moments, pairs.replace(values=variances, vectors=root), [*repair.faults(), singular(definite)]
    )
    return Whitening(**vars(fit)), faults
