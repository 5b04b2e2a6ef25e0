"""One step of the descent, for loops of the user's own."""

from typing import Any

import jax
from jaxtyping import Array

from dimred._core import Faults, as_option, checked, non_finite, positive, within
from dimred.graph import Graph
from dimred.graph._graph import as_graph
from dimred.losses._attraction import affinities, pull, springs
from dimred.losses._costs import Cost, as_cost
from dimred.losses._repulsion import log_normalizer, uses_grid
from dimred.losses._sne import affinity_faults
from dimred.neighbor_embedding._descent import State, stable_step, update


def step(
    state: State,
    graph: Graph,
    *,
    cost: str = "tsne",
    dof: Any = 1.0,
    exaggeration: Any = 1.0,
    momentum: Any = 0.8,
    learning_rate: Any = None,
    method: str = "auto",
) -> State:
    """One step of the update that the fits use, on the gradient of the public loss.

    The fits are several times faster a step: they lay out the graph once, and descend on a coarser grid.

    Args:
        state: From `start`, or from the step before.
        graph: The affinities, as for `losses.tsne`.
        cost: `"tsne"`, `"symmetric_sne"` or `"sne"`.
        dof: The degrees of freedom of t-SNE's kernel.
        exaggeration: A factor on the attraction.
        momentum: The share of the last move that is kept.
        learning_rate: The step on a quarter of the gradient; n / `exaggeration` by default.
        method: As for `losses.tsne`.

    >>> import dimred
    >>> x = jax.random.normal(jax.random.key(0), (50, 4))
    >>> state, graph = dimred.neighbor_embedding.start(x), dimred.graph.perplexity_graph(x, 10)
    >>> int(step(state, graph, exaggeration=12).n_steps)
    1
    """
    z = state.embedding
    if z.ndim != 2:
        raise ValueError(f"`state` is a batch of shape {z.shape[:-2]}, and `step` works on one. Use `jax.vmap`.")
    return _step(
        state,
        as_graph("graph", graph, z),
        as_cost(cost, dof, z.dtype),
        as_option("exaggeration", exaggeration, z.dtype),
        as_option("momentum", momentum, z.dtype),
        None if learning_rate is None else as_option("learning_rate", learning_rate, z.dtype),
        uses_grid(method, z),
    )


@checked("grid")
def _step(
    state: State, graph: Graph, cost: Cost, exaggeration: Array, momentum: Array, rate: Array | None, grid: bool
) -> tuple[State, Faults]:
    z, p = state.embedding, affinities(graph, cost)
    faults = [
        *non_finite(state=z),
        *affinity_faults("graph", graph, p),
        *cost.faults(),
        *positive(exaggeration=exaggeration, learning_rate=rate),
        *within(0, 1, momentum=momentum),
    ]
    together = pull(z, springs(p.edges), cost)
    away = jax.grad(log_normalizer)(z, cost, p.rows, None, grid)
    rate = len(z) / exaggeration if rate is None else rate
    return update(state, together, away, exaggeration, momentum, rate, stable_step(cost, p.edges)), faults
