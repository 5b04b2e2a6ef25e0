"""Q = XᵀHK_yHX, the scatter of the data along a kernel on its labels."""

from typing import Any

from jaxtyping import Array

from dimred._core import (
    Faults,
    Result,
    as_data,
    as_weights,
    checked,
    inherited,
    is_source,
    matmul,
    or_ones,
)
from dimred.kernels import Delta, Kernel
from dimred.kernels._gram import as_variable, kernel_faults, unbounded
from dimred.kernels._response import has_classes
from dimred.stats import Moments, moments
from dimred.stats._scatter import class_moments


class Supervision(Result):
    """The moments of the rows, by class if `y` has classes, and Q."""

    moments: Moments
    label_scatter: Array


def supervision(x: Any, y: Any, n_classes: int | None, weights: Any, kernel_y: Any) -> Supervision:
    """Read `y` as classes or as real targets, and measure the rows against it."""
    by_class = kernel_y is None or isinstance(kernel_y, Delta)
    if isinstance(x, Moments) or y is None or is_source(x):
        if not by_class:
            raise ValueError("`kernel_y` needs rows as `x`, and their targets as `y`.")
        return _of_classes(class_moments(x, y, n_classes, weights))
    labelled = n_classes is not None or has_classes(y, kernel_y)
    summary = moments(x, y if labelled else None, n_classes=n_classes, weights=weights)
    if labelled and by_class:
        return _of_classes(summary)
    rows = as_data("x", x)
    kernel, targets = as_variable("kernel_y", kernel_y, "y", y, rows.dtype)
    if len(targets) != len(rows):
        raise ValueError(f"`x` has {len(rows)} rows, but `y` has {len(targets)}.")
    return _of_kernel(summary, rows, targets, kernel, as_weights(weights, rows))


@checked(brief=True)
def _of_classes(summary: Moments) -> tuple[Supervision, Faults]:
    sums = summary.counts[:, None] * summary.deviations
    return Supervision(summary, matmul(sums.T, sums)), inherited("x", summary)


@checked()
def _of_kernel(
    summary: Moments, x: Array, y: Array, kernel: Kernel, weights: Array | None
) -> tuple[Supervision, Faults]:
    counts = or_ones(weights, x)
    faults = [*inherited("x", summary), *kernel_faults(kernel, "y", y)]
    centered = x - summary.mean[None]
    centered = counts[:, None] * (centered - matmul(counts[None], centered) / counts.sum())
    scatter = matmul(centered.T, kernel.for_centering(y, counts).times(y, kernel.reference(y), centered))
    return Supervision(summary, (scatter + scatter.T) / 2), faults + unbounded("kernel_y", scatter)
