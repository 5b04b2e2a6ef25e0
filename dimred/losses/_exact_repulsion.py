"""The log normaliser of Q and its gradient, summed over all pairs."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from dimred._core import block_size, map_blocks, matmul, safe_divide, scan_blocks
from dimred.losses._costs import Cost
from dimred.pairwise._distances import direct_sq_distances


def log_normalizer(z: Float[Array, "n d"], cost: Cost, rows: Array, weights: Array | None = None) -> Float[Array, ""]:
    """log ∑_ij k_ij, or ∑_i rows_i log ∑_j k_ij for a cost that is normalised by row."""

    def block(part: tuple[Array, Array]) -> Array:
        kernel, _, shift = _kernel_rows(part[0], part[1], z, cost, weights)
        return _log(kernel.sum(1)) + shift

    return _combine(map_blocks(block, (z, jnp.arange(len(z))), _block(z)), cost, rows, weights)[0]


def push(z: Float[Array, "n d"], cost: Cost, rows: Array, weights: Array | None = None) -> Float[Array, "n d"]:
    """The gradient of `log_normalizer`.

    Each sum is a product with a column of ones, which on a CPU is several times as fast as autodiff's reductions.
    One product of the forces with [z, 1] is no faster, and cancels two digits in a wide map.
    """
    ones = jnp.ones_like(z[:, :1])

    def block(part: tuple[Array, Array, Array], fresh: Array) -> tuple[tuple[Array, Array], Array | None]:
        points, own, masses = part
        kernel, squares, shift = _kernel_rows(points, own, z, cost, weights)
        strengths = kernel * cost.stiffness(squares)
        forces = [strengths * (ours[:, None] - theirs[None]) for ours, theirs in zip(points.T, z.T, strict=True)]
        totals = matmul(kernel, ones)[:, 0]
        fields = safe_divide(jnp.hstack([matmul(force, ones) for force in forces]), totals[:, None])
        if not cost.by_row:
            return (_log(totals) + shift, fields), None
        shares = jnp.where(fresh, safe_divide(masses, totals), 0)[None]
        return (_log(totals) + shift, fields), jnp.vstack([matmul(shares, force) for force in forces])

    (log_totals, fields), reactions = scan_blocks(block, (z, jnp.arange(len(z)), rows), _block(z))
    shares = _combine(log_totals, cost, rows, weights)[1][:, None]
    return -2 * (shares * fields + (-reactions.T if cost.by_row else shares * fields))


def _kernel_rows(points: Array, own: Array, z: Array, cost: Cost, weights: Array | None) -> tuple[Array, Array, Array]:
    """Rows of the kernel times the number of partners, each over exp(shift) so that it cannot underflow."""
    squares = direct_sq_distances(points, z)
    partners = 1 - (own[:, None] == jnp.arange(len(z))[None]).astype(z.dtype)
    if weights is not None:  # a node of weight 2 has one copy of itself as a partner
        partners = jnp.maximum(weights[None] + partners - 1, 0)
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


def _block(z: Array) -> int:
    return max(16, block_size(len(z), 2**17))
