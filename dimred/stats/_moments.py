"""Weighted, mergeable means and covariances, of all rows or by class."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from dimred._core import (
    Classes,
    Faults,
    Names,
    Result,
    as_option,
    checked,
    column_order,
    eps,
    fixed_at_zero,
    inherited,
    label_fault,
    matmul,
    overflow,
    require_memory,
    safe_divide,
    static,
    weight_faults,
    within,
)
from dimred.stats._sums import centered_products, class_means, moved_origin


class Moments(Result):
    """Counts, means and covariances (divisor n) of J classes in p columns. Rows without labels are one class.

    Attributes:
        counts: The total weight of each class.
        origin: A point near the mean. The class means are held relative to it, which keeps their digits.
        offsets: J×p, the class means less `origin`.
        spreads: The covariance of each class, J×p×p, if `per_class`; otherwise their weighted mean, 1×p×p.
        classes: The sorted labels, or `None`.
        feature_names: The columns of the frame that the rows came from, or `None`.
    """

    counts: Array
    origin: Array = dataclasses.field(repr=False)
    offsets: Array
    spreads: Array
    per_class: bool = static()
    classes: Classes | None = static()
    feature_names: Names = static()

    @property
    def count(self) -> Array:
        """The total weight."""
        return self.counts.sum(-1)

    @property
    def shares(self) -> Array:
        """Each class's share of the weight."""
        return safe_divide(self.counts, self.count[..., None])

    @property
    def mean(self) -> Array:
        """The mean of all rows."""
        return self.origin + self._center[..., 0, :]

    @property
    def means(self) -> Array:
        """J×p, the mean of each class."""
        return self.origin[..., None, :] + self.offsets

    @property
    def deviations(self) -> Array:
        """J×p, the class means less the mean, without the cancellation of subtracting the two."""
        return self.offsets - self._center

    @property
    def within(self) -> Array:
        """Σ_W, the weighted mean of the class covariances."""
        return (self.shares[..., None, None] * self.spreads).sum(-3) if self.per_class else self.spreads[..., 0, :, :]

    @property
    def between(self) -> Array:
        """Σ_B, the weighted covariance of the class means."""
        return matmul((self.shares[..., None] * self.deviations).mT, self.deviations)

    @property
    def covariance(self) -> Array:
        """Σ_T = Σ_W + Σ_B, the covariance of all rows."""
        return self.within + self.between

    @property
    def variances(self) -> Array:
        """The diagonal of Σ_T, with 0 for a column that is constant up to rounding."""
        spreads = jnp.diagonal(self.spreads, axis1=-2, axis2=-1)
        return above_rounding((self.shares[..., None] * (spreads + self.deviations**2)).sum(-2), self.mean)

    @property
    def covariances(self) -> Array:
        """J×p×p, the covariance of each class."""
        if not self.per_class:
            raise ValueError("The class covariances were not kept. Call `moments` with `per_class=True`.")
        return self.spreads

    @property
    def _center(self) -> Array:
        return matmul(self.shares[..., None, :], self.offsets)

    def merge(self, other: "Moments") -> "Moments":
        """The moments of both sets of rows. Classes are matched by label, and the columns of frames by name."""
        self._require_single("merge")
        other._require_single("merge")
        if self.origin.shape != other.origin.shape:
            raise ValueError(f"`other` has {len(other.origin)} columns, but {len(self.origin)} were expected.")
        if (self.classes is None, self.per_class) != (other.classes is None, other.per_class):
            raise ValueError("`other` must be computed the same way: with labels or without, and the same `per_class`.")
        return _merge(self, other)

    def decay(self, rate: Any) -> "Moments":
        """The same moments with every weight times `rate`; `old.decay(0.9).merge(new)` is a running estimate."""
        self._require_single("decay")
        return _decay(self, as_option("rate", rate, self.counts.dtype))


def above_rounding(variances: Array, mean: Array) -> Array:
    """The variances, with 0 where only a column's last bit varies: dividing would turn that rounding into a signal."""
    return jnp.where(variances <= (eps(mean) * mean) ** 2, 0, variances)


