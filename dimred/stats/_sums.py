"""The two passes over the rows that moments take: one for the means, one for the products about them."""

import itertools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from dimred._core import block_size, matmul, safe_divide, sum_blocks

_PANEL = 112  # columns
_MOST_PANELS = 6
_FEW_CLASSES = 32


def class_means(
    x: Float[Array, "n p"], codes: Array | None, weights: Array | None, n_classes: int
) -> tuple[Float[Array, " classes"], Float[Array, "classes p"]]:
    """Each class's total weight, and its mean as a constant: exact in a constant column, else good to rounding."""
    weights = _or_ones(weights, x)
    # Sums are taken about a row that counts, so that they stay small and a constant column adds up to zero.
    anchor = x[jnp.argmax(weights)][None]

    def block(rows: Any, fresh: Array) -> tuple[Array, Array]:
        x, codes, weights = rows
        weights = weights * fresh.astype(x.dtype)
        counts = _class_sums(jnp.ones_like(x[:, :1]), codes, weights, n_classes)[:, 0]
        return counts, _class_sums(x - anchor, codes, weights, n_classes)

    counts, sums = sum_blocks(block, (x, codes, weights), block_size(x.shape[1]))
    return counts, lax.stop_gradient(anchor + safe_divide(sums, counts[:, None]))


def centered_products(
    x: Float[Array, "n p"], codes: Array | None, weights: Array | None, centers: Array, per_class: bool
) -> tuple[Float[Array, "classes p"], Float[Array, "_ p p"]]:
    """∑ w(x − c) of each class, and ∑ w(x − c)(x − c)ᵀ of each class or of all together; c is the row's centre."""
    size = max(256, block_size(x.shape[1]))
    if per_class and codes is not None:
        return _by_class(x, codes, _or_ones(weights, x), centers, size)

    def block(rows: Any, fresh: Array) -> tuple[Array, list[Array]]:
        x, codes, row_weights = rows
        mask = fresh.astype(x.dtype)
        centered = (x - (centers if codes is None else centers[codes])) * mask[:, None]
        weighted = centered if row_weights is None else centered * row_weights[:, None]
        return _class_sums(weighted, codes, mask, len(centers)), _upper_panels(weighted, centered)

    sums, panels = sum_blocks(block, (x, codes, weights), size)
    return sums, _symmetric(panels)[None]


def _by_class(x: Array, codes: Array, weights: Array, centers: Array, size: int) -> tuple[Array, Array]:
    """Visit the rows in blocks of one class each, so that the cost does not grow with the number of classes."""
    n, n_classes = len(x), len(centers)
    size = max(1, min(size, n // (4 * n_classes)))
    order = jnp.argsort(codes)
    members = jnp.bincount(codes, length=n_classes)
    blocks = -(-members // size)
    block_ends, row_ends = jnp.cumsum(blocks), jnp.cumsum(members)

    @jax.checkpoint
    def visit(index: Array, label: Array) -> tuple[Array, list[Array]]:
        first = row_ends[label] - members[label] + (index - block_ends[label] + blocks[label]) * size
        places = first + jnp.arange(size, dtype=first.dtype)
        rows = order[jnp.minimum(places, n - 1)]
        centered = jnp.where((places < row_ends[label])[:, None], x[rows] - centers[label][None], 0)
        weighted = centered * weights[rows][:, None]
        return weighted.sum(0), _upper_panels(weighted, centered)

    def step(totals: Any, index: Array) -> tuple[Any, None]:
        label = jnp.minimum((block_ends <= index).sum(), n_classes - 1)
        return jax.tree.map(lambda total, part: total.at[label].add(part), totals, visit(index, label)), None

    indices = jnp.arange(n // size + n_classes, dtype=members.dtype)
    shapes = jax.eval_shape(visit, indices[0], indices[0])
    zeros = jax.tree.map(lambda part: jnp.zeros((n_classes, *part.shape), part.dtype), shapes)
    sums, panels = lax.scan(step, zeros, indices)[0]
    return sums, jax.vmap(_symmetric)(panels)


def _or_ones(weights: Array | None, x: Array) -> Array:
    return jnp.ones(len(x), x.dtype) if weights is None else weights


def _class_sums(x: Array, codes: Array | None, weights: Array, n_classes: int) -> Array:
    if codes is None:
        return matmul(weights[None], x)
    if n_classes > _FEW_CLASSES:
        return jax.ops.segment_sum(x * weights[:, None], codes, n_classes)
    return matmul(jax.nn.one_hot(codes, n_classes, dtype=x.dtype, axis=0) * weights[None], x)


def _upper_panels(left: Array, right: Array) -> list[Array]:
    """The upper block triangle of the symmetric `left.T @ right`, which whole takes nearly twice the arithmetic."""
    width = left.shape[1]
    edges = np.linspace(0, width, np.clip(width // _PANEL, 1, _MOST_PANELS) + 1).astype(int)
    return [matmul(left[:, start:stop].T, right[:, start:]) for start, stop in itertools.pairwise(edges)]


def _symmetric(panels: list[Array]) -> Array:
    width = panels[0].shape[1]
    upper = jnp.vstack([jnp.pad(panel, ((0, 0), (width - panel.shape[1], 0))) for panel in panels])
    return jnp.triu(upper) + jnp.triu(upper, 1).T
