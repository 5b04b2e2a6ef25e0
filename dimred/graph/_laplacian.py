"""Degrees and Laplacians."""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Float

from dimred._core import Faults, Result, checked, one_of, safe_divide, safe_sqrt, static, take
from dimred.graph._graph import Graph, as_graph, as_vectors, graph_faults, multiply, undirected


class Laplacian(Result):
    """The operator diag(`diagonal`) − diag(`left`) W diag(`right`). `laplacian @ v` applies it.

    Attributes:
        graph: W.
        kind: `"plain"`, `"symmetric"` or `"random_walk"`.
    """

    graph: Graph
    diagonal: Array
    left: Array
    right: Array
    kind: str = static()

    def __matmul__(self, vectors: Any) -> Array:
        self._require_single("__matmul__")
        array = as_vectors(vectors, self.graph)
        columns = array.reshape(len(array), -1)
        image = self.diagonal[:, None] * columns - self.left[:, None] * multiply(
            self.graph, self.right[:, None] * columns
        )
        return image.reshape(array.shape)

    def to_dense(self) -> Float[Array, "n n"]:
        """The operator as a matrix."""
        self._require_single("to_dense")
        return jnp.diag(self.diagonal) - self.left[:, None] * self.graph.to_dense() * self.right[None]


def degrees(graph: Graph) -> Array:
    """The row sums of W.

    >>> import dimred
    >>> degrees(dimred.graph.from_edges([0, 1], [1, 2], [2.0, 3.0])).tolist()
    [2.0, 5.0, 3.0]
    """
    return _degrees(as_graph("graph", graph))


def laplacian(graph: Graph, kind: str = "plain") -> Laplacian:
    """The Laplacian of a graph, as an operator. A directed graph is first made (W + Wᵀ)/2.

    Args:
        graph: W, with the degrees D.
        kind: `"plain"` is L = D − W, `"symmetric"` is D^(−1/2) L D^(−1/2), and `"random_walk"` is D⁻¹L. An isolated
            node has a row of zeros in each.

    >>> import dimred
    >>> laplacian(dimred.graph.from_edges([0], [1], [2.0])).to_dense().tolist()
    [[2.0, -2.0], [-2.0, 2.0]]
    """
    return _laplacian(as_graph("graph", graph), one_of("kind", kind, "plain", "symmetric", "random_walk"))


def roughness(graph: Graph, z: Float[Array, "n d"]) -> Float[Array, " d"]:
    """zᵀLz of each column, as a sum over the edges of a symmetric graph: D − W would cancel a small one."""
    sums = [
        (graph.weights * (graph.at_sources(column)[:, None] - take(column, graph.indices)) ** 2).sum() for column in z.T
    ]
    return jnp.stack(sums)


@checked()
def _degrees(graph: Graph) -> tuple[Array, Faults]:
    return graph.row_sums(), graph_faults("graph", graph)


@checked("kind")
def _laplacian(graph: Graph, kind: str) -> tuple[Laplacian, Faults]:
    faults, graph = graph_faults("graph", graph), undirected(graph)
    d = graph.row_sums()
    ones, attached, roots = jnp.ones_like(d), (d > 0).astype(d.dtype), safe_divide(1, safe_sqrt(d))
    parts = {"plain": (d, ones, ones), "symmetric": (attached, roots, roots), "random_walk": (attached, roots**2, ones)}
    return Laplacian(graph, *parts[kind], kind), faults
