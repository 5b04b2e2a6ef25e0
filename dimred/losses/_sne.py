"""The costs of SNE, symmetric SNE and t-SNE."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array

from dimred._core import (
    Faults,
    Status,
    as_rows,
    as_weights,
    checked,
    fault,
    fixed_at_zero,
    non_finite,
    require_memory,
    weight_faults,
)
from dimred.graph import Graph
from dimred.graph._graph import as_graph, graph_faults
from dimred.losses._attraction import Affinities, affinities, attraction
from dimred.losses._costs import Cost, as_cost
from dimred.losses._repulsion import log_normalizer, uses_grid
from dimred.pairwise._distances import careful_sq_distances, row_faults


def sne(z: Any, graph: Graph, *, weights: Any = None, method: str = "auto") -> Array:
    """The mean over rows of KL(P_i‖Q_i), with q(j|i) ∝ exp(−‖z_i − z_j‖²). The arguments are those of `tsne`.

    >>> import dimred
    >>> graph = dimred.graph.from_matrix([[0, 1, 1], [1, 0, 1], [1, 1, 0]])
    >>> round(float(sne([[0.0], [1.0], [2.0]], graph)), 3)
    0.57
    """
    return _loss(*_arguments("sne", z, graph, 1, weights, method))


def symmetric_sne(z: Any, graph: Graph, *, weights: Any = None, method: str = "auto") -> Array:
    """KL(P‖Q), with q_ij ∝ exp(−‖z_i − z_j‖²) over all pairs. The arguments are those of `tsne`."""
    return _loss(*_arguments("symmetric_sne", z, graph, 1, weights, method))


def tsne(z: Any, graph: Graph, *, dof: Any = 1.0, weights: Any = None, method: str = "auto") -> Array:
    """KL(P‖Q), with q_ij ∝ (1 + ‖z_i − z_j‖²/ν)^(−(ν+1)/2) over all pairs.

    Differentiable in `z`, the graph's weights, `dof` and `weights`, in memory linear in the number of edges.

    Args:
        z: n×d codes.
        graph: P. A directed graph holds the conditionals p(j|i), as from `graph.perplexity_graph`, and
            p_ij = (p(j|i) + p(i|j)) / 2n. A symmetric graph holds p_ij up to a factor.
        dof: ν. Below 1 the tails are heavier and the clusters finer.
        weights: A frequency for each row; 0 masks padding, and such a weight is held fixed.
        method: `"exact"` sums over all pairs. `"grid"`, in up to three dimensions, takes linear time and errs
            by about 1e-3. `"auto"` takes the grid above 4,000 rows, or 40,000 in three dimensions.

    >>> import dimred
    >>> graph = dimred.graph.from_matrix([[0, 1, 1], [1, 0, 1], [1, 1, 0]])
    >>> round(float(tsne([[0.0], [1.0], [2.0]], graph)), 3)
    0.082
    """
    return _loss(*_arguments("tsne", z, graph, dof, weights, method))


def map_probabilities(z: Any, *, cost: str = "tsne", dof: Any = 1.0) -> Array:
    """The n×n matrix Q of a map: q(j|i) for `cost="sne"`, q_ij for `"symmetric_sne"` and `"tsne"`.

    >>> map_probabilities([[0.0], [1.0]]).tolist()
    [[0.0, 0.5], [0.5, 0.0]]
    """
    z = as_rows("z", z)
    if len(z) < 2:
        raise ValueError("`z` must have at least two rows.")
    require_memory(len(z), len(z), z, "The functions in `losses` sum over Q without storing it.", copies=3)
    return _probabilities(z, as_cost(cost, dof, z.dtype))


def divergence(z: Array, p: Affinities, cost: Cost, weights: Array | None, grid: bool) -> Array:
    """KL(P‖Q) = ∑ p log p − ∑ p log k + log Z."""
    return p.neg_entropy + attraction(z, p.edges, cost) + log_normalizer(z, cost, p.rows, weights, grid)


def affinity_faults(name: str, graph: Graph, p: Affinities) -> Faults:
    """Check that a graph defines probabilities."""
    empty = fault(Status.INVALID_GRAPH, ~(p.rows > 0).any(), f"`{name}` has no edge between rows that count.")
    return [*graph_faults(name, graph), empty]


def _arguments(name: str, z: Any, graph: Graph, dof: Any, weights: Any, method: str) -> tuple[Any, ...]:
    z = as_rows("z", z)
    graph = as_graph("graph", graph, z)
    return z, graph, as_cost(name, dof, z.dtype), as_weights(weights, z), uses_grid(method, z)


@checked("grid")
def _loss(z: Array, graph: Graph, cost: Cost, weights: Array | None, grid: bool) -> tuple[Array, Faults]:
    weights = None if weights is None else fixed_at_zero(weights)
    p = affinities(graph, cost, weights)
    faults = [*non_finite(z=z), *weight_faults(weights), *cost.faults(), *affinity_faults("graph", graph, p)]
    if grid and weights is not None:  # padding may lie anywhere, and must not stretch the grid
        z = jnp.where(weights[:, None] > 0, z, z[jnp.argmax(weights)][None])
    return divergence(z, p, cost, weights, grid), faults


@checked()
def _probabilities(z: Array, cost: Cost) -> tuple[Array, Faults]:
    logs = cost.log_kernel(careful_sq_distances(z, z, jnp.arange(len(z))))
    q = jax.nn.softmax(logs, axis=1 if cost.by_row else None, where=~jnp.eye(len(z), dtype=bool))
    return q, [*row_faults(z=z), *cost.faults()]
