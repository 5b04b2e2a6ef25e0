"""The two passes over the rows that moments take: one for the means, one for the products about them."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from dimred._core import block_size, map_shards, matmul, or_ones, safe_divide, sum_blocks, sum_shards, take_rows

_TILE = 112  # columns
_MOST_TILES = 7
_STRIDE = 16
_FEW_CLASSES = 32

_Triangle = list[list[Array]]


def class_means(
    x: Float[Array, "n p"], codes: Array | None, weights: Array | None, n_classes: int
) -> tuple[Float[Array, " classes"], Float[Array, "classes p"]]:
    """Each class's total weight, and a constant near its mean to take sums about. It is exact in a constant column."""
    if codes is None and weights is None and len(x) > 64 * _STRIDE:
        # The mean of every 16th row is at most four deviations off, which costs the products hardly a digit.
        sample = map_shards(lambda x: x[::_STRIDE], x)
        return jnp.full(1, len(x), x.dtype), class_means(sample, None, jnp.ones_like(sample[:, 0]), 1)[1]
    weights = or_ones(weights, x)
    # Sums are taken about a row that counts, so that they stay small and a constant column adds up to zero.
    anchor = take_rows(x, jnp.argmax(weights))[None]
    counts, sums = sum_shards(functools.partial(_sums_about, n_classes=n_classes), (x, codes, weights), anchor)
    return counts, moved_origin(anchor, safe_divide(sums, counts[:, None]))


def moved_origin(origin: Array, shift: Array) -> Array:
    """A constant near `origin + shift` that is the same at each use.

    XLA computes a plain sum anew for each use, and only for some does it fuse the sum with the product before it.
    """
    info = jnp.finfo(shift.dtype)
    return lax.stop_gradient(origin) + lax.reduce_precision(lax.stop_gradient(shift), info.nexp, info.nmant - 1)


def _sums_about(rows: Any, anchor: Array, n_classes: int) -> tuple[Array, Array]:
    def block(rows: Any, fresh: Array) -> tuple[Array, Array]:
        x, codes, weights = rows
        weights = weights * fresh.astype(x.dtype)
        counts = _class_sums(jnp.ones_like(x[:, :1]), codes, weights, n_classes)[:, 0]
        return counts, _class_sums(x - anchor, codes, weights, n_classes)

    return sum_blocks(block, rows, block_size(anchor.size))


def centered_products(
    x: Float[Array, "n p"], codes: Array | None, weights: Array | None, centers: Array, per_class: bool
) -> tuple[Float[Array, "classes p"], Float[Array, "_ p p"]]:
    """∑ w(x − c) of each class, and ∑ w(x − c)(x − c)ᵀ of each class or of all together; c is the row's centre."""
    return sum_shards(functools.partial(_products, per_class=per_class), (x, codes, weights), centers)


def _products(rows: Any, centers: Array, per_class: bool) -> tuple[Array, Array]:
    x, codes, weights = rows
    size = max(2048, block_size(x.shape[1], 2**18))
    if per_class and codes is not None:
        return _by_class(x, codes, or_ones(weights, x), centers, size)

    def block(rows: Any, fresh: Array) -> tuple[Array, _Triangle]:
        x, codes, row_weights = rows
        mask = fresh.astype(x.dtype)
        pairs = zip(_tiles(x), _tiles(centers), strict=True)
        centered = [(tile - (center if codes is None else center[codes])) * mask[:, None] for tile, center in pairs]
        weighted = centered if row_weights is None else [tile * row_weights[:, None] for tile in centered]
        sums = jnp.hstack([_class_sums(tile, codes, mask, len(centers)) for tile in weighted])
        return sums, _upper_triangle(weighted, centered)

    sums, triangle = sum_blocks(block, (x, codes, weights), size)
    return sums, _symmetric(triangle)[None]


def _by_class(x: Array, codes: Array, weights: Array, centers: Array, size: int) -> tuple[Array, Array]:
    """Visit the rows in blocks of one class each, so that the cost does not grow with the number of classes."""
    n, n_classes = len(x), len(centers)
    size = max(1, min(size, n // (4 * n_classes)))
    order = jnp.argsort(codes)
    members = jnp.bincount(codes, length=n_classes)
    blocks = -(-members // size)
    block_ends, row_ends = jnp.cumsum(blocks), jnp.cumsum(members)

    @jax.checkpoint
    def visit(index: Array, label: Array) -> tuple[Array, _Triangle]:
        first = row_ends[label] - members[label] + (index - block_ends[label] + blocks[label]) * size
        places = first + jnp.arange(size, dtype=first.dtype)
        rows = order[jnp.minimum(places, n - 1)]
        centered = jnp.where((places < row_ends[label])[:, None], x[rows] - centers[label][None], 0)
        weighted = centered * weights[rows][:, None]
        return weighted.sum(0), _upper_triangle(_tiles(weighted), _tiles(centered))

    def step(totals: Any, index: Array) -> tuple[Any, None]:
        label = jnp.minimum((block_ends <= index).sum(), n_classes - 1)
        return jax.tree.map(lambda total, part: total.at[label].add(part), totals, visit(index, label)), None

    indices = jnp.arange(n // size + n_classes, dtype=members.dtype)
    shapes = jax.eval_shape(visit, indices[0], indices[0])
    zeros = jax.tree.map(lambda part: jnp.zeros((n_classes, *part.shape), part.dtype), shapes)
    sums, triangle = lax.scan(step, zeros, indices)[0]
    return sums, jax.vmap(_symmetric)(triangle)


def _class_sums(x: Array, codes: Array | None, weights: Array, n_classes: int) -> Array:
    if codes is None:
        return matmul(weights[None], x)
    if n_classes > _FEW_CLASSES:
        return jax.ops.segment_sum(x * weights[:, None], codes, n_classes)
    return matmul(jax.nn.one_hot(codes, n_classes, dtype=x.dtype, axis=0) * weights[None], x)


def _tiles(x: Array) -> list[Array]:
    count = int(np.clip(round(x.shape[1] / _TILE), 1, _MOST_TILES)) if jax.default_backend() == "cpu" else 1
    return jnp.split(x, [16 * round(x.shape[1] * i / count / 16) for i in range(1, count)], axis=1)


def _upper_triangle(left: list[Array], right: list[Array]) -> _Triangle:
    """The upper tiles of the symmetric `left.T @ right`: little over half the arithmetic of the whole."""
    return [[matmul(tile.T, other) for other in right[row:]] for row, tile in enumerate(left)]


def _symmetric(triangle: _Triangle) -> Array:
    rows = [jnp.hstack(row) for row in triangle]
    upper = jnp.vstack([jnp.pad(row, ((0, 0), (rows[0].shape[1] - row.shape[1], 0))) for row in rows])
    return jnp.triu(upper) + jnp.triu(upper, 1).T
