"""A sparse graph of a fixed capacity."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from dimred._core import (
    UNCHECKED,
    Faults,
    Result,
    Status,
    add_up,
    as_array,
    block_size,
    checked,
    fault,
    inherited,
    map_blocks,
    non_finite,
    require_memory,
    static,
    take,
)

_SHORT_LISTS = 256
_COLUMNS = 8  # of the lists, in one pass of a product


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
        array = as_vectors(vectors, self)
        return multiply(self, array.reshape(self.n_nodes, -1)).reshape(array.shape)

    def to_dense(self) -> Float[Array, "n n"]:
        """W as a matrix."""
        self._require_single("to_dense")
        require_memory(self.n_nodes, self.n_nodes, self.weights, "`graph @ v` multiplies without storing it.", copies=2)
        return _to_dense(self)

    def to_scipy(self) -> Any:
        """W as a `scipy.sparse.csr_array`. The graph must be concrete."""
        from scipy.sparse import csr_array

        self._require_single("to_scipy")
        sources = np.repeat(self.at_sources(jnp.arange(self.n_nodes, dtype=jnp.int32)), self.indices.shape[1])
        listed = csr_array((np.ravel(self.weights).copy(), (sources, np.ravel(self.indices))), (self.n_nodes,) * 2)
        listed.eliminate_zeros()
        return listed + listed.T if self.symmetric else listed

    def subgraph(self, indices: Any) -> "Graph":
        """The graph among the distinct nodes `indices`, in their order. They may be traced, or a concrete mask."""
        self._require_single("subgraph")
        nodes = indices if isinstance(indices, jax.Array) else np.asarray(indices)
        if nodes.dtype == bool and nodes.shape == (self.n_nodes,):
            nodes = np.flatnonzero(nodes)
        if nodes.ndim != 1 or nodes.dtype.kind not in "iu" or not len(nodes):
            raise ValueError(
                f"`indices` must be a vector of node numbers, but is {nodes.dtype} of shape {nodes.shape}."
            )
        return _subgraph(self, jnp.asarray(nodes.astype(np.int32)))

    def row_sums(self) -> Array:
        """W1, the degrees."""
        listed = self.sum_by_source(self.weights.sum(1))
        return listed + self.sum_by_target(self.weights) if self.symmetric else listed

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


def as_graph(name: str, graph: Any, z: Array | None = None) -> Graph:
    """Check that `graph` is one, and if there are codes `z`, give it their type and check it has a node for each."""
    if not isinstance(graph, Graph):
        raise ValueError(f"`{name}` must be a `Graph`. Build one with `graph.knn_graph` or `graph.from_matrix`.")
    graph._require_single("fit")
    if z is not None and graph.n_nodes != len(z):
        raise ValueError(f"`{name}` has {graph.n_nodes} nodes, but the map has {len(z)} rows.")
    return graph if z is None else graph.replace(weights=graph.weights.astype(z.dtype))


def as_vectors(vectors: Any, graph: Graph) -> Array:
    """Convert what a graph or its Laplacian is to multiply."""
    array = as_array("vectors", vectors, graph.weights.dtype)
    if array.ndim not in (1, 2) or len(array) != graph.n_nodes:
        raise ValueError(f"A graph of {graph.n_nodes} nodes cannot multiply `vectors` of shape {array.shape}.")
    return array


def graph_faults(name: str, graph: Graph) -> Faults:
    """Check a graph, which its user may have built or changed by hand."""
    return [
        *inherited(name, graph),
        *non_finite(**{name: graph.weights}),
        fault(
            Status.INVALID_GRAPH,
            (graph.indices < 0) | (graph.indices >= graph.n_nodes),
            f"`{name}` has an edge to no node.",
        ),
        fault(Status.INVALID_GRAPH, graph.weights < 0, f"`{name}` has negative weights."),
    ]


def undirected(graph: Graph) -> Graph:
    """(W + Wᵀ)/2."""
    return graph if graph.symmetric else graph.replace(weights=graph.weights / 2, symmetric=True)


def opposite_places(graph: Graph) -> Array:
    """For each listed edge, the place of the opposite edge in the flattened lists, or −1 if it is not listed."""
    short = graph.owners is None and graph.indices.shape[1] <= _SHORT_LISTS
    return _opposites_by_scanning(graph) if short else _opposites_by_sorting(graph)


def opposite_weights(graph: Graph) -> Float[Array, "m k"]:
    """A_ji for each listed edge A_ij, or 0 where the opposite edge is not listed."""
    places = opposite_places(graph)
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
def multiply(graph: Graph, vectors: Array) -> Array:
    """W times n×d vectors, a few columns of the lists at a time, so that no array holds a row for every edge."""
    m, k = graph.indices.shape
    width = min(k, _COLUMNS if jax.default_backend() == "cpu" else max(1, 2**27 // (m * vectors.shape[1])))

    def gather(indices: Array, weights: Array) -> Array:
        if len(indices) > 2 * _COLUMNS:
            return (take(vectors, indices) * weights[:, :, None]).sum(0)
        return add_up(take(vectors, j) * w[:, None] for j, w in zip(indices, weights, strict=True))

    if k <= 2 * _COLUMNS and not graph.symmetric:
        return graph.sum_by_source(gather(graph.indices.T, graph.weights.T))
    sources = graph.at_sources(vectors)

    def one_pass(totals: tuple[Array, Array], edges: tuple[Array, Array]) -> tuple[tuple[Array, Array], None]:
        gathered, scattered = totals
        indices, weights = edges
        if graph.symmetric:
            scattered = scattered.at[indices].add(sources[None] * weights[:, :, None], **UNCHECKED)
        return (gathered + gather(indices, weights), scattered), None

    start = jnp.zeros_like(sources), jnp.zeros_like(vectors)
    (gathered, scattered), _ = lax.scan(one_pass, start, in_passes(graph, width))
    return graph.sum_by_source(gathered) + scattered


def in_passes(graph: Graph, width: int) -> tuple[Array, Array]:
    """The indices and the weights as passes × `width` columns × lists, padded with weight 0."""
    m, k = graph.indices.shape
    padding = (0, -k % width), (0, 0)
    indices, weights = jnp.pad(graph.indices.T, padding, mode="edge"), jnp.pad(graph.weights.T, padding)
    return indices.reshape(-1, width, m), weights.reshape(-1, width, m)


@checked()
def _subgraph(graph: Graph, nodes: Array) -> tuple[Graph, Faults]:
    size = len(nodes)
    order = jnp.arange(size, dtype=jnp.int32)
    numbers = jnp.full(graph.n_nodes, -1, jnp.int32).at[nodes].set(order)
    wrong = (nodes < 0) | (nodes >= graph.n_nodes) | (numbers[nodes] != order)
    message = f"`indices` must be distinct nodes from 0 to {graph.n_nodes - 1}."
    lists = nodes if graph.owners is None else jnp.argsort(numbers[graph.owners])
    sources, targets = graph.at_sources(numbers)[lists][:, None], numbers[graph.indices[lists]]
    kept, owners = (sources >= 0) & (targets >= 0), jnp.maximum(sources, 0)
    indices, weights = jnp.where(kept, targets, owners), jnp.where(kept, graph.weights[lists], 0)
    part = Graph(indices, weights, None if graph.owners is None else owners[:, 0], size, graph.symmetric)
    return part, [*inherited("graph", graph), fault(Status.INVALID_GRAPH, wrong, message)]


@checked()
def _to_dense(graph: Graph) -> tuple[Array, Faults]:
    sources = graph.at_sources(jnp.arange(graph.n_nodes))[:, None]
    listed = jnp.zeros((graph.n_nodes,) * 2, graph.weights.dtype).at[sources, graph.indices].add(graph.weights)
    return listed + listed.T if graph.symmetric else listed, inherited("graph", graph)
