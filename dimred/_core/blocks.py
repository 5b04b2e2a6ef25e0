"""The blocked loop: map and reduce over row blocks of a computation too large to store, forward or backward."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, PyTree

_LANES = 16


def block_size(row_length: int, entries: int = 2**19) -> int:
    """Rows a block, if each takes `row_length` numbers: `entries` fit a CPU's cache; an accelerator wants few trips."""
    return max(8, (entries if jax.default_backend() == "cpu" else 2**27) // row_length)


def scan_blocks(function: Callable[[Any, Array], tuple[Any, Any]], rows: PyTree, size: int) -> tuple[Any, Any]:
    """Apply `function(block, fresh) -> (per_row, summand)` to blocks of about `size` rows, then join and sum.

    The last block overlaps the one before it, because padding would copy the data. `fresh` is false for the rows that
    it repeats, which the summand must leave out. The backward pass computes each block again rather than storing it.
    """
    n = _length(rows)
    size = -(-n // -(-n // size))  # as many blocks, but of even size
    size += -size % _LANES if size > _LANES else 0
    n_blocks = -(-n // size)
    if n_blocks == 1:
        return function(rows, jnp.ones(n, bool))

    @jax.checkpoint
    def visit(first: Array) -> tuple[Any, Any]:
        start = jnp.minimum(first, n - size)
        block = jax.tree.map(lambda leaf: lax.dynamic_slice_in_dim(leaf, start, size), rows)
        return function(block, start + jnp.arange(size, dtype=jnp.int32) >= first)

    def step(carry: tuple[Any, Any], first: Array) -> tuple[tuple[Any, Any], None]:
        per_row, summand = visit(first)
        start = jnp.minimum(first, n - size)
        joined = jax.tree.map(lambda old, new: lax.dynamic_update_slice_in_dim(old, new, start, 0), carry[0], per_row)
        return (joined, jax.tree.map(jnp.add, carry[1], summand)), None

    per_row, summand = jax.eval_shape(visit, jnp.int32(0))
    joined = jax.tree.map(lambda leaf: jnp.zeros((n, *leaf.shape[1:]), leaf.dtype), per_row)
    firsts = size * jnp.arange(n_blocks, dtype=jnp.int32)
    return lax.scan(step, (joined, jax.tree.map(jnp.zeros_like, summand)), firsts)[0]


def map_blocks(function: Callable[[Any], Any], rows: PyTree, size: int) -> Any:
    """`function(rows)` for a function that treats each row on its own, a block at a time."""
    return scan_blocks(lambda block, _: (function(block), None), rows, size)[0]


def map_loops(function: Callable[[Any], Any], items: PyTree, cost: int) -> Any:
    """One item at a time on a CPU, where a batch of loops runs as long as its longest; many on an accelerator."""
    if jax.default_backend() == "cpu":
        return lax.map(function, items)
    return map_blocks(jax.vmap(function), items, block_size(cost))


def sum_blocks(function: Callable[[Any, Array], Any], rows: PyTree, size: int) -> Any:
    """The sum of `function(block, fresh)` over the blocks; see `scan_blocks`."""
    return scan_blocks(lambda block, fresh: (None, function(block, fresh)), rows, size)[1]


def redo_rows(function: Callable[[Any], Any], rows: PyTree, size: int, where: Bool[Array, " n"], outputs: Any) -> Any:
    """Replace `outputs` by `function(rows)` in the rows `where`, at a cost in proportion to their number.

    This is how a quick formula hands its doubtful rows to a careful one. It has no reverse-mode derivative.
    """
    n = len(where)
    size = min(size, n)

    def redo(carry: tuple[Array, Any]) -> tuple[Array, Any]:
        left, outputs = carry
        chosen = lax.top_k(left.astype(jnp.float32), size)[1]
        redone = function(jax.tree.map(lambda leaf: leaf[chosen], rows))
        chosen = jnp.where(left[chosen], chosen, n)
        outputs = jax.tree.map(lambda old, new: old.at[chosen].set(new, mode="drop"), outputs, redone)
        return left.at[chosen].set(False, mode="drop"), outputs

    return lax.while_loop(lambda carry: carry[0].any(), redo, (where, outputs))[1]


def _length(rows: PyTree) -> int:
    return len(jax.tree.leaves(rows)[0])
