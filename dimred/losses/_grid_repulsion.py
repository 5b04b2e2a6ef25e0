"""The log normaliser of Q and its gradient by the particle-mesh method, in time linear in the number of points.

Points are spread on a grid with cubic B-splines, one FFT convolution gives the kernel sum everywhere, and the splines
and their slopes read it back.
"""

import functools
import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from dimred._core import UNCHECKED, Record, add_up, block_size, map_blocks, or_ones, static, sum_blocks
from dimred.losses._costs import Cost

BORDER = 5  # cells that the splines need beyond the points
LEAST_TOTAL = 0.02  # the least kernel sum of a row that stands clear of the grid's error

_CROWDED = 4  # points a cell


class Kernel(Protocol):
    """What a grid needs of a `Cost`."""

    def kernel(self, squares: Array) -> Array:
        """k(r²)."""

    def width(self) -> Any:
        """The scale of its finest detail."""


class Grid(Record):
    """`size` cells along each axis, `spacing` apart, with the transform of the kernel on them."""

    spacing: Array
    spectrum: Array
    size: int = static()


def extent(z: Float[Array, "n d"]) -> Float[Array, ""]:
    """The longest side of the box around the points."""
    return lax.stop_gradient(jnp.max(jnp.stack([column.max() - column.min() for column in z.T])))


def grid_over(length: Array, size: int, n_axes: int, cost: Kernel, reach: float = 1.0) -> Grid:
    """A grid that spans `length`. It is no finer than is of use, for then rounding would outweigh the slopes.

    A `reach` below 1 saves padding: points further apart than that share of the grid then meet round its back.
    """
    spacing = jnp.maximum(length / (size - BORDER), lax.stop_gradient(cost.width()) / 6)
    # The kernel and its transform are even along each axis, so both are worked out for one half only.
    cells = jnp.arange(round(reach * size) + 1, dtype=length.dtype)
    spectrum = cost.kernel(_outer(operator.add, [(cells * spacing) ** 2] * n_axes))
    for _ in range(n_axes):
        spectrum = jnp.moveaxis(jnp.fft.rfft(_mirrored(spectrum, n_axes - 1)).real, -1, 0)
    # Spreading and reading each blur with the spline, so the kernel is sharpened twice by its transform.
    spectrum /= _outer(operator.mul, [(2 + jnp.cos(jnp.pi * cells / cells[-1])) / 3] * n_axes) ** 2
    return Grid(spacing, functools.reduce(_mirrored, range(n_axes - 1), spectrum), size)


def repulsion(
    z: Float[Array, "n d"], grid: Grid, cost: Cost, rows: Array, weights: Array | None = None
) -> tuple[Array, Array, Array]:
    """The log normaliser, its gradient, and whether the points are dense enough for both to be accurate."""
    charges = or_ones(weights, z)
    totals, slopes = field_of(z, grid, charges).with_slopes(z)
    totals -= jnp.minimum(charges, 1)
    if not cost.by_row:
        total = jnp.maximum((charges * totals).sum(), LEAST_TOTAL * charges.sum())
        return jnp.log(total), 2 * charges[:, None] * slopes / total, total > charges.sum()
    dense = ((totals > LEAST_TOTAL) | (rows == 0)).all()
    totals = jnp.maximum(totals, LEAST_TOTAL)
    _, reactions = field_of(z, grid, rows / totals).with_slopes(z)
    gradient = (rows / totals)[:, None] * slopes + charges[:, None] * reactions
    return (rows * jnp.log(totals)).sum(), gradient, dense


class Field(Record):
    """∑_j k(· − z_j) of a map, to be read anywhere near it."""

    coefficients: Array
    middle: list[Array]
    grid: Grid

    def at(self, points: Float[Array, "m d"]) -> Float[Array, " m"]:
        """The sum at each point. It has two continuous derivatives."""
        stencil = _stencil(points, self.middle, self.grid)
        return _read(stencil.around(self.coefficients), stencil.splines)

    def with_slopes(self, points: Float[Array, "m d"]) -> tuple[Float[Array, " m"], Float[Array, "m d"]]:
        """The sum at each point, and its gradient there."""

        def block(points: Array) -> tuple[Array, Array]:
            stencil = _stencil(points, self.middle, self.grid)
            near = stencil.around(self.coefficients)
            values = _read(near, stencil.splines)
            # The idle `where` keeps this apart from a later sum, for which XLA would copy out every term.
            return jnp.where(jnp.isnan(values), jnp.nan, values), stencil.slope(near)

        return map_blocks(block, points, block_size(4 ** points.shape[1], 2**18))


def field_of(z: Float[Array, "n d"], grid: Grid, charges: Array | None = None) -> Field:
    """The field of the points `z`, each times its charge."""
    middle = _middle(z)

    def block(rows: tuple[Array, Array], fresh: Array) -> Array:
        return _stencil(rows[0], middle, grid).spread(jnp.where(fresh, rows[1], 0))

    size = max(2 * _CROWDED * grid.size ** z.shape[1], block_size(4 ** z.shape[1], 2**18))
    density = sum_blocks(block, (z, or_ones(charges, z)), size)
    return Field(_convolve(density, grid.spectrum), middle, grid)


