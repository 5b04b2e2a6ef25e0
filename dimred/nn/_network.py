"""Trained modules as functions of rows in the data's own units."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from dimred._core import Faults, Result, block_size, checked, inherited, map_blocks, mesh_of, non_finite
from dimred.nn._data import window_rows
from dimred.nn._model import Model, Variables

_HIDDEN_UNITS = 512  # a guess at the numbers that a row takes inside the modules, beside its own


class Network(Result):
    """A model with its variables. Without the trainer, a new optimiser or penalty does not compile it again."""

    model: Model
    variables: Variables

    def posterior(self, x: Array) -> tuple[Array, Any]:
        """The codes and the encoder's extra output."""
        return self.model.encode(self.variables, self.model.standardize(x))[:2]

    def encode(self, x: Array) -> Array:
        """f(x)."""
        return self.posterior(x)[0]

    def decode(self, z: Array, skips: Any = None) -> Array:
        """g(z)."""
        return self.model.restore(self.model.decode(self.variables, z, skips)[0])

    def reconstruct(self, x: Array) -> Array:
        """g(f(x))."""
        codes, extra = self.posterior(x)
        return self.decode(codes, extra if self.model.skips else None)

    def in_blocks(self, function: Callable[..., Any], rows: Any, copies: int = 1) -> Any:
        """`function(rows)`, a block at a time if it holds `copies` of each row. A mesh divides the rows itself."""
        if mesh_of(rows) is not None:
            return function(rows)
        return map_blocks(function, rows, block_size(copies * (math.prod(self.model.schema.shape) + _HIDDEN_UNITS)))

    def on_rows(self, function: Callable[..., Any], name: str, rows: Array, *arguments: Any) -> Any:
        """`function(network, rows, *arguments)` for converted rows, which the user knows as `name`, with checks."""
        return _on_rows(self, rows, arguments, function, name)

    def on_samples(self, function: Callable[..., Any], x: Any, *arguments: Any) -> Any:
        """`on_rows` for the user's `x`. A memory-mapped array is read a window at a time."""
        schema = self.model.schema
        size = window_rows(schema)
        if not isinstance(x, np.memmap) or len(x) <= size:
            return self.on_rows(function, "x", schema.samples("x", x), *arguments)
        parts = [self.on_samples(function, x[first : first + size], *arguments) for first in range(0, len(x), size)]
        return jax.tree.map(lambda *leaves: jnp.concatenate(leaves), *parts)


@checked("function", "name", per_row=True)
def _on_rows(network: Network, rows: Array, arguments: Any, function: Any, name: str) -> tuple[Any, Faults]:
    outputs = network.in_blocks(lambda block: function(network, block, *arguments), rows)
    return outputs, [*non_finite(**{name: rows}), *inherited("fit", network)]
