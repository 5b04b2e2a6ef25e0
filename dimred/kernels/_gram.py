"""Gram matrices, their centring, and products with them."""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Float

from dimred._core import (
    Faults,
    Status,
    as_array,
    as_columns,
    as_data,
    as_labels,
    as_new_rows,
    as_rows,
    as_weights,
    checked,
    column_names,
    fault,
    is_text,
    map_blocks,
    map_shards,
    matmul,
    non_finite,
    or_ones,
    require_memory,
    weight_faults,
)
from dimred.kernels._kernels import RBF, Delta, Function, Kernel, Precomputed
from dimred.kernels._subset import median_distance
from dimred.linalg._dense import asymmetry
from dimred.pairwise._distances import as_function_of_rows, row_faults


def gram(kernel: Any, x: Any, y: Any = None) -> Array:
    """The n×m matrix k(x_i, y_j), where `y` is `x` by default. Differentiable in the rows and the kernel.

    Args:
        kernel: A `Kernel`, a function of two rows, or `None` for `RBF()`. Its defaults are taken from `y`, so that a
            row of the result does not depend on the other rows of `x`.
        x: n×p.
        y: m×p.

    >>> from dimred.kernels import Linear
    >>> gram(Linear(), [[1.0, 2.0]], [[3.0, 4.0], [0.0, 1.0]]).tolist()
    [[11.0, 2.0]]
    """
    kernel, rows, others = _arguments(kernel, x, y)
    remedy = "`kernels.product` multiplies by it without storing it."
    require_memory(len(rows), len(rows if others is None else others), rows, remedy, copies=2)
    return _apply(kernel, rows, others, None)


def product(kernel: Any, x: Any, vectors: Any, y: Any = None) -> Array:
    """`gram(kernel, x, y) @ vectors` in memory linear in the rows, forward and backward.

    >>> from dimred.kernels import Delta
    >>> product(Delta(), [[0], [1], [0]], [1.0, 10.0, 100.0]).tolist()
    [101.0, 10.0, 101.0]
    """
    kernel, rows, others = _arguments(kernel, x, y)
    array, m = as_array("vectors", vectors, rows.dtype), len(rows if others is None else others)
    if array.ndim not in (1, 2) or len(array) != m:
        raise ValueError(f"`vectors` must have {m} rows, one for each column of the kernel, not shape {array.shape}.")
    return _apply(kernel, rows, others, array)


def center(k: Any, reference: Any = None, *, weights: Any = None) -> Array:
    """The Gram matrix of the same features less their mean: HKH, with H = I − 11ᵀ/n.

    Args:
        k: The n×n Gram matrix, or the m×n kernel values of new rows against the n rows.
        reference: The n×n Gram matrix, if `k` is of new rows.
        weights: A frequency for each of the n rows.

    >>> center([[1.0, 0.0], [0.0, 1.0]]).tolist()
    [[0.5, -0.5], [-0.5, 0.5]]
    """
    k = as_rows("k", k)
    square = k if reference is None else as_rows("reference", reference, k.dtype)
    if square.shape != (k.shape[1],) * 2:
        raise ValueError(
            f"`k` has shape {k.shape}, so it needs the {k.shape[1]} × {k.shape[1]} Gram matrix as `reference`."
        )
    require_memory(
        len(k), len(square), k, "`kernel_pca` and `stats.hsic` centre a kernel without storing it.", copies=2
    )
    return _center(k, None if reference is None else square, as_weights(weights, square))


def resolve(kernel: Any, x: Any, *, weights: Any = None) -> Kernel:
    """The kernel with its defaults, such as the bandwidth, filled in from the rows `x`.

    >>> float(resolve(RBF(), [[0.0], [1.0], [3.0]]).bandwidth)
    2.0
    """
    rows = as_data("x", x)
    return _resolve(as_kernel("kernel", kernel, "x", rows), rows, as_weights(weights, rows))


def median_bandwidth(x: Any, *, weights: Any = None) -> Array:
    """The median of the non-zero distances between rows, of 1,000 evenly spread rows if there are more; 1 if none.

    >>> float(median_bandwidth([[0.0], [1.0], [3.0]]))
    2.0
    """
    rows = as_data("x", x)
    return _median(rows, as_weights(weights, rows))


