"""Training on rows that are sharded over a mesh, with automatic or explicit axes."""

from collections.abc import Callable
from typing import TypeVar

import jax
from jax.sharding import NamedSharding, PartitionSpec

from dimred._core import mesh_of, partitioned

T = TypeVar("T")


def jit_on_mesh(function: Callable[..., T]) -> Callable[..., T]:
    """Jit a function whose outputs are small, on whatever mesh its arguments lie."""
    return jax.jit(partitioned(function))


def spread(batch: T) -> T:
    """Divide a batch among the devices of its mesh, if it has one, so that each does a share of the arithmetic."""
    mesh = mesh_of(batch)
    if mesh is None or not mesh.auto_axes:
        return batch
    return jax.lax.with_sharding_constraint(batch, NamedSharding(mesh, PartitionSpec(mesh.auto_axes)))
