"""How strongly two sets of columns depend on each other."""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array

from dimred._core import (
    Faults,
    Record,
    Status,
    as_columns,
    as_weights,
    checked,
    fault,
    map_blocks,
    matmul,
    or_ones,
    pair_shards,
    row_numbers,
    safe_divide,
    safe_sqrt,
    weight_faults,
)
from dimred.kernels import Kernel, Linear
from dimred.kernels._gram import as_variable, kernel_faults, unbounded
from dimred.pairwise._distances import row_faults
from dimred.stats._kernel_sums import partner_counts, row_sums, typical_value
from dimred.stats._moments import measure


def hsic(
    x: Any,
    y: Any,
    *,
    kernel_x: Any = None,
    kernel_y: Any = None,
    weights: Any = None,
    unbiased: bool = False,
    normalized: bool = False,
) -> Array:
    """The Hilbert–Schmidt independence criterion Tr(KHLH)/(n − 1)², in O(n²) time and linear memory.

    Differentiable in the data, the weights and the kernels.

    Args:
        x: n rows, n numbers or n string labels.
        y: Likewise.
        kernel_x: Gives K: by default `RBF()`, or `Delta()` for strings.
        kernel_y: Gives L.
        weights: A frequency for each row.
        unbiased: Whether to use the estimator without the diagonals, whose mean is 0 under independence. It needs
            four rows and can be negative.
        normalized: Whether to divide by √(HSIC(x, x) HSIC(y, y)), which gives the centred kernel alignment. It is 0
            if either is constant.

    >>> round(float(hsic([0.0, 1.0, 2.0], [0.0, 2.0, 4.0], kernel_x=Linear(), kernel_y=Linear())), 4)
    4.0
    """
    (kernel_x, x), (kernel_y, y) = as_variable("kernel_x", kernel_x, "x", x), as_variable("kernel_y", kernel_y, "y", y)
    _require_same_rows(x, y)
    return _hsic(x, y, kernel_x, kernel_y, as_weights(weights, x), bool(unbiased), bool(normalized))


def rv(x: Any, y: Any, *, weights: Any = None) -> Array:
    """The RV coefficient ‖Σ_xy‖² / (‖Σ_xx‖ ‖Σ_yy‖) in [0, 1], with Frobenius norms; for two columns, Pearson's r².

    It is 0 if either is constant. Differentiable in the data and the weights.

    >>> round(float(rv([0.0, 1.0, 2.0], [0.0, 3.0, 3.0])), 4)
    0.75
    """
    x, y = as_columns("x", x), as_columns("y", y)
    _require_same_rows(x, y)
    if x.shape[1] + y.shape[1] > len(x):  # then the Gram matrices are the smaller ones
        return _hsic(x, y, Linear(), Linear(), as_weights(weights, x), False, True)
    return _rv(x, y, as_weights(weights, x))


def _require_same_rows(x: Array, y: Array) -> None:
    if len(x) != len(y):
        raise ValueError(f"`x` has {len(x)} rows, but `y` has {len(y)}.")


@checked("unbiased", "normalized")
def _hsic(
    x: Array, y: Array, kernel_x: Kernel, kernel_y: Kernel, weights: Array | None, unbiased: bool, normalized: bool
) -> tuple[Array, Faults]:
    faults = [*kernel_faults(kernel_x, "x", x), *kernel_faults(kernel_y, "y", y), *weight_faults(weights)]
    counts = or_ones(weights, x)
    n, least = counts.sum(), 3 if unbiased else 1
    if unbiased or not normalized:
        faults.append(
            fault(Status.INVALID_WEIGHTS, n <= least, f"HSIC needs more than {least} rows, or that much weight.")
        )
    (first, x_means), (second, y_means) = (
        _centered(*pair, counts, unbiased) for pair in ((kernel_x, x), (kernel_y, y))
    )

    def local(rows: Any, others: Any, first: _Centered, second: _Centered, n: Array) -> Array:
        def block(rows: Any) -> Array:
            u, v = first.matrix(rows[0], others[0]), second.matrix(rows[1], others[1]).astype(n.dtype)
            partners = partner_counts(rows[2], others[2], others[3], unbiased) / n
            products = [u * v, u * u, v * v] if normalized else [u * v]
            return jnp.stack([(partners * product).sum(1) for product in products], 1)

        return map_blocks(
            block, rows, min(first.kernel.block_rows(others[0][0]), second.kernel.block_rows(others[1][0]))
        )

    rows = (x, x_means), (y, y_means), row_numbers(x)
    others = (kernel_x.reference(x), x_means), (kernel_y.reference(y), y_means), row_numbers(x), counts
    sums = matmul(counts / n, pair_shards(local, rows, others, first, second, n))
    faults += unbounded("kernel_x", x_means) + unbounded("kernel_y", y_means)
    if normalized:
        return safe_divide(sums[0], safe_sqrt(sums[1]) * safe_sqrt(sums[2])), faults
    return sums[0] * first.scale * second.scale.astype(x.dtype) * (
        n / (n - 3) if unbiased else (n / (n - 1)) ** 2
    ), faults


class _Centered(Record):
    """A kernel, centred and divided by `scale`.

    Centring each entry before it is multiplied keeps the digits that the expanded trace would cancel.
    """

    kernel: Kernel
    level: Array
    grand_mean: Array
    scale: Array

    def matrix(self, rows: tuple[Array, Array], others: tuple[Array, Array]) -> Array:
        """The entries between two sets of rows, each given with the means of its rows of the Gram matrix."""
        values = self.kernel.matrix(rows[0], others[0]) - self.level
        return (values - rows[1][:, None] - others[1][None] + self.grand_mean) / self.scale


def _centered(kernel: Kernel, x: Array, counts: Array, unbiased: bool) -> tuple[_Centered, Array]:
    counts = counts.astype(x.dtype)
    kernel, n = kernel.for_centering(x, counts), counts.sum()
    level = typical_value(kernel, x, counts)
    sums, largest = row_sums(kernel, x, counts, level, unbiased)
    means = sums / (n - 2 if unbiased else n)
    grand_mean = matmul(counts, means) / (n - 1 if unbiased else n)
    return _Centered(kernel, level, grand_mean, jnp.where(largest > 0, largest, 1)), means


@checked()
def _rv(x: Array, y: Array, weights: Array | None) -> tuple[Array, Faults]:
    covariance, p = measure(jnp.hstack([x, y]), None, weights)[0].covariance, x.shape[1]
    # Each side is brought to unit variance first, for the fourth powers of its own units could overflow.
    first, second = (safe_divide(1, safe_sqrt(part.sum())) for part in jnp.split(jnp.diag(covariance), [p]))
    xx, xy, yy = covariance[:p, :p] * first**2, covariance[:p, p:] * first * second, covariance[p:, p:] * second**2
    value = safe_divide((xy**2).sum(), safe_sqrt((xx**2).sum() * (yy**2).sum()))
    return value.astype(x.dtype), [*row_faults(x=x, y=y), *weight_faults(weights)]
