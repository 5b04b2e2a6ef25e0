"""The run from a start to a map: the descent, the polish if it is wanted, and the derivative that each allows."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from dimred._core import Faults, Record, Result, Status, checked, eps, fault, inherited, iterate, static, take, within
from dimred._core.newton import Iterate
from dimred.graph import Graph
from dimred.losses._attraction import Affinities, affinities
from dimred.losses._costs import Cost
from dimred.losses._repulsion import uses_grid
from dimred.losses._sne import affinity_faults, divergence
from dimred.neighbor_embedding._descent import Descent, State, descent_on, nearby_order
from dimred.neighbor_embedding._polish import Objective, polish, require_polishable, stationary_map
from dimred.neighbor_embedding._schedule import Schedule

_EXACT_ROWS = {1: 1000, 2: 1000, 3: 4000}
_CACHED_ROWS = 40_000  # beyond which a map outgrows a core's cache, and the order of its rows matters


class Settings(Record):
    """How a map is made. `free` is false for the rows that stay where they start, and `None` if there are none."""

    cost: Cost
    schedule: Schedule
    ridge: Array
    free: Array | None
    method: str = static()


class End(Result):
    """The fields of an `Embedding` that a run decides."""

    embedding: Array
    kl: Array
    n_steps: Array
    residual: Array


def descend(state: State, graph: Graph, settings: Settings) -> End:
    """Run the schedule from `state`. A derivative that reaches the result is an error."""
    inputs = state, graph, settings
    end = _descend(*lax.stop_gradient(inputs))
    embedding, kl, residual = _without_derivative((end.embedding, end.kl, end.residual), inputs)
    return end.replace(embedding=embedding, kl=kl, residual=residual)


def settle(state: State, graph: Graph, settings: Settings, warm: bool) -> End:
    """Run the schedule unless the start is `warm`, and go on to a stationary point, which has a derivative."""
    require_polishable(graph.n_nodes)
    fixed_state, fixed_graph, fixed_settings = lax.stop_gradient((state, graph, settings))
    if warm:
        start = _as_it_is(fixed_state, fixed_graph, fixed_settings)
    else:
        start = _descend(fixed_state, fixed_graph, fixed_settings)
    free = jnp.ones(graph.n_nodes, bool) if settings.free is None else settings.free
    objective, end = polish(start.embedding, free, graph, settings.cost, settings.schedule.exaggeration, settings.ridge)
    return _settled(start, objective, end, state.embedding if warm else None, graph)


class _Plan(Result):
    """The start, which rows are free and P, all in the order that `places` undoes."""

    start: State
    free: Array | None
    p: Affinities
    places: Array | None


def _descend(state: State, graph: Graph, settings: Settings) -> End:
    z, cost = state.embedding, settings.cost
    grid = uses_grid(settings.method, z, _EXACT_ROWS)
    rough = len(z) > _EXACT_ROWS[2] and not graph.symmetric and not cost.gaussian
    # Two programs, and one copy of the edges dropped, keep a million rows under 4 GB.
    plan = _prepare(state, graph, settings)
    descent = descent_on(plan.p, cost, settings.schedule, plan.free, z.shape[1], grid, rough)
    plan = plan.replace(p=plan.p.replace(edges=descent.springs.graph))
    state = iterate(descent, plan.start, settings.schedule.end, cost.name)
    return _finish(state, plan, descent, uses_grid(settings.method, z))


def _faults(graph: Graph, p: Affinities, settings: Settings) -> Faults:
    options = [*settings.cost.faults(), *settings.schedule.faults(), *within(0, jnp.inf, ridge=settings.ridge)]
    return [*affinity_faults("data", graph, p), *options]


@checked(brief=True)
def _prepare(state: State, graph: Graph, settings: Settings) -> tuple[_Plan, Faults]:
    n, places = graph.n_nodes, None
    edges, z, free = graph, state.embedding, settings.free
    if n > _CACHED_ROWS and graph.owners is None:
        order = nearby_order(z)
        places = jnp.zeros_like(order).at[order].set(jnp.arange(n, dtype=jnp.int32))
        indices, weights, z, free = jax.tree.map(
            lambda leaf: take(leaf, order), (graph.indices, graph.weights, z, free)
        )
        edges = graph.replace(indices=take(places, indices), weights=weights)
    p = affinities(edges, settings.cost)
    return _Plan(state.replace(embedding=z), free, p, places), _faults(graph, p, settings)


@checked("grid", brief=True)
def _finish(state: State, plan: _Plan, descent: Descent, grid: bool) -> tuple[End, Faults]:
    z = state.embedding
    kl = plan.p.neg_entropy + descent.springs.attraction(z, descent.cost)
    kl += descent.log_normalizer(z, grid)
    z = z if plan.places is None else take(z, plan.places)
    diverged = ~jnp.isfinite(kl) & plan.ok
    return End(z, kl, state.n_steps, state.residual), [
        *inherited("data", plan),
        fault(Status.NON_FINITE, diverged, "The map is not finite."),
    ]


@checked()
def _as_it_is(state: State, graph: Graph, settings: Settings) -> tuple[End, Faults]:
    z = state.embedding
    flat = fault(Status.INVALID_OPTION, (z == z[:1]).all(), "`init` puts all rows in one place, so it is in no basin.")
    faults = [flat, *_faults(graph, affinities(graph, settings.cost), settings)]
    return End(z, state.residual, state.n_steps, state.residual), faults


@checked()
def _settled(start: End, objective: Objective, end: Iterate, frame: Array | None, graph: Graph) -> tuple[End, Faults]:
    # A map that expands without end stops only because rounding hides the gain.
    converged = end.converged & (objective.size(objective.embedding(end.point)) < eps(end.point) ** -0.5)
    z = stationary_map(objective, end.point, converged, frame)
    kl = divergence(z, affinities(graph, objective.cost), objective.cost, None, False)
    message = (
        "The map is not stationary, so its derivatives are NaN. Groups of rows with next to no affinity between them "
        "can turn and drift almost freely. Raise `perplexity` or `ridge`, or use float64."
    )
    return End(z, kl, start.n_steps + end.n_steps, objective.residual(z)), [
        *inherited("data", start),
        fault(Status.NOT_CONVERGED, ~converged, message),
    ]


@jax.custom_vjp
def _without_derivative(outputs: Any, inputs: Any) -> Any:
    return outputs


def _refuse(residuals: None, cotangent: Any) -> Any:
    raise ValueError(
        "A derivative reached an SNE map, which has none: the descent is chaotic and stops short of a stationary "
        "point. Pass `converge=True`, or wrap the data in `jax.lax.stop_gradient`."
    )


_without_derivative.defvjp(lambda outputs, inputs: (outputs, None), _refuse)
