"""Rows that are sharded over a mesh of devices. Without a mesh, each function here is a plain call.

`partitioned` lets ordinary code run on a mesh, and the compiler divides its whole-array operations. It cannot divide a
loop over blocks of rows, a row picked by number or a comparison of all pairs without gathering the rows on every
device, so those go through the other functions. What their `function` needs must come as arguments, not in a closure.
"""

import functools
import itertools
import math
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import AxisType, PartitionSpec
from jaxtyping import Array, PyTree

T = TypeVar("T")
PerRow = bool | tuple[str, ...]


def mesh_of(tree: PyTree) -> Any:
    """The abstract mesh that some array in `tree` lies on, or `None`."""
    meshes = (jax.typeof(leaf).sharding.mesh for leaf in jax.tree.leaves(tree) if isinstance(leaf, jax.Array))
    return next((mesh for mesh in meshes if not mesh.empty), None)


def partitioned(function: Callable[..., T], per_row: PerRow = False) -> Callable[..., T]:
    """Let the compiler partition a function of arrays, even if the mesh's axes are explicit. Call it under `jit`.

    Under explicit axes every gather and every product over the rows would have to name its output's sharding. There
    the outputs are replicated, except that the fields named in `per_row`, or all if it is true, are sharded as the
    argument of their length is.
    """

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> T:
        mesh = mesh_of((args, kwargs))
        if mesh is None or not mesh.explicit_axes:
            return function(*args, **kwargs)
        types = [jax.typeof(leaf) for leaf in jax.tree.leaves((args, kwargs)) if isinstance(leaf, jax.Array)]
        axes = {each.shape[0]: each.sharding.spec[0] for each in types[::-1] if each.ndim and each.sharding.spec[0]}

        def placed(path: Any, leaf: Any) -> Array:
            named = per_row is True or any(getattr(key, "name", None) in (per_row or ()) for key in path)
            spec = [axes.get(len(leaf))] if named and jnp.ndim(leaf) else []
            return jax.sharding.reshard(leaf, PartitionSpec(*spec))

        with jax.sharding.use_abstract_mesh(mesh.update_axis_types(dict.fromkeys(mesh.explicit_axes, AxisType.Auto))):
            args, kwargs = jax.tree.map(_released, (args, kwargs))
            value = function(*args, **kwargs)
        with jax.sharding.use_abstract_mesh(mesh):
            return jax.tree.map_with_path(placed, value)

    return call


def scan_shards(function: Callable[..., tuple[Any, Any]], rows: PyTree, *shared: Any) -> tuple[Any, Any]:
    """Apply `function(rows, *shared) -> (per_row, summand)` to each device's rows, and add up the summands."""
    axes = _axes(rows)
    if not axes:
        return function(rows, *shared)

    def local(rows: PyTree, shared: Any) -> tuple[Any, Any]:
        per_row, summand = function(rows, *shared)
        return per_row, lax.psum(summand, axes)

    split, whole = PartitionSpec(axes), PartitionSpec()
    return _on_devices(local, (split, whole), (split, whole), rows, shared)


def map_shards(function: Callable[..., Any], rows: PyTree, *shared: Any) -> Any:
    """`function(rows, *shared)` for a function that treats each row on its own."""
    return scan_shards(lambda *arguments: (function(*arguments), None), rows, *shared)[0]


def sum_shards(function: Callable[..., Any], rows: PyTree, *shared: Any) -> Any:
    """`function(rows, *shared)` for a function that sums over the rows."""
    return scan_shards(lambda *arguments: (None, function(*arguments)), rows, *shared)[1]


def pair_shards(
    function: Callable[..., Any], rows: PyTree, others: PyTree, *shared: Any, merge: Callable[..., Any] | None = None
) -> Any:
    """`function(rows, others, *shared)` for a function that compares each of `rows` with all `others`.

    Each device keeps its own `rows`, and is visited by one shard of `others` at a time, in order. The results of the
    visits are added, or joined by `merge(so_far, new)`. The backward pass fetches each shard again.
    """
    n, m = _length(rows), _length(others)
    axes = _axes((rows, others), max(n, m))
    if not axes:
        return function(rows, others, *shared)
    count = n_shards((rows, others), max(n, m))
    merge = merge or functools.partial(jax.tree.map, jnp.add)

    def local(rows: PyTree, others: PyTree, shared: Any) -> Any:
        if m % count:
            return function(rows, others, *shared)

        @jax.checkpoint
        def visit(turn: Array) -> Any:
            ours = lax.axis_index(axes) == turn
            visitors = jax.tree.map(lambda leaf: lax.psum(jnp.where(ours, leaf, 0), axes), others)
            return function(rows, visitors, *shared)

        def step(so_far: Any, turn: Array) -> tuple[Any, None]:
            new = visit(turn)
            return jax.tree.map(functools.partial(jnp.where, turn == 0), new, merge(so_far, new)), None

        turns = jnp.arange(count, dtype=jnp.int32)
        return lax.scan(step, jax.tree.map(jnp.zeros_like, jax.eval_shape(visit, turns[0])), turns)[0]

    if n % count:
        rows = jax.tree.map(lambda leaf: leaf[np.minimum(np.arange(n + -n % count), n - 1)], rows)
    split, whole = PartitionSpec(axes), PartitionSpec()
    found = _on_devices(local, (split, whole if m % count else split, whole), split, rows, others, shared)
    return jax.tree.map(lambda leaf: leaf[:n], found)


