"""A sparse graph of a fixed capacity."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from dimred._core import (
    Faults,
    Result,
    as_array,
    block_size,
    checked,
    inherited,
    map_blocks,
    require_memory,
    static,
    take,
)

_SHORT_LISTS = 256


class Graph(Result):
    """Non-negative weights W between n nodes, with a zero diagonal. `graph @ v` is Wv.

    The edges are m lists of k entries, padded with weight 0, which make a matrix A. No edge is listed twice.
    A directed graph is W = A. A symmetric one is W = A + Aᵀ, so it need list each edge only once.

    Attributes:
        indices: m×k, the node that each edge goes to.
        weights: m×k.
        owners: The node that each list belongs to, in order, so that a hub can have many. `None` means one each.
        n_nodes: n.
        symmetric: Whether W is A + Aᵀ.
    """

    indices: Array
    weights: Array
    owners: Array | None
    n_nodes: int = static()
    symmetric: bool = static()

    def __matmul__(self, vectors: Any) -> Array:
        self._require_single("__matmul__")
        array = as_array("vectors", vectors, self.weights.dtype)
        if array.ndim not in (1, 2) or len(array) != self.n_nodes:
            raise ValueError(f"A graph of {self.n_nodes} nodes cannot multiply `vectors` of shape {array.shape}.")
        return _product(self, array.reshape(self.n_nodes, -1)).reshape(array.shape)

    def to_dense(self) -> Float[Array, "n n"]:
        """W as a matrix."""
        self._require_single("to_dense")
        require_memory(self.n_nodes, self.n_nodes, self.weights, "`graph @ v` multiplies without storing it.", copies=2)
        return _to_dense(self)

    def at_sources(self, values: Array) -> Array:
        """The entry of `values`, one a node, that belongs to each list's owner."""
        return values if self.owners is None else take(values, self.owners)

    def sum_by_source(self, values: Array) -> Array:
        """The sum for each node of `values`, one a list."""
        if self.owners is None:
            return values
        return jax.ops.segment_sum(values, self.owners, self.n_nodes, indices_are_sorted=True)

    def sum_by_target(self, values: Array) -> Array:
        """The sum for each node of `values`, one an edge, over the edges that go to it."""
        return jax.ops.segment_sum(values.reshape(-1, *values.shape[2:]), self.indices.ravel(), self.n_nodes)


def opposite_weights(graph: Graph) -> Float[Array, "m k"]:
    """A_ji for each listed edge A_ij, or 0 where the opposite edge is not listed."""
    short = graph.owners is None and graph.indices.shape[1] <= _SHORT_LISTS
    places = _opposites_by_scanning(graph) if short else _opposites_by_sorting(graph)
    return jnp.where(places >= 0, take(graph.weights.ravel(), jnp.maximum(places, 0)), 0)


def _opposites_by_scanning(graph: Graph) -> Array:
    """Look for i in the list of j. For 90 neighbours that is ten times as fast as sorting the edges."""
    n, k = graph.indices.shape
    ranks = jnp.arange(k, dtype=jnp.float32)[None, None]

    def block(rows: tuple[Array, Array]) -> Array:
        nodes, indices = rows
        rank = jnp.where(take(graph.indices, indices) == nodes[:, None, None], ranks, -1).max(2).astype(jnp.int32)
        return jnp.where(rank >= 0, indices * k + rank, -1)

    return map_blocks(block, (jnp.arange(n, dtype=jnp.int32), graph.indices), block_size(k * k))


def _opposites_by_sorting(graph: Graph) -> Array:
    """Sorted by their two ends, an edge and its opposite stand side by side."""
    sources = graph.at_sources(jnp.arange(graph.n_nodes, dtype=jnp.int32))[:, None]
    ends = jnp.minimum(sources, graph.indices).ravel(), jnp.maximum(sources, graph.indices).ravel()
    low, high, places = lax.sort((*ends, jnp.arange(graph.indices.size, dtype=jnp.int32)), num_keys=2)
    pairs = (low[1:] == low[:-1]) & (high[1:] == high[:-1]) & (low[1:] != high[1:])
    partners = jnp.maximum(
        jnp.pad(jnp.where(pairs, places[1:], -1), (0, 1), constant_values=-1),
        jnp.pad(jnp.where(pairs, places[:-1], -1), (1, 0), constant_values=-1),
    )
    return jnp.zeros_like(places).at[places].set(partners).reshape(graph.indices.shape)


@jax.jit
def _product(graph: Graph, vectors: Array) -> Array:
    def gathered(lists: tuple[Array, Array]) -> Array:
        return (take(vectors, lists[0]) * lists[1][:, :, None]).sum(1)

    size = block_size(graph.indices.shape[1] * vectors.shape[1])
    product = graph.sum_by_source(map_blocks(gathered, (graph.indices, graph.weights), size))
    if graph.symmetric:
        product += graph.sum_by_target(graph.at_sources(vectors)[:, None] * graph.weights[:, :, None])
    return product


@checked()
def _to_dense(graph: Graph) -> tuple[Array, Faults]:
    sources = graph.at_sources(jnp.arange(graph.n_nodes))[:, None]
    listed = jnp.zeros((graph.n_nodes,) * 2, graph.weights.dtype).at[sources, graph.indices].add(graph.weights)
    return listed + listed.T if graph.symmetric else listed, inherited("graph", graph)
