"""Connected components."""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Int

from dimred._core import UNCHECKED, Faults, checked, take
from dimred.graph._graph import Graph, as_graph, graph_faults


def connected_components(graph: Graph) -> tuple[Array, Array]:
    """The number of connected components, and each node's, numbered in the order of their first nodes.

    Edges of weight 0 do not connect, and directions are ignored. Under a trace an invalid graph has the count −1.

    >>> import dimred
    >>> count, labels = connected_components(dimred.graph.from_edges([0], [2], n_nodes=3))
    >>> int(count), labels.tolist()
    (2, [0, 1, 0])
    """
    return _components(as_graph("graph", graph))


@checked()
def _components(graph: Graph) -> tuple[tuple[Array, Array], Faults]:
    count, labels = components(graph)
    return (jnp.where(jnp.isnan(graph.weights).any(), -1, count), labels), graph_faults("graph", graph)


def components(graph: Graph) -> tuple[Int[Array, ""], Int[Array, " n"]]:
    """Hang each tree under the lowest root that it touches, until no edge joins two. That takes O(log n) rounds."""
    nodes = jnp.arange(graph.n_nodes, dtype=jnp.int32)
    linked = lax.stop_gradient(graph.weights) > 0

    def flattened(parents: Array) -> Array:
        return lax.while_loop(lambda up: (take(up, up) != up).any(), lambda up: take(up, up), parents)

    def merge(state: tuple[Array, Array]) -> tuple[Array, Array]:
        roots = state[0]
        ours = graph.at_sources(roots)[:, None]
        theirs = jnp.where(linked, take(roots, graph.indices), ours)
        hung = roots.at[jnp.maximum(ours, theirs).ravel()].min(jnp.minimum(ours, theirs).ravel(), **UNCHECKED)
        return flattened(hung), (hung != roots).any()

    roots, _ = lax.while_loop(lambda state: state[1], merge, (nodes, jnp.bool_(True)))
    numbers = jnp.cumsum(roots == nodes, dtype=jnp.int32)
    return numbers[-1], take(numbers, roots) - 1