def measure(
    x: Float[Array, "n p"],
    codes: Array | None,
    weights: Array | None,
    classes: Classes | None = None,
    per_class: bool = False,
    names: Names = None,
    name: str = "x",
    whole: bool = True,
) -> tuple[Moments, Faults]:
    """`moments` of converted arguments, with the faults found on the way. Unless `whole`, more rows follow."""
    n_classes, width = len(classes or (None,)), x.shape[1]
    require_memory(width, width, x, "Reduce the columns with `pca` first.", copies=4 * n_classes if per_class else 4)
    faults = weight_faults(weights, whole=whole) + ([] if codes is None else [label_fault("y", codes, n_classes)])
    if codes is not None and weights is not None:  # a class without weight has no mean for a derivative to move
        weights = fixed_at_zero(weights, jax.ops.segment_sum(weights, codes, n_classes)[codes] == 0)
    counts, centers = class_means(x, codes, weights, n_classes)
    sums, products = centered_products(x, codes, weights, centers, per_class)
    # The centres are only near the means; the sums about them say how near, and mend both moments.
    errors = safe_divide(sums, counts[:, None])
    origin = centers[jnp.argmax(counts)]
    offsets = jnp.where(counts[:, None] > 0, centers - origin[None], 0) + errors
    spreads = _spreads(products - _outer(counts, errors, per_class), counts, per_class)
    return Moments(counts, origin, offsets, spreads, per_class, classes, names), [
        *faults,
        overflow(name, spreads),
        overflow(name, offsets**2),
    ]


measured = checked("classes", "per_class", "names", "name", "whole", brief=True)(measure)


@checked()
def _merge(first: Moments, second: Moments) -> tuple[Moments, Faults]:
    classes = first.classes and tuple(sorted({*first.classes, *(second.classes or ())}))
    names = first.feature_names or second.feature_names
    first, second = _aligned(first, classes, names), _aligned(second, classes, names)
    counts = first.counts + second.counts
    share = safe_divide(second.counts, counts)
    gaps = (second.origin - first.origin)[None] + second.offsets - first.offsets
    products = _products(first) + _products(second) + _outer(first.counts * share, gaps, first.per_class)
    spreads = _spreads(products, counts, first.per_class)
    # The origin follows the mean, or a running estimate would end up as two large numbers that cancel.
    shift = matmul(counts, first.offsets + share[:, None] * gaps)
    origin = moved_origin(first.origin, safe_divide(shift, counts.sum()))
    ours, theirs = ((side.origin - origin)[None] + side.offsets for side in (first, second))
    offsets = safe_divide(first.counts, counts)[:, None] * ours + share[:, None] * theirs
    merged = first.replace(counts=counts, origin=origin, offsets=offsets, spreads=spreads)
    return merged, inherited("other", second)


@checked()
def _decay(summary: Moments, rate: Array) -> tuple[Moments, Faults]:
    return summary.replace(counts=summary.counts * rate), within(0, 1, rate=rate)


def _aligned(summary: Moments, classes: Classes | None, names: Names) -> Moments:
    """The same moments, listed by `classes` and `names`."""
    counts, origin, offsets, spreads = summary.counts, summary.origin, summary.offsets, summary.spreads
    if classes and summary.classes and summary.classes != classes:
        place = {label: index for index, label in enumerate(classes)}
        slots = np.array([place[label] for label in summary.classes])

        def spread_out(values: Array) -> Array:
            return jnp.zeros((len(classes), *values.shape[1:]), values.dtype).at[slots].set(values)

        counts, offsets = spread_out(counts), spread_out(offsets)
        spreads = spread_out(spreads) if summary.per_class else spreads
    if names and summary.feature_names and summary.feature_names != names:
        order = column_order("other", summary.feature_names, names)
        origin, offsets, spreads = origin[order], offsets[:, order], spreads[:, order][:, :, order]
    return Moments(counts, origin, offsets, spreads, summary.per_class, classes, names, status=summary.status)


def _outer(counts: Array, vectors: Array, per_class: bool) -> Array:
    """count · v vᵀ of each class, or their sum."""
    weighted = counts[:, None] * vectors
    return weighted[:, :, None] * vectors[:, None, :] if per_class else matmul(weighted.T, vectors)[None]


def _divisors(counts: Array, per_class: bool) -> Array:
    return (counts if per_class else counts.sum(keepdims=True))[:, None, None]


def _products(summary: Moments) -> Array:
    return summary.spreads * _divisors(summary.counts, summary.per_class)


def _spreads(products: Array, counts: Array, per_class: bool) -> Array:
    return safe_divide(products, _divisors(counts, per_class))