def as_kernel(name: str, kernel: Any, rows_name: str, rows: Array) -> Kernel:
    """Convert the argument `name`, and check that it suits the rows."""
    if isinstance(kernel, type) or not (kernel is None or isinstance(kernel, Kernel) or callable(kernel)):
        raise ValueError(
            f"`{name}` must be a kernel such as `kernels.RBF()`, or a function of two rows, not {kernel!r}."
        )
    if isinstance(kernel, Precomputed) and len(rows) != rows.shape[1]:
        raise ValueError(f"With a precomputed kernel, `{rows_name}` must be square, but has shape {rows.shape}.")
    if callable(kernel):
        return Function(as_function_of_rows(name, kernel, rows))
    return (RBF() if kernel is None else kernel).converted(rows.dtype)


def as_variable(name: str, kernel: Any, values_name: str, values: Any, dtype: Any = None) -> tuple[Kernel, Array]:
    """Convert rows, numbers or string labels, and the kernel `name` that compares them."""
    if is_text(values):
        if not (kernel is None or isinstance(kernel, Delta)):
            raise ValueError(f"`{values_name}` holds strings, which only `{name}=kernels.Delta()` can compare.")
        kernel, values = Delta(), as_labels(values_name, values, len(values))[0].astype(jnp.float32)
    rows = as_columns(values_name, values)
    rows = rows if dtype is None else rows.astype(dtype)
    return as_kernel(name, kernel, values_name, rows), rows


def kernel_faults(kernel: Kernel, name: str, rows: Array) -> Faults:
    """Check a kernel and the rows that it is fitted to."""
    if isinstance(kernel, Precomputed):
        return [*non_finite(**{name: rows}), asymmetry(name, rows, rows.T)]
    return [*row_faults(**{name: rows}), *kernel.faults()]


def unbounded(name: str, values: Array) -> Faults:
    """Check what was computed from the kernel `name`, after its rows have been checked."""
    return [fault(Status.NON_FINITE, ~jnp.isfinite(values), f"`{name}` gave NaN or infinity for these rows.")]


def centered(k: Float[Array, "m n"], reference: Float[Array, "n n"], shares: Float[Array, " n"]) -> Array:
    """`center` of converted arguments, with weights that sum to 1."""
    k -= matmul(shares[None], reference)
    return k - matmul(k, shares[:, None])


def _arguments(kernel: Any, x: Any, y: Any) -> tuple[Kernel, Array, Array | None]:
    if y is None:
        rows = as_data("x", x)
        return as_kernel("kernel", kernel, "x", rows), rows, None
    others = as_data("y", y)
    return (
        as_kernel("kernel", kernel, "y", others),
        as_new_rows("x", x, others.shape[1], others.dtype, column_names(y)),
        others,
    )


@checked(per_row=True)
def _apply(kernel: Kernel, x: Array, y: Array | None, vectors: Array | None) -> tuple[Array, Faults]:
    name, y = ("x", x) if y is None else ("y", y)
    faults = [*non_finite(x=x, vectors=vectors), *kernel_faults(kernel, name, y)]
    kernel, reference = kernel.resolved(y, or_ones(None, y)), kernel.reference(y)
    if vectors is None:
        values = map_shards(_in_blocks, x, reference, kernel)
    else:
        values = kernel.times(x, reference, vectors.reshape(len(y), -1)).reshape(len(x), *vectors.shape[1:])
    return values, faults + unbounded("kernel", values)


def _in_blocks(x: Array, reference: Array, kernel: Kernel) -> Array:
    return map_blocks(lambda rows: kernel.matrix(rows, reference), x, kernel.block_rows(reference))


@checked(per_row=True)
def _center(k: Array, reference: Array | None, weights: Array | None) -> tuple[Array, Faults]:
    square = k if reference is None else reference
    counts = or_ones(weights, square)
    return centered(k, square, counts / counts.sum()), [*non_finite(k=k, reference=reference), *weight_faults(weights)]


@checked()
def _resolve(kernel: Kernel, x: Array, weights: Array | None) -> tuple[Kernel, Faults]:
    return kernel.resolved(x, or_ones(weights, x)), [*kernel_faults(kernel, "x", x), *weight_faults(weights)]


@checked()
def _median(x: Array, weights: Array | None) -> tuple[Array, Faults]:
    return median_distance(x, or_ones(weights, x)), [*row_faults(x=x), *weight_faults(weights)]
