"""New rows on a frozen map: each goes to the least of its own row's KL."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from dimred._core import Record, add_up, batch_max, block_size, map_blocks, take
from dimred._core.newton import differentiable, minimum
from dimred.losses._costs import Cost
from dimred.losses._grid_repulsion import Field, extent, field_of, grid_over
from dimred.losses._repulsion import fine_grid_size
from dimred.pairwise._distances import direct_sq_distances

_MAX_STEPS = 1000
_MARGIN = 1.2  # for rows that land outside the map
_COARSEST = 1.2  # in kernel widths
_FEWEST_CELLS = 768  # a small map is wide for its rows, and derivatives need the field's curvature to about 1%
_MEDIAN_OF = 15


def place(
    z: Float[Array, "n d"], indices: Array, p: Float[Array, "m k"], cost: Cost, exaggeration: Array, grid: bool
) -> tuple[Array, Array]:
    """The places of rows that have the probabilities `p` of the points `indices`, and whether each converged."""

    def against(points: Any, size: int) -> tuple[Array, Array]:
        return map_blocks(functools.partial(_place_block, z, points, cost, exaggeration), (indices, p), size)

    def exactly() -> tuple[Array, Array]:
        return against(z, block_size(len(z) + p.shape[1], 2**18))

    if not grid or cost.gaussian:  # away from the points, a Gaussian's sum is far below the grid's error
        return exactly()
    n, n_axes = z.shape
    size = fine_grid_size(n, n_axes)
    mesh = grid_over(_MARGIN * extent(z), max(2 * size, _FEWEST_CELLS) if n_axes < 3 else size, n_axes, cost)
    too_coarse = batch_max(lax.stop_gradient(mesh.spacing > _COARSEST * cost.width()))
    return lax.cond(too_coarse, exactly, lambda: against(field_of(z, mesh), block_size(p.shape[1], 2**14)))


class _Rows(Record):
    """−∑_j p_j log k(y − z_j) + log ∑_j k(y − z_j) for each row, as a function of its move y − `start`, d×m."""

    start: Array
    near: Array
    p: Array
    points: Any
    cost: Cost

    def value(self, moves: Array) -> Array:
        squares = add_up((move[None] - near) ** 2 for move, near in zip(moves, self.near, strict=True))
        places = (self.start + moves).T
        if isinstance(self.points, Field):
            normalizer = jnp.log(self.points.at(places))
        else:
            normalizer = jax.nn.logsumexp(self.cost.log_kernel(direct_sq_distances(self.points, places)), 0)
        return normalizer - (self.p * self.cost.log_kernel(squares)).sum(0)

    def gradient(self, moves: Array) -> Array:
        return jax.grad(lambda moves: self.value(moves).sum())(moves)


def _place_block(z: Array, points: Any, cost: Cost, exaggeration: Array, lists: Any) -> tuple[Array, Array]:
    indices, p = (part.T for part in lists)
    near = jnp.stack([take(column, indices) for column in z.T])
    start = lax.stop_gradient(_weighted_median(near[:, :_MEDIAN_OF], p[:_MEDIAN_OF]))
    rows = _Rows(start, near - start[:, None], exaggeration * p, points, cost)
    end = minimum(rows, jnp.zeros_like(start), _MAX_STEPS)
    return (start + differentiable(rows, end.point, end.converged)).T, end.converged[0]


def _weighted_median(near: Float[Array, "d k m"], p: Float[Array, "k m"]) -> Float[Array, "d m"]:
    """The neighbour with the least weighted distance to the others. A median of each axis can fall between clusters."""
    distances = jnp.sqrt(add_up((axis[:, None] - axis[None]) ** 2 for axis in near))
    best = jnp.where(p > 0, (distances * p[:, None]).sum(0), jnp.inf).argmin(0)
    return jnp.take_along_axis(near, best[None, None], 1)[:, 0]
