"""A finished map, and the run that leads to one."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from dimred._core import (
    Faults,
    Result,
    Status,
    as_count,
    as_option,
    checked,
    fault,
    inherited,
    iterate,
    static,
)
from dimred.graph import Graph
from dimred.losses._attraction import Affinities, affinities, springs
from dimred.losses._costs import Cost
from dimred.losses._repulsion import uses_grid
from dimred.losses._sne import affinity_faults, divergence
from dimred.neighbor_embedding._descent import Descent, State, at_rest, grid_sizes, heavy_passes
from dimred.neighbor_embedding._schedule import Schedule

_EXACT_ROWS = 1000


class Embedding(Result):
    """A map made by `sne`, `symmetric_sne` or `tsne`.

    The descent is chaotic, so the map has no useful derivative, and asking for one is an error. The loss of the same
    name in `dimred.losses` is differentiable.

    Attributes:
        embedding: The n×d map.
        kl: Its cost, without exaggeration: the loss of the same name, of `embedding` and `graph`.
        n_steps: The steps taken.
        residual: ‖attraction + repulsion‖ / ‖attraction‖ in the last step, which is 0 at a stationary point.
        graph: The affinities.
    """

    embedding: Array
    kl: Array
    n_steps: Array
    residual: Array
    graph: Graph = dataclasses.field(repr=False)
    cost: Cost = dataclasses.field(repr=False)
    schedule: Schedule = dataclasses.field(repr=False)
    method: str = static(repr=False)

    def resume(self, n_steps: int, *, exaggeration: Any = None, learning_rate: Any = None) -> "Embedding":
        """Go on from the map as it is for `n_steps` more, with no early phase. Other options stay as they were."""
        self._require_single("resume")
        changes = {
            name: as_option(name, value, self.embedding.dtype)
            for name, value in {"exaggeration": exaggeration, "learning_rate": learning_rate}.items()
            if value is not None
        }
        end = self.n_steps + as_count("n_steps", n_steps, least=0)
        schedule = self.schedule.replace(early_end=jnp.zeros_like(end), end=end, **changes)
        return descend(at_rest(self.embedding, self.n_steps), self.graph, self.cost, schedule, self.method)


def descend(state: State, graph: Graph, cost: Cost, schedule: Schedule, method: str) -> Embedding:
    """Run `schedule` from `state`."""
    z = state.embedding
    sizes = grid_sizes(*z.shape) if uses_grid(method, z, _EXACT_ROWS) else ()
    inputs = state, graph, cost, schedule
    plan = _prepare(*lax.stop_gradient(inputs[1:]), sizes)
    state = iterate(plan.descent, state, schedule.end, cost.name)
    end = _finish(state, plan, uses_grid(method, z))
    embedding, kl, residual = _without_derivative((end.embedding, end.kl, end.residual), inputs)
    return Embedding(embedding, kl, state.n_steps, residual, graph, cost, schedule, method, status=end.status)


class _End(Result):
    embedding: Array
    kl: Array
    residual: Array


class _Plan(Result):
    descent: Descent
    neg_entropy: Array


@checked("sizes")
def _prepare(graph: Graph, cost: Cost, schedule: Schedule, sizes: tuple[int, ...]) -> tuple[_Plan, Faults]:
    p = affinities(graph, cost)
    layout = springs(p.edges)
    holds_light_edges = graph.n_nodes > _EXACT_ROWS and not graph.symmetric and not cost.gaussian
    heavy = heavy_passes(layout) if holds_light_edges else jnp.int32(len(layout.indices))
    descent = Descent(cost, layout, heavy, p.rows, p.edges.row_sums() / 2, schedule, sizes)
    return _Plan(descent, p.neg_entropy), [*affinity_faults("data", graph, p), *cost.faults(), *schedule.faults()]


@checked("grid")
def _finish(state: State, plan: _Plan, grid: bool) -> tuple[_End, Faults]:
    z, descent = state.embedding, plan.descent
    kl = divergence(z, Affinities(descent.springs.graph, descent.rows, plan.neg_entropy), descent.cost, None, grid)
    diverged = ~jnp.isfinite(kl) & plan.ok
    return _End(z, kl, state.residual), [
        *inherited("data", plan),
        fault(Status.NON_FINITE, diverged, "The map is not finite."),
    ]


@jax.custom_vjp
def _without_derivative(outputs: Any, inputs: Any) -> Any:
    return outputs


def _refuse(residuals: None, cotangent: Any) -> Any:
    raise ValueError(
        "A derivative reached an SNE map, which has none: the descent is chaotic and stops short of a stationary "
        "point. Differentiate the loss in `dimred.losses` instead, or wrap the data in `jax.lax.stop_gradient`."
    )


_without_derivative.defvjp(lambda outputs, inputs: (outputs, None), _refuse)
