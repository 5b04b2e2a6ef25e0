"""The log normaliser of Q to the accuracy of a reported cost, by whichever route is quicker."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.custom_derivatives import SymbolicZero
from jaxtyping import Array, Float

from dimred._core import batch_max, one_of
from dimred.losses import _exact_repulsion as exact
from dimred.losses._costs import Cost
from dimred.losses._grid_repulsion import BORDER, extent, grid_over, repulsion

# By the dimension of the map: the rows up to which the exact sum is quicker, and the coarsest spacing in kernel widths.
_EXACT_ROWS = {1: 4000, 2: 4000, 3: 40_000}
_SPACING = {1: 0.3, 2: 0.3, 3: 1.0}


def uses_grid(method: str, z: Float[Array, "n d"], exact_rows: dict[int, int] = _EXACT_ROWS) -> bool:
    """Resolve the option `method` for the shape of the map."""
    n_rows, n_axes = z.shape
    if one_of("method", method, "auto", "exact", "grid") == "grid" and n_axes > 3:
        raise ValueError(f'`method="grid"` works in up to three dimensions, but the map has {n_axes}.')
    return method == "grid" or (method == "auto" and n_rows > exact_rows.get(n_axes, n_rows))


def fine_grid_size(n_rows: int, n_axes: int) -> int:
    """The cells along each axis that resolve a usual map of this many points."""
    if n_axes == 3:
        return 48 if n_rows <= _EXACT_ROWS[2] else 128
    size = 4 * n_rows if n_axes == 1 else 3 * n_rows**0.5
    return 1 << max(8, (int(size) - 1).bit_length())


def log_normalizer(z: Float[Array, "n d"], cost: Cost, rows: Array, weights: Array | None, grid: bool) -> Array:
    """log ∑_ij k_ij, or ∑_i rows_i log ∑_j k_ij. A map too wide or too sparse for the grid is summed exactly."""
    if not grid:
        return _exact(z, cost, rows, weights)
    n, n_axes = z.shape
    size, length = fine_grid_size(n, n_axes), extent(z)

    def on_grid(size: int) -> tuple[Array, Array]:
        value, _, dense = repulsion(z, grid_over(length, size, n_axes, cost), cost, rows, weights)
        return value, dense

    cells = length / (_SPACING[n_axes] * lax.stop_gradient(cost.width())) + BORDER
    value, dense = lax.cond(batch_max(cells > size), lambda: on_grid(2 * size), lambda: on_grid(size))
    unfit = (~dense | (cells > 2 * size)) & jnp.isfinite(cells)
    return lax.cond(batch_max(unfit), lambda: _exact(z, cost, rows, weights), lambda: value)


_exact = jax.custom_jvp(exact.log_normalizer)


@functools.partial(_exact.defjvp, symbolic_zeros=True)
def _exact_tangent(primals: Any, tangents: Any) -> tuple[Array, Array]:
    """The slope in the points comes from the tuned `push`. Autodiff does the rest, which is seldom asked for."""
    z, *options = primals
    value = _exact(*primals)
    tangent = jnp.zeros_like(value)
    if not isinstance(tangents[0], SymbolicZero):
        tangent += (exact.push(*primals) * tangents[0]).sum()
    given = jax.tree.leaves(tangents[1:])
    if not all(isinstance(leaf, SymbolicZero) for leaf in given):
        filled = jax.tree.map(lambda t: jnp.zeros(t.shape, t.dtype) if isinstance(t, SymbolicZero) else t, tangents[1:])
        tangent += jax.jvp(functools.partial(exact.log_normalizer, z), tuple(options), tuple(filled))[1]
    return value, tangent