class _Stencil(Record):
    """Each point's 4^d cells, by their corner, and along each axis its four splines and their slopes."""

    corners: Array
    splines: tuple[Array, ...]
    slopes: tuple[Array, ...]
    grid: Grid

    def spread(self, charges: Array) -> Array:
        (n, n_axes), size = self.corners.shape, self.grid.size
        patches = _patches(self.splines) * charges.reshape(-1, *[1] * n_axes)
        empty = jnp.zeros((size,) * n_axes, patches.dtype)
        if n < _CROWDED * empty.size:
            layout = lax.ScatterDimensionNumbers(*self._axes())
            return lax.scatter_add(empty, self.corners, patches, layout, mode="promise_in_bounds")
        # Adding whole rows of a table is twice as fast, so the patches of each corner are summed before they are laid.
        cells = add_up(corner * size**power for power, corner in enumerate(self.corners.T[::-1]))
        table = jnp.zeros((empty.size, 4**n_axes), empty.dtype).at[cells].add(patches.reshape(n, -1), **UNCHECKED)
        return add_up(
            lax.pad(column.reshape(empty.shape), empty.dtype.type(0), [(shift, -shift, 0) for shift in shifts])
            for column, shifts in zip(table.T, itertools.product(range(4), repeat=n_axes), strict=True)
        )

    def around(self, field: Array) -> Array:
        layout = lax.GatherDimensionNumbers(*self._axes())
        return lax.gather(field, self.corners, layout, (4,) * field.ndim, mode="promise_in_bounds")

    def slope(self, near: Array) -> Array:
        splines = self.splines
        along = [_read(near, [*splines[:axis], slope, *splines[axis + 1 :]]) for axis, slope in enumerate(self.slopes)]
        return jnp.stack(along, 1) / self.grid.spacing

    def _axes(self) -> Any:
        return tuple(range(1, len(self.splines) + 1)), (), tuple(range(len(self.splines)))


def _stencil(points: Array, middle: list[Array], grid: Grid) -> _Stencil:
    cells, splines, slopes = zip(*(_splines(*axis, grid) for axis in zip(points.T, middle, strict=True)), strict=True)
    return _Stencil(jnp.stack(cells, 1), splines, slopes, grid)


def _middle(z: Array) -> list[Array]:
    return [lax.stop_gradient(column.max() + column.min()) / 2 for column in z.T]


def _read(near: Array, factors: Sequence[Array]) -> Array:
    for factor in reversed(factors):
        near = add_up(near[..., i] * factor[:, i].reshape(-1, *[1] * (near.ndim - 2)) for i in range(4))
    return near


def _splines(column: Array, middle: Array, grid: Grid) -> tuple[Array, Array, Array]:
    """Along one axis: each point's first cell, and the four cubic B-splines and their slopes there."""
    place = jnp.clip((column - middle) / grid.spacing + (grid.size - 1) / 2, 1, grid.size - 3)
    cell = jnp.floor(place)
    t = place - cell
    splines = jnp.stack([(1 - t) ** 3, 3 * t**3 - 6 * t**2 + 4, -3 * t**3 + 3 * t**2 + 3 * t + 1, t**3], 1) / 6
    slopes = jnp.stack([-((1 - t) ** 2), 3 * t**2 - 4 * t, -3 * t**2 + 2 * t + 1, t**2], 1) / 2
    return jnp.clip(cell.astype(jnp.int32) - 1, 0, grid.size - 4), splines, slopes


def _convolve(density: Array, spectrum: Array) -> Array:
    """A convolution on the padded grid, one axis at a time, so that no transform runs over rows of padding."""
    size, period, leading = len(density), 2 * (spectrum.shape[-1] - 1), range(density.ndim - 1)
    waves = jnp.fft.rfft(density, period)
    for axis in leading:
        waves = jnp.fft.fft(waves, period, axis)
    waves = lax.complex(waves.real * spectrum, waves.imag * spectrum)
    for axis in leading:
        waves = lax.slice_in_dim(jnp.fft.ifft(waves, axis=axis), 0, size, axis=axis)
    return jnp.fft.irfft(waves)[..., :size]


def _mirrored(half: Array, axis: int) -> Array:
    """A whole period of an even function, from its values up to the middle."""
    return jnp.concatenate([half, jnp.flip(lax.slice_in_dim(half, 1, -1, axis=axis), axis)], axis)


def _outer(combine: Callable[[Array, Array], Array], vectors: Sequence[Array]) -> Array:
    return functools.reduce(combine, jnp.meshgrid(*vectors, indexing="ij", sparse=True))


def _patches(splines: Sequence[Array]) -> Array:
    return jax.vmap(lambda *factors: _outer(operator.mul, factors))(*splines)