def take_rows(x: Array, indices: Array) -> Array:
    """`x[indices]` for a few row numbers, on every device."""
    return sum_shards(_held, (x, row_numbers(x)), indices) if _axes(x) else x[indices]


def join_rows(first: PyTree, second: PyTree) -> PyTree:
    """The rows of `first`, then those of `second`, then as many rows of zeros as make the shards equal."""
    n, m = _length(first), _length(second)
    count = n_shards((first, second), max(n, m))
    if count == 1:
        return jax.tree.map(lambda *parts: jnp.concatenate(parts), first, second)

    def held(places: Array, others: tuple[PyTree, Array]) -> PyTree:
        return jax.tree.map(lambda leaf: _held((leaf, others[1]), places), others[0])

    places = jnp.arange(n + m + -(n + m) % count, dtype=jnp.int32)
    parts = pair_shards(held, places, (first, places[:n])), pair_shards(held, places, (second, places[n : n + m]))
    return jax.tree.map(jnp.add, *parts)


def replicated(x: Array) -> Array:
    """`x` whole on every device, for a step that has nothing to gain from sharding."""
    mesh = mesh_of(x)
    return (
        x
        if mesh is None or not mesh.auto_axes
        else lax.with_sharding_constraint(x, jax.NamedSharding(mesh, PartitionSpec()))
    )


def row_numbers(x: Array) -> Array:
    """0 to n − 1. Passed beside `x`, they tell a function which rows its shard holds."""
    return jnp.arange(len(x), dtype=jnp.int32)


def n_shards(rows: PyTree, length: int | None = None) -> int:
    """Into how many parts the functions here divide these rows."""
    return math.prod(mesh_of(rows).shape[axis] for axis in _axes(rows, length))


def on_host(value: Any) -> np.ndarray:
    """`np.asarray`, for an array that other processes hold parts of too. They must all call this."""
    if isinstance(value, jax.Array) and not value.is_fully_addressable:
        value = jax.jit(partitioned(replicated))(value)
    return np.asarray(value)


def _held(rows: tuple[Array, Array], indices: Array) -> Array:
    """Those of the rows `indices` that are among these consecutively numbered ones, and zeros for the others."""
    x, numbers = rows
    ours = (indices >= numbers[0]) & (indices <= numbers[-1])
    return jnp.where(ours.reshape(ours.shape + (1,) * (x.ndim - 1)), x[jnp.where(ours, indices - numbers[0], 0)], 0)


def _released(leaf: Any) -> Any:
    """On automatic axes this changes only the type, and moves no data."""
    return jax.sharding.reshard(leaf, PartitionSpec()) if isinstance(leaf, jax.Array) else leaf


def _axes(rows: PyTree, length: int | None = None) -> tuple[str, ...]:
    """The automatic axes that divide the rows into the most equal parts. Their type does not say how they lie now."""
    mesh, context = mesh_of(rows), jax.sharding.get_abstract_mesh()
    if mesh is None:
        return ()
    free = [axis for axis in mesh.auto_axes if mesh.shape[axis] > 1 and axis not in context.manual_axes]
    choices = (axes for size in range(len(free) + 1) for axes in itertools.combinations(free, size))
    parts = {axes: math.prod(mesh.shape[axis] for axis in axes) for axes in choices}
    return max((axes for axes in parts if (length or _length(rows)) % parts[axes] == 0), key=parts.__getitem__)


def _on_devices(function: Callable[..., T], in_specs: Any, out_specs: Any, *arguments: Any) -> T:
    mesh = mesh_of(arguments)
    # Unchecked, because the loops inside start from constants, which would all have to be marked as varying.
    options = {"in_specs": in_specs, "out_specs": out_specs, "axis_names": set(mesh.auto_axes), "check_vma": False}
    return jax.shard_map(function, mesh=mesh, **options)(*arguments)


def _length(rows: PyTree) -> int:
    return len(jax.tree.leaves(rows)[0])
