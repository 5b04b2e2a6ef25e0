"""The repulsion in a map too wide for a fine grid: a coarse grid for the far field, and pairs for the near one.

A map in three dimensions is as wide as one in two, so its points are far apart and a fine grid is mostly empty. The
kernel is split into a smooth part, which a coarse grid resolves, and a rest that is 0 beyond a short reach.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from dimred._core import Record, add_up, map_loops, matmul, take
from dimred.losses._costs import Cost
from dimred.losses._grid_repulsion import BORDER, Grid, field_of, grid_over
from dimred.pairwise._partition import BLOCK, in_row_order, partition

_REACH = 3.0  # cells; the forces are then good to about a part in 1,000
_ROUND = 4  # blocks met at a time


class _Smooth(Record):
    """The kernel, but within the reach its Taylor polynomial of degree 2 in r²."""

    cost: Cost
    sq_reach: Array

    def kernel(self, squares: Array) -> Array:
        kernel, edge, inward = self.cost.kernel, self.sq_reach, squares - self.sq_reach
        slope = jax.grad(kernel)
        inside = kernel(edge) + inward * (slope(edge) + inward * jax.grad(slope)(edge) / 2)
        return jnp.where(inward < 0, inside, kernel(squares))

    def rest(self, squares: Array) -> Array:
        return self.cost.kernel(squares) - self.kernel(squares)

    def width(self) -> Any:
        return self.cost.width()


class Split(Record):
    """The grid of the smooth part, and the points in compact blocks. Both serve for a few steps."""

    smooth: _Smooth
    grid: Grid
    ids: Int[Array, "blocks size"]

    def repulsion(self, z: Float[Array, "n d"]) -> tuple[Array, Array]:
        """log ∑_ij k_ij and its gradient."""
        totals, slopes = jax.tree.map(jnp.add, self._near(z), field_of(z, self.grid).with_slopes(z))
        total = (totals - 1).sum()
        return jnp.log(total), 2 * slopes / total

    def _near(self, z: Array) -> tuple[Array, Array]:
        """Each point's sum of the rest, and its gradient. A block meets every block whose box is within reach."""
        n, size = len(z), min(_ROUND, len(self.ids))
        columns = jnp.stack([take(column, self.ids % n) for column in z.T], 1)
        low, high = columns.min(2).T, columns.max(2).T

        def block(ours: Array) -> tuple[Array, Array]:
            def meet(state: tuple[Array, Array]) -> tuple[Array, Array]:
                left, sums = state
                wanted, chosen = lax.top_k(left, size)
                charges = (wanted[:, None] * (take(self.ids, chosen) < n)).reshape(1, -1)
                theirs = take(columns, chosen)
                offsets = [own[None] - theirs[:, axis].reshape(-1, 1) for axis, own in enumerate(ours)]
                squares = add_up(offset**2 for offset in offsets)
                values, slopes = jax.jvp(self.smooth.rest, (squares,), (jnp.full_like(squares, 2),))
                terms = values, *(slopes * offset for offset in offsets)
                return left.at[chosen].set(0), sums + jnp.vstack([matmul(charges, term) for term in terms])

            gaps = jnp.maximum(jnp.maximum(low - ours.max(1)[:, None], ours.min(1)[:, None] - high), 0)
            left = (add_up(gaps**2) < self.smooth.sq_reach).astype(z.dtype)
            start = left, jnp.zeros((1 + len(ours), BLOCK), z.dtype)
            sums = lax.while_loop(lambda state: state[0].any(), meet, start)[1]
            return sums[0], sums[1:].T

        return in_row_order(map_loops(block, columns, size * BLOCK**2), self.ids, n)


def split_over(z: Float[Array, "n d"], length: Array, size: int, cost: Cost) -> Split:
    """Split the repulsion of the maps near `z`, on a grid that spans `length`."""
    smooth = _Smooth(cost, (_REACH * length / (size - BORDER)) ** 2)
    return Split(smooth, grid_over(length, size, z.shape[1], smooth), partition(z))
