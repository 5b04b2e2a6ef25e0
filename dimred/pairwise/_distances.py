"""Euclidean distances that are right in float32."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from dimred._core import (
    Faults,
    Status,
    add_up,
    as_data,
    as_new_rows,
    block_size,
    checked,
    column_names,
    eps,
    fault,
    map_blocks,
    map_shards,
    matmul,
    overflow,
    redo_rows,
    require_memory,
    row_numbers,
    safe_sqrt,
    take,
    take_rows,
    with_derivative_of,
)

NARROW = 8  # columns, up to which differences are quicker than a matrix product
_CANCELLED = 0.01  # a squared distance below this share of the two squared norms has lost two digits
_TYPICAL_SAMPLE = 81  # rows, a power of three


def sq_distances(x: Any, y: Any = None) -> Array:
    """The n×m squared Euclidean distances between the rows of `x` and those of `y`, by default `x` again.

    ‖x‖² + ‖y‖² − 2xᵀy is used only where it keeps its digits, so every entry is good to about 1e-4 of itself in
    float32, however far the data lies from the origin. Equal rows are exactly 0 apart. Differentiable in both.

    >>> sq_distances([[0, 0], [3, 4]]).tolist()
    [[0.0, 25.0], [25.0, 0.0]]
    """
    return _matrix(*_convert(x, y), root=False)


def distances(x: Any, y: Any = None) -> Array:
    """The square roots of `sq_distances`, with derivative 0 where the distance is 0.

    >>> distances([[0, 0]], [[3, 4], [0, 1]]).tolist()
    [[5.0, 1.0]]
    """
    return _matrix(*_convert(x, y), root=True)


def _convert(x: Any, y: Any) -> tuple[Array, Array | None]:
    rows = as_data("x", x)
    others = None if y is None else as_new_rows("y", y, rows.shape[1], rows.dtype, column_names(x))
    remedy = "`pairwise.knn` finds the nearest rows in linear memory."
    require_memory(len(rows), len(rows if others is None else others), rows, remedy, copies=2)
    return rows, others


@checked("root", per_row=True)
def _matrix(x: Array, y: Array | None, root: bool) -> tuple[Array, Faults]:
    rows = x, row_numbers(x) if y is None else None
    squares = map_shards(lambda rows, y: careful_sq_distances(rows[0], y, rows[1]), rows, x if y is None else y)
    return safe_sqrt(squares) if root else squares, row_faults(x=x, y=y)


def as_function_of_rows(name: str, function: Any, rows: Array) -> jax.tree_util.Partial:
    """Check that a user's function maps two rows to a number, and make it a pytree."""
    row = jax.ShapeDtypeStruct(rows.shape[1:], rows.dtype)
    if (shape := jax.eval_shape(function, row, row).shape) != ():
        raise ValueError(f"`{name}` must map two rows to one number, but gives shape {shape}.")
    return function if isinstance(function, jax.tree_util.Partial) else jax.tree_util.Partial(function)


def row_faults(**arguments: Array | None) -> Faults:
    """Check that the squares of each argument's rows neither overflow nor all underflow."""
    faults = []
    for name, rows in arguments.items():
        if rows is not None:
            largest = (rows * rows).sum(1).max()
            tiny = (largest < jnp.finfo(rows.dtype).tiny / eps(rows)) & rows.any()
            message = f"The values of `{name}` are too small to square in {rows.dtype}. Rescale them."
            faults += [overflow(name, 4 * largest), overflow(name, rows.sum()), fault(Status.NON_FINITE, tiny, message)]
    return faults


def careful_sq_distances(
    x: Float[Array, "n p"], y: Float[Array, "m p"], own: Int[Array, " n"] | None = None
) -> Float[Array, "n m"]:
    """`sq_distances` of converted rows. `own` says which row of `y` each row of `x` is, if it is one."""
    if x.shape[1] <= NARROW:
        return direct_sq_distances(x, y)
    center = typical_row(y)
    fixed_x, fixed_y = lax.stop_gradient((x, y))
    squares, norms = _expanded(fixed_x - center, fixed_y - center)
    same = jnp.zeros((1, 1), bool) if own is None else own[:, None] == jnp.arange(len(y))[None]
    doubtful = ((squares < _CANCELLED * norms) & ~same).any(1)
    squares = redo_rows(
        lambda rows: direct_sq_distances(rows, fixed_y), fixed_x, 16, doubtful, jnp.where(same, 0, squares)
    )
    return with_derivative_of(lambda x, y: _expanded(x, y)[0], squares, x - center, y - center)


def direct_sq_distances(x: Float[Array, "n p"], y: Float[Array, "m p"]) -> Float[Array, "n m"]:
    """Squared distances from the differences themselves: nothing cancels, but no matrix product helps."""
    if x.shape[1] <= NARROW:
        return add_up((ours[:, None] - theirs[None]) ** 2 for ours, theirs in zip(x.T, y.T, strict=True))

    def block(others: Array) -> Array:
        return ((others[:, None] - x[None]) ** 2).sum(2)

    return map_blocks(block, y, block_size(x.size)).T


def listed_sq_distances(x: Float[Array, "n p"], queries: Float[Array, "m p"], indices: Array) -> Float[Array, "m k"]:
    """The squared distance from each query to each of the rows of `x` that it lists."""

    def block(rows: tuple[Array, Array]) -> Array:
        return matmul((take(x, rows[1]) - rows[0][:, None]) ** 2, jnp.ones_like(x[0]))

    return map_blocks(block, (queries, indices), block_size(indices.shape[1] * x.shape[1]))


def typical_row(x: Float[Array, "n p"]) -> Float[Array, "1 p"]:
    """A constant near most rows, to centre on, which far outliers do not move.

    It is the median of three medians of three, and so on, of a sample: as good as its median, and with no sort.
    """
    chosen = np.arange(_TYPICAL_SAMPLE) * len(x) // _TYPICAL_SAMPLE
    sample = lax.stop_gradient(take_rows(x, jnp.asarray(chosen, jnp.int32)))
    while len(sample) > 1:
        thirds = sample.reshape(3, len(sample) // 3, -1)
        sample = jnp.minimum(thirds, jnp.roll(thirds, 1, 0)).max(0)  # a reduction, or XLA repeats it at every use
    return sample


def product_error(query_norms: Array, sq_radius: Array, width: int) -> Array:
    """A bound on the rounding in ‖q‖² + ‖x‖² − 2qᵀx for the rows x within a radius of q, given ‖q‖²."""
    return (1 + width**0.5 / 4) * eps(sq_radius) * (2 * jnp.sqrt(query_norms) + jnp.sqrt(sq_radius)) ** 2


def _expanded(x: Array, y: Array) -> tuple[Array, Array]:
    norms = (x * x).sum(1)[:, None] + (y * y).sum(1)[None]
    return norms - 2 * matmul(x, y.T), norms
