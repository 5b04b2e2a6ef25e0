"""The moments of rows as users hold them: in memory, in a file, in a sparse matrix or in batches."""

import functools
from collections.abc import Iterable
from typing import Any

from dimred._core import (
    Batch,
    Faults,
    Names,
    as_data,
    as_labels,
    as_weights,
    checked,
    column_names,
    is_windowed,
    weight_faults,
    windows,
)
from dimred.stats._moments import Moments, measured

_ROWS_A_COLUMN = 0.25  # in a window, at least: with fewer, merging p×p matrices would outlast computing them


def moments(
    x: Any, y: Any = None, *, n_classes: int | None = None, weights: Any = None, per_class: bool = False
) -> Moments:
    """The weighted means and covariances of the rows, by class if there are labels.

    Rows are centred before they are multiplied, so data far from the origin loses no digits. The cost is O(np²), with
    no copy of the data. Differentiable in `x` and `weights`.

    Args:
        x: n×p rows. A `numpy.memmap` or a SciPy sparse matrix is read a window at a time. So is a source of batches:
            an iterable, or a function that returns one, of `rows`, `(rows, labels)` or `(rows, labels, weights)`.
        y: A label for each row.
        n_classes: If given, the labels are codes in `[0, n_classes)`, and may be traced.
        weights: A frequency for each row.
        per_class: Whether to keep each class's covariance, not only their mean.

    >>> moments(iter([[[0.0], [2.0]], [[4.0]]])).mean.tolist()
    [2.0]
    >>> both = moments([[0.0], [2.0]]).merge(moments([[4.0], [6.0]]))
    >>> both.mean.tolist(), both.covariance.tolist()
    ([3.0], [[5.0]])
    """
    return moments_of("x", x, y, n_classes, weights, per_class)


def moments_of(name: str, x: Any, y: Any, n_classes: int | None, weights: Any, per_class: bool) -> Moments:
    """`moments` of rows that the caller knows as `name`."""
    if not is_windowed(x):
        return of_batch(name, Batch(x, y, weights), column_names(x), n_classes, per_class, whole=True)
    parts = (of_batch(name, *window, n_classes, per_class, whole=False) for window in read(name, x, y, weights))
    return with_weight(functools.reduce(Moments.merge, parts))


def read(name: str, x: Any, y: Any, weights: Any) -> Iterable[tuple[Batch, Names]]:
    """The rows in windows of a size that suits their moments."""
    return windows(name, x, y, weights, least=_ROWS_A_COLUMN)


def of_batch(name: str, batch: Batch, names: Names, n_classes: int | None, per_class: bool, whole: bool) -> Moments:
    """The moments of rows in memory. Unless they are the `whole`, they need no weight."""
    rows = as_data(name, batch.x, names)
    if batch.y is None and (n_classes is not None or per_class):
        raise ValueError("`n_classes` and `per_class` need the labels `y`, or batches of `(rows, labels)`.")
    codes, classes = (None, None) if batch.y is None else as_labels("y", batch.y, len(rows), n_classes)
    return measured(rows, codes, as_weights(batch.weights, rows), classes, bool(per_class), names, name, whole)


@checked()
def with_weight(total: Moments) -> tuple[Moments, Faults]:
    """The same moments, checked to have some weight."""
    return total, weight_faults(total.counts)
