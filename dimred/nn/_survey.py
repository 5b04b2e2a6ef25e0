"""The one pass over the data that precedes training: its centre, its spread and its faults."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array

from dimred._core import (
    Faults,
    Record,
    Status,
    block_size,
    fault,
    matmul,
    mesh_of,
    overflow,
    safe_divide,
    static,
    sum_blocks,
)
from dimred.nn._dense import flatten
from dimred.nn._losses import bernoulli_fault, outside_unit_interval
from dimred.nn._samples import Rows
from dimred.nn._sharding import jit_on_mesh


class Spread(Record):
    """The mean and the variance of each column: the diagonal of `stats.Moments`, whose p×p an image is too wide for."""

    count: Array
    mean: Array
    variance: Array

    def merge(self, other: "Spread") -> "Spread":
        """The spread of both sets of rows."""
        share, gap = safe_divide(other.count, self.count + other.count), other.mean - self.mean
        variance = self.variance + share * (other.variance - self.variance) + share * (1 - share) * gap**2
        return Spread(self.count + other.count, self.mean + share * gap, variance)


class Survey(Record):
    """What a pass over some rows found.

    Attributes:
        x: The spread of the flattened samples.
        targets: That of the real targets, if there are any.
        outside: Whether a sample leaves [0, 1], if that was asked.
        unknown: Whether a label is none of the classes.
        labeled: Whether any row has a label.
    """

    x: Spread
    targets: Spread | None
    outside: Array | None
    unknown: Array | None
    labeled: Array | None

    @jax.jit
    def merge(self, other: "Survey") -> "Survey":
        """The survey of both sets of rows."""
        return jax.tree.map(
            lambda ours, theirs: ours.merge(theirs) if isinstance(ours, Spread) else ours | theirs,
            self,
            other,
            is_leaf=lambda node: isinstance(node, Spread),
        )

    def faults(self, name: str) -> Faults:
        """Check the samples, which the user knows as `name`, and their labels."""
        labels = "y" if name == "x" else f"{name}[1]"
        faults = [overflow(name, self.x.variance.sum())]
        if self.targets is not None:
            faults.append(overflow(labels, self.targets.variance))
        if self.outside is not None:
            faults.append(bernoulli_fault(name, self.outside))
        if self.unknown is not None:
            message = f"`{labels}` has labels that are none of the classes. Mark an unlabelled row with NaN or `None`."
            faults.append(fault(Status.INVALID_LABELS, self.unknown, message))
        if self.labeled is not None:
            faults.append(fault(Status.INVALID_LABELS, ~self.labeled, f"Every label in `{labels}` is missing."))
        return faults


class Surveyor(Record):
    """What to look for: labels outside `n_classes`, and with `bernoulli`, samples outside [0, 1]."""

    n_classes: int = static()
    bernoulli: bool = static()

    @jit_on_mesh
    def __call__(self, rows: Rows, counted: Array | None = None) -> Survey:
        """Survey the rows. Those that are not `counted` are zeros, or copies of rows that are."""
        targets = unknown = None
        if rows.y is not None and rows.labeled is not None:
            if self.n_classes:
                unknown = ((rows.y < 0) | (rows.y >= self.n_classes)).any()
            else:
                targets = _spread(rows.y, rows.labeled if counted is None else rows.labeled & counted)
        return Survey(
            _spread(flatten(rows.x), counted),
            targets,
            outside_unit_interval(rows.x) if self.bernoulli else None,
            unknown,
            None if rows.labeled is None else rows.labeled.any(),
        )


def _spread(x: Array, counted: Array | None) -> Spread:
    weights = jnp.ones(len(x), x.dtype) if counted is None else counted.astype(x.dtype)

    def average(function: Callable[[Array], Array]) -> Array:
        return safe_divide(_column_sums(function, x, weights), weights.sum())

    # Sums about a row that counts stay small, and make the mean of a constant column exact.
    anchor = jax.lax.stop_gradient(x[weights.argmax()[None]])
    mean = anchor[0] + average(lambda rows: rows - anchor)
    return Spread(weights.sum(), mean, average(lambda rows: (rows - mean[None]) ** 2))


def _column_sums(function: Callable[[Array], Array], x: Array, weights: Array) -> Array:
    """∑ w·function(row). Blocks spare a copy of the data, but on a mesh they would gather it."""

    def block(rows: tuple[Array, Array], fresh: Any) -> Array:
        return matmul(rows[1] * fresh, function(rows[0]))

    return (
        block((x, weights), 1)
        if mesh_of(x) is not None
        else sum_blocks(block, (x, weights), block_size(x.shape[1], 2**17))
    )
