"""Training on rows that are sharded over a mesh, with automatic or explicit axes."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import jax
from jax.sharding import NamedSharding, PartitionSpec

T = TypeVar("T")


def mesh_of(tree: Any) -> Any:
    """The abstract mesh that some array in `tree` lies on, or `None`."""
    meshes = (jax.typeof(leaf).sharding.mesh for leaf in jax.tree.leaves(tree))
    return next((mesh for mesh in meshes if not mesh.empty), None)


def partitioned(function: Callable[..., T]) -> Callable[..., T]:
    """Jit a function whose outputs are small, and let the compiler partition it even if the mesh's axes are explicit.

    Under explicit axes every gather and every product over the rows would have to name its output's sharding, those
    in users' modules too.
    """

    @jax.jit
    @functools.wraps(function)
    def call(*args: Any) -> T:
        mesh = mesh_of(args)
        if mesh is None or not mesh.explicit_axes:
            return function(*args)
        with jax.sharding.use_abstract_mesh(mesh):
            return jax.sharding.auto_axes(function, out_sharding=PartitionSpec())(*args)

    return call


def spread(batch: T) -> T:
    """Divide a batch among the devices of its mesh, if it has one, so that each does a share of the arithmetic."""
    mesh = mesh_of(batch)
    if mesh is None or not mesh.auto_axes:
        return batch
    return jax.lax.with_sharding_constraint(batch, NamedSharding(mesh, PartitionSpec(mesh.auto_axes)))
