"""The distance between two samples."""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array

from dimred._core import (
    Faults,
    Status,
    as_columns,
    as_new_rows,
    as_weights,
    checked,
    column_names,
    fault,
    join_rows,
    matmul,
    or_ones,
    weight_faults,
)
from dimred.kernels import Kernel, Precomputed
from dimred.kernels._gram import as_kernel, kernel_faults, unbounded
from dimred.stats._kernel_sums import row_sums


def mmd_squared(
    x: Any, y: Any, *, kernel: Any = None, unbiased: bool = True, weights_x: Any = None, weights_y: Any = None
) -> Array:
    """The squared maximum mean discrepancy, mean k(x, x′) + mean k(y, y′) − 2 mean k(x, y), in linear memory.

    Differentiable in the samples, their weights and the kernel.

    Args:
        x: n×p, or n numbers.
        y: m×p, or m numbers.
        kernel: `RBF()` by default. Its defaults are taken from both samples together.
        unbiased: Whether to leave out the two diagonals. The estimate can then be negative.
        weights_x: A frequency for each row of `x`.
        weights_y: A frequency for each row of `y`.

    >>> from dimred.kernels import Linear
    >>> round(float(mmd_squared([0.0, 2.0], [3.0, 5.0], kernel=Linear(), unbiased=False)), 4)
    9.0
    """
    if isinstance(kernel, Precomputed):
        raise ValueError("`kernel` cannot be precomputed here, because it compares two different samples.")
    rows = as_columns("x", x)
    others = as_new_rows("y", y if column_names(y) else as_columns("y", y), rows.shape[1], rows.dtype, column_names(x))
    weights = as_weights(weights_x, rows, "weights_x"), as_weights(weights_y, others, "weights_y")
    return _mmd(rows, others, as_kernel("kernel", kernel, "x", rows), weights, bool(unbiased))


@checked("unbiased")
def _mmd(x: Array, y: Array, kernel: Kernel, weights: Any, unbiased: bool) -> tuple[Array, Faults]:
    faults = [*kernel_faults(kernel, "x", x), *kernel_faults(kernel, "y", y)]
    u, v = or_ones(weights[0], x), or_ones(weights[1], y)
    kernel = kernel.for_centering(*join_rows((x, u), (y, v)))
    across = matmul(u / u.sum(), kernel.times(x, y, v[:, None] / v.sum()))[0]
    value = jnp.zeros_like(across)
    for name, rows, counts, given in (("x", x, u, weights[0]), ("y", y, v, weights[1])):
        n = counts.sum()
        value += matmul(counts / n, row_sums(kernel, rows, counts, across, unbiased)[0]) / (n - unbiased)
        message = f"The unbiased MMD needs more than one row of `{name}`, or more than that much weight."
        faults += [
            *weight_faults(given, f"weights_{name}"),
            fault(Status.INVALID_WEIGHTS, (n <= 1) & unbiased, message),
        ]
    return value, faults + unbounded("kernel", value)
