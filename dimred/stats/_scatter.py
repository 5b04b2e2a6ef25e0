"""The scatter matrices of labelled rows."""

from collections.abc import Iterator
from typing import Any

from jaxtyping import Array

from dimred._core import Batch, Classes, Faults, Result, checked, each_batch, inherited, is_source, static
from dimred.stats._moments import Moments
from dimred.stats._reading import moments_of


class Scatter(Result):
    """Covariances with divisor n; times `counts.sum()` they are sums of squares.

    Attributes:
        total: Σ_T = Σ_W + Σ_B.
        within: Σ_W = ∑ π_j Σ_j.
        between: Σ_B = ∑ π_j (μ_j − μ)(μ_j − μ)ᵀ.
        means: J×p.
        counts: The total weight of each class.
        covariances: J×p×p, the Σ_j, with `per_class=True`; otherwise `None`.
        classes: The sorted labels.
    """

    total: Array
    within: Array
    between: Array
    means: Array
    counts: Array
    covariances: Array | None
    classes: Classes | None = static()


def scatter(
    x: Any, y: Any = None, *, n_classes: int | None = None, weights: Any = None, per_class: bool = False
) -> Scatter:
    """The total, within-class and between-class covariances. The arguments are those of `moments`, or its result.

    >>> found = scatter([[0.0], [2.0], [4.0], [6.0]], ["a", "a", "b", "b"])
    >>> found.within.tolist(), found.between.tolist()
    ([[1.0]], [[4.0]])
    """
    return _scatter(class_moments(x, y, n_classes, weights, per_class))


def class_moments(
    x: Any, y: Any, n_classes: int | None, weights: Any, per_class: bool = False, name: str = "x"
) -> Moments:
    """The moments by class of a call that takes either rows and labels, or their moments."""
    if not isinstance(x, Moments):
        if y is None and not is_source(x):
            raise ValueError(f"`y` is missing. Give a label for each row, or `stats.moments({name}, y)` as `{name}`.")
        return moments_of(name, labelled(name, x), y, n_classes, weights, per_class)
    x._require_single("fit")
    if y is not None or weights is not None or n_classes not in (None, len(x.counts)):
        raise ValueError(f"When `{name}` is moments, `y`, `n_classes` and `weights` belong in `stats.moments`.")
    if x.classes is None:
        raise ValueError(f"`{name}` holds moments without classes. Give the labels to `stats.moments`.")
    if per_class and not x.per_class:
        raise ValueError(f"This needs each class's covariance. Compute `{name}` with `per_class=True`.")
    return x


def labelled(name: str, x: Any) -> Any:
    """`x` itself; but a source that gives a batch without labels is refused at once, not after the whole pass."""

    def checked_batches() -> Iterator[Batch]:
        for batch in each_batch(x):
            if batch.y is None:
                raise ValueError(f"`y` is missing. Each batch of `{name}` must be a pair `(rows, labels)`.")
            yield batch

    return checked_batches if is_source(x) else x


@checked(brief=True)
def _scatter(m: Moments) -> tuple[Scatter, Faults]:
    covariances = m.spreads if m.per_class else None
    return Scatter(m.covariance, m.within, m.between, m.means, m.counts, covariances, m.classes), inherited("x", m)
