"""The log normaliser of Q and its gradient, summed over all pairs."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from dimred._core import block_size, map_blocks, matmul, safe_divide, scan_blocks
from dimred.losses._costs import Cost
from dimred.pairwise._distances import direct_sq_distances


def log_normalizer(z: Float[Array, "n d"], cost: Cost, rows: Array, weights: Array | None = None) -> Float[Array, ""]:
    """log ∑_ij k_ij, or ∑_i rows_i log ∑_j k_ij for a cost that is normalised by row."""
    columns = z.T

    def block(part: tuple[Array, Array]) -> Array:
        kernel, _, shift = _kernel_rows(part[0], part[1], columns, cost, weights)
        return _log(kernel.sum(1)) + shift

    return _combine(map_blocks(block, (z, jnp.arange(len(z))), _block(z)), cost, rows, weights)[0]


def push(z: Float[Array, "n d"], cost: Cost, rows: Array, weights: Array | None = None) -> Float[Array, "n d"]:
    """The gradient of `log_normalizer`.

    Each sum is a product with a column of ones, which on a CPU is several times as fast as autodiff's reductions.
    """
    columns, ones = z.T, jnp.ones_like(z[:, :1])

    def block(part: tuple[Array, Array, Array], fresh: Array) -> tuple[tuple[Array, Array], Array | None]:
        points, own, masses = part
        kernel, squares, shift = _kernel_rows(points, own, columns, cost, weights)
        strengths = kernel * cost.stiffness(squares)
        forces = [strengths * (ours[:, None] - theirs[None]) for ours, theirs in zip(points.T, columns, strict=True)]
        totals = matmul(kernel, ones)[:, 0]
        fields = safe_divide(jnp.hstack([matmul(force, ones) for force in forces]), totals[:, None])
        if not cost.by_row:
            return (_log(totals) + shift, fields), None
        shares = jnp.where(fresh, safe_divide(masses, totals), 0)[None]
        return (_log(totals) + shift, fields), jnp.vstack([matmul(shares, force) for force in forces])

    (log_totals, fields), reactions = scan_blocks(block, (z, jnp.arange(len(z)), rows), _block(z))
    return _gradient(log_totals, fields, -reactions.T if cost.by_row else None, cost, rows, weights)


def quick_extent(n_rows: int) -> float:
    """The widest map, in kernel widths, for which `quick_push` is within about 1%."""
    return min(1000, 1.2e6 / n_rows)


def quick_push(z: Float[Array, "n d"], cost: Cost, rows: Array) -> Float[Array, "n d"]:
    """`push` from one product with [z, 1, ‖z‖²], in a third of the time, for a map up to `quick_extent` across.

    In a wide map the product cancels digits, which a descent can spare but a derivative cannot.
    """
    z -= z.mean(0, keepdims=True)
    columns, table = z.T, jnp.hstack([z, jnp.ones_like(z[:, :1]), (z * z).sum(1, keepdims=True)])
    # 1 / stiffness is linear in r² for every kernel, so the same product gives the sum of the kernel.
    at_0, at_1 = 1 / cost.stiffness(jnp.arange(2, dtype=z.dtype))

    def block(part: tuple[Array, Array, Array], fresh: Array) -> tuple[tuple[Array, Array], Array | None]:
        ours, own, masses = part
        points = ours[:, :-2]
        kernel, squares, shift = _kernel_rows(points, own, columns, cost, None)
        strengths = kernel * cost.stiffness(squares)
        sums = matmul(strengths, table)
        first, zeroth, second = sums[:, :-2], sums[:, -2], sums[:, -1]
        spread = jnp.maximum(ours[:, -1] * zeroth - 2 * (points * first).sum(1) + second, 0)
        totals = at_0 * zeroth + (at_1 - at_0) * spread
        per_row = _log(totals) + shift, safe_divide(points * zeroth[:, None] - first, totals[:, None])
        if not cost.by_row:
            return per_row, None
        return per_row, matmul((ours[:, :-1] * jnp.where(fresh, safe_divide(masses, totals), 0)[:, None]).T, strengths)

    (log_totals, fields), sums = scan_blocks(block, (table, jnp.arange(len(z)), rows), _block(z, 2**20))
    reactions = z * sums[-1][:, None] - sums[:-1].T if cost.by_row else None
    return _gradient(log_totals, fields, reactions, cost, rows, None)


def _gradient(
    log_totals: Array, fields: Array, reactions: Array | None, cost: Cost, rows: Array, weights: Array | None
) -> Array:
    """Join each row's own force with that of the other rows on it, which in a symmetric cost is the same."""
    own = _combine(log_totals, cost, rows, weights)[1][:, None] * fields
    return -2 * (own + (own if reactions is None else reactions))


def _kernel_rows(
    points: Array, own: Array, columns: Float[Array, "d n"], cost: Cost, weights: Array | None
) -> tuple[Array, Array, Array]:
    """Rows of the kernel times the number of partners, each over exp(shift) so that it cannot underflow.

    The map comes transposed from outside the loop over blocks, or XLA would read it with a stride in each.
    """
    z = columns.T
    squares = direct_sq_distances(points, z)
    itself = own[:, None] == jnp.arange(len(z))[None]
    # A node of weight 2 has one copy of itself as a partner.
    partners = (~itself).astype(z.dtype) if weights is None else jnp.maximum(weights[None] - itself, 0)
    if cost.cauchy:
        return partners * cost.kernel(squares), squares, jnp.zeros_like(points[:, 0])
    logs = jnp.where(partners > 0, cost.log_kernel(squares), -jnp.finfo(z.dtype).max)
    shift = jax.lax.stop_gradient(logs.max(1))
    return partners * jnp.exp(logs - shift[:, None]), squares, shift


def _combine(log_totals: Array, cost: Cost, rows: Array, weights: Array | None) -> tuple[Array, Array]:
    """The log normaliser, and its slope in each row's log total."""
    if cost.by_row:
        return (rows * log_totals).sum(), rows
    weights = jnp.ones_like(log_totals) if weights is None else weights
    top = jax.lax.stop_gradient(jnp.where(weights > 0, log_totals, -jnp.inf).max())
    parts = weights * jnp.exp(jnp.where(weights > 0, log_totals - top, jnp.minimum(log_totals - top, 60)))
    return jnp.log(parts.sum()) + top, parts / parts.sum()


def _log(totals: Array) -> Array:
    return jnp.log(jnp.maximum(totals, jnp.finfo(totals.dtype).tiny))


def _block(z: Array, entries: int = 2**17) -> int:
    return max(16, block_size(len(z), entries))
