"""Sums over all pairs of codes and their gradients, a block of rows at a time."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from dimred._core import (
    Classes,
    Faults,
    Record,
    as_data,
    as_labels,
    as_weights,
    block_size,
    fixed_at_zero,
    label_fault,
    matmul,
    or_ones,
    scan_blocks,
    static,
    weight_faults,
)
from dimred.pairwise._distances import careful_sq_distances

# From the b×n squared distances of the rows listed: what to keep of each row, and the slope in each distance.
Terms = Callable[[Array, Array], tuple[Any, Array]]


class Labelled(Record):
    """The class and the optional weight of each row."""

    codes: Array
    weights: Array | None
    classes: Classes = static()

    def counts(self, like: Array) -> Array:
        """The weights, or ones."""
        return fixed_at_zero(or_ones(self.weights, like))

    def centered(self, rows: Float[Array, "n d"]) -> Float[Array, "n d"]:
        """The rows less their mean, with those of weight 0 moved to it."""
        counts = self.counts(rows)
        mean = lax.stop_gradient(matmul(counts, rows) / counts.sum())
        return jnp.where(counts[:, None] > 0, rows - mean[None], 0)

    def faults(self) -> Faults:
        """Check the labels and the weights."""
        return [label_fault("y", self.codes, len(self.classes)), *weight_faults(self.weights)]


def as_labelled(name: str, rows: Any, y: Any, n_classes: int | None, weights: Any) -> tuple[Array, Labelled]:
    """Convert rows, their labels and their weights."""
    array = as_data(name, rows)
    if y is None:
        raise ValueError("`y` is missing. Give a label for each row.")
    codes, classes = as_labels("y", y, len(array), n_classes)
    return array, Labelled(codes, as_weights(weights, array), classes)


def over_pairs(terms: Terms, z: Float[Array, "n d"], careful: bool) -> tuple[Any, Float[Array, "n d"]]:
    """What `terms` keeps of each row, and the gradient in the centred codes `z` that its slopes add up to."""

    def block(own: Array, fresh: Array) -> tuple[tuple[Any, Array], Array]:
        kept, on_rows, on_columns = pair_block(terms, z, own, fresh, careful)
        return (kept, on_rows), on_columns

    (kept, on_rows), on_columns = scan_blocks(block, jnp.arange(len(z), dtype=jnp.int32), pair_rows(z))
    return kept, on_rows + column_gradient(z, on_columns)


def pair_block(terms: Terms, z: Array, own: Array, fresh: Array, careful: bool) -> tuple[Any, Array, Array]:
    """For the rows `own`: what `terms` keeps, their gradient as first of a pair, and sums for `column_gradient`.

    Each ∑ c_ij (z_i − z_j) is one product of c with [z, 1]; autodiff's separate sums take several times as long.
    A descent controls the scale of its codes, so it need not be `careful` of cancellation in the distances.
    """
    points, extended = z[own], jnp.hstack([z, jnp.ones_like(z[:, :1])])
    if careful:
        squares = careful_sq_distances(points, z, own)
    else:
        norms = (z * z).sum(1, keepdims=True)
        squares = matmul(jnp.hstack([extended[own], norms[own]]), jnp.hstack([-2 * z, norms, jnp.ones_like(norms)]).T)
    kept, slopes = terms(squares, own)
    on_columns = matmul(jnp.where(fresh[:, None], extended[own], 0).T, slopes)
    return kept, column_gradient(points, jnp.vstack([matmul(slopes, z).T, slopes.sum(1)])), on_columns


def column_gradient(z: Float[Array, "n d"], sums: Array) -> Float[Array, "n d"]:
    """2∑_i c_ij (z_j − z_i), from the (d + 1)×n sums of c_ij [z_i, 1]."""
    return 2 * (z * sums[-1][:, None] - sums[:-1].T)


def pair_rows(z: Array) -> int:
    """How many rows to compare with all of `z` at a time."""
    return min(len(z), max(64, block_size(len(z), 2**20)))
