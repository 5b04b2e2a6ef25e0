"""The side of an SNE cost that depends on the data: the probabilities P, and the pull along their edges."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from dimred._core import UNCHECKED, Record, add_up, safe_divide, take
from dimred.graph import Graph
from dimred.graph._graph import in_passes, opposite_weights
from dimred.losses._costs import Cost
from dimred.stats._divergences import p_log_q

_CPU_COLUMNS = 4
_CACHED_LISTS = 150_000  # beyond which the terms of one pass outgrow a CPU's cache
_BLOCK_LISTS = 25_000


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
        mass = add_up(masses)
        terms = add_up(p_log_q(part, both * side) for part, side in zip(masses, sides, strict=True))
    else:
        listed, opposite = graph.weights, opposite_weights(graph)
        if not graph.symmetric:
            listed, opposite = listed * out, opposite * take(shares, graph.indices)
        total = (pairs * listed).sum(1).sum()
        mass = pairs * listed / total
        terms = p_log_q(mass, jnp.maximum((listed + opposite) / (2 * total), jnp.finfo(mass.dtype).tiny))
    return Affinities(graph.replace(weights=mass, symmetric=True), counted / counted.sum(), jnp.sum(terms, 1).sum())


def attraction(z: Float[Array, "n d"], edges: Graph, cost: Cost) -> Float[Array, ""]:
    """−∑ p_ij log k(‖z_i − z_j‖²)."""
    return -(edges.weights * cost.log_kernel(edge_squares(z, edges))).sum(1).sum()


def edge_squares(z: Float[Array, "n d"], edges: Graph) -> Array:
    """The squared length of each listed edge."""
    return add_up((edges.at_sources(column)[:, None] - take(column, edges.indices)) ** 2 for column in z.T)


class Springs(Record):
    """Edges laid out for `pull`, as passes × columns × blocks × lists, and their graph without its lists."""

    indices: Array
    weights: Array
    graph: Graph

    def joined(self, values: Array) -> Array:
        """`values` with blocks × lists as one last axis, without the padding."""
        return values.reshape(*values.shape[:-2], -1)[..., : len(self.graph.indices)]

    def attraction(self, z: Float[Array, "n d"], cost: Cost) -> Float[Array, ""]:
        """`attraction` of these edges, a pass at a time."""

        def one_pass(lists: tuple[Array, Array]) -> Array:
            indices, weights = (self.joined(part).T for part in lists)
            return attraction(z, self.graph.replace(indices=indices, weights=weights), cost)

        return lax.map(one_pass, (self.indices, self.weights)).sum()


def springs(edges: Graph) -> Springs:
    """Lay out the edges once, for many calls of `pull`."""
    n_lists, k = edges.indices.shape
    on_cpu = jax.default_backend() == "cpu"
    n_blocks = n_lists // _BLOCK_LISTS if on_cpu and n_lists > _CACHED_LISTS else 1
    indices, weights = (_in_blocks(part, n_blocks) for part in in_passes(edges, _CPU_COLUMNS if on_cpu else k))
    return Springs(indices, weights, edges.replace(indices=edges.indices[:, :0], weights=edges.weights[:, :0]))


def pull(z: Float[Array, "n d"], layout: Springs, cost: Cost, n_passes: Array | None = None) -> Float[Array, "n d"]:
    """The gradient of `attraction`, or its part from the first `n_passes`.

    Autodiff writes every edge's terms to memory before it sums them, which on a CPU takes ten times as long as these
    passes over a few columns. Two coordinates travel as one complex number, which halves the gathers and scatters.
    Each edge pulls both its ends, so the graph is never symmetrised.
    """
    n_axes = z.shape[1]
    columns = list(jnp.pad(z, ((0, 0), (0, n_axes % 2))).T)
    planes = list(map(lax.complex, columns[::2], columns[1::2]))
    last = len(layout.indices) if n_passes is None else n_passes
    n_blocks = layout.indices.shape[2]

    def one_block(reactions: list[Array], block: tuple[Array, list[Array]]) -> Any:
        place, sources = block

        def one_pass(number: Array, totals: Any) -> Any:
            indices, weights = layout.indices[number, :, place], layout.weights[number, :, place]
            offsets = [source[None] - take(plane, indices) for source, plane in zip(sources, planes, strict=True)]
            stiffness = weights * cost.stiffness(add_up(offset.real**2 + offset.imag**2 for offset in offsets))
            forces = [lax.complex(offset.real * stiffness, offset.imag * stiffness) for offset in offsets]

            def react(others: Array, force: Array) -> Array:
                return others.at[indices.ravel()].add(force.ravel(), **UNCHECKED)

            def act(own: Array, force: Array) -> Array:
                return own + (add_up(force) if len(force) <= _CPU_COLUMNS else force.sum(0))

            return list(map(react, totals[0], forces)), list(map(act, totals[1], forces))

        return lax.fori_loop(0, last, one_pass, (reactions, list(map(jnp.zeros_like, sources))))

    sources = [_in_blocks(layout.graph.at_sources(plane), n_blocks) for plane in planes]
    reactions, actions = lax.scan(one_block, list(map(jnp.zeros_like, planes)), (jnp.arange(n_blocks), sources))
    net = [
        layout.graph.sum_by_source(layout.joined(own)) - others for own, others in zip(actions, reactions, strict=True)
    ]
    return 2 * jnp.stack([part for plane in net for part in (plane.real, plane.imag)][:n_axes], 1)


def _in_blocks(values: Array, n_blocks: int) -> Array:
    """The last axis as blocks × lists, padded with zeros."""
    padding = [(0, 0)] * (values.ndim - 1) + [(0, -values.shape[-1] % n_blocks)]
    return jnp.pad(values, padding).reshape(*values.shape[:-1], n_blocks, -1)
