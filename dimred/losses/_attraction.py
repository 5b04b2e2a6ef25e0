"""The side of an SNE cost that depends on the data: the probabilities P, and the pull along their edges."""

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from dimred._core import Record, safe_divide, take
from dimred.graph import Graph
from dimred.graph._graph import opposite_weights
from dimred.losses._costs import Cost
from dimred.stats._divergences import p_log_q

_CPU_COLUMNS = 4


class Affinities(Record):
    """P, as the cost needs it.

    Attributes:
        edges: The probability on each listed edge, both directions together; they sum to 1.
        rows: The probability of each row, for a cost that is normalised by row.
        neg_entropy: ∑ p log p.
    """

    edges: Graph
    rows: Array
    neg_entropy: Array


def affinities(graph: Graph, cost: Cost, weights: Array | None = None) -> Affinities:
    """The P that `graph` stands for, in which a node of weight w counts as w copies of itself.

    A directed graph holds conditionals, whose joint form is (p(j|i) + p(i|j)) / 2n. A symmetric one holds joint
    probabilities up to a factor, whose conditional form is its rows, normalised.
    """
    nodes = jnp.ones(graph.n_nodes, graph.weights.dtype) if weights is None else weights
    at_source = graph.at_sources(nodes)[:, None]
    at_target = jnp.ones_like(nodes[:1, None]) if weights is None else take(nodes, graph.indices)
    pairs = at_source * at_target
    degrees = graph.sum_by_source((graph.weights * at_target).sum(1))
    if graph.symmetric:
        degrees += graph.sum_by_target(graph.weights * at_source)
    counted = jnp.where(degrees > 0, nodes, 0)
    shares = safe_divide(1, degrees)
    out = graph.at_sources(shares)[:, None]

    if cost.by_row:
        sides = [out, take(shares, graph.indices)] if graph.symmetric else [out]
        both = graph.weights + opposite_weights(graph) if graph.symmetric else graph.weights
        masses = [pairs * graph.weights * side / counted.sum() for side in sides]
        mass = sum(masses[1:], masses[0])
        terms = sum(p_log_q(part, both * side) for part, side in zip(masses, sides, strict=True))
    else:
        listed = graph.weights if graph.symmetric else graph.weights * out
        total = (pairs * listed).sum(1).sum()
        mass = pairs * listed / total
        both = listed + opposite_weights(graph.replace(weights=listed))
        terms = p_log_q(mass, jnp.maximum(both / (2 * total), jnp.finfo(mass.dtype).tiny))
    return Affinities(graph.replace(weights=mass, symmetric=True), counted / counted.sum(), jnp.sum(terms, 1).sum())


def attraction(z: Float[Array, "n d"], edges: Graph, cost: Cost) -> Float[Array, ""]:
    """−∑ p_ij log k(‖z_i − z_j‖²)."""
    squares = sum((edges.at_sources(column)[:, None] - take(column, edges.indices)) ** 2 for column in z.T)
    return -(edges.weights * cost.log_kernel(squares)).sum(1).sum()


class Springs(Record):
    """The edges of P laid out for `pull`: passes × columns × lists."""

    indices: Array
    weights: Array
    graph: Graph


def springs(edges: Graph) -> Springs:
    """Lay out the edges once, for many calls of `pull`."""
    k = edges.indices.shape[1]
    columns = _CPU_COLUMNS if jax.default_backend() == "cpu" else k
    indices = jnp.pad(edges.indices.T, ((0, -k % columns), (0, 0)), mode="edge")
    weights = jnp.pad(edges.weights.T, ((0, -k % columns), (0, 0)))
    shape = (-1, columns, len(edges.indices))
    return Springs(indices.reshape(shape), weights.reshape(shape), edges)


def pull(z: Float[Array, "n d"], layout: Springs, cost: Cost) -> Float[Array, "n d"]:
    """The gradient of `attraction`.

    Autodiff writes every edge's terms to memory before it sums them, which on a CPU takes ten times as long as these
    passes over a few columns. Each edge pulls both its ends, so the graph is never symmetrised.
    """
    sources = layout.graph.at_sources(z)

    def one_pass(totals: tuple[Array, Array], edges: tuple[Array, Array]) -> tuple[tuple[Array, Array], None]:
        indices, weights = edges
        offsets = sources[None] - take(z, indices)
        squares = sum(offsets[..., axis] ** 2 for axis in range(z.shape[1]))
        forces = offsets * (weights * cost.stiffness(squares))[..., None]
        own = sum(forces, totals[0]) if len(forces) <= _CPU_COLUMNS else totals[0] + forces.sum(0)
        others = totals[1].at[indices.ravel()]
        return (
            own,
            others.add(forces.reshape(-1, z.shape[1]), mode="promise_in_bounds", wrap_negative_indices=False),
        ), None

    start = jnp.zeros_like(sources), jnp.zeros_like(z)
    (own, others), _ = lax.scan(one_pass, start, (layout.indices, layout.weights))
    return 2 * (layout.graph.sum_by_source(own) - others)
