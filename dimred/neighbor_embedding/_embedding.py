"""A finished map."""

import dataclasses
import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from dimred._core import (
    Faults,
    Names,
    Result,
    Status,
    as_array,
    as_count,
    as_option,
    checked,
    fault,
    inherited,
    is_concrete,
)
from dimred.graph import Graph
from dimred.graph._perplexity import DEFAULT_PERPLEXITY, calibrate
from dimred.graph._source import Source, placement_faults
from dimred.losses._repulsion import uses_grid
from dimred.neighbor_embedding._descent import State, at_rest
from dimred.neighbor_embedding._placement import place
from dimred.neighbor_embedding._run import Settings, descend, settle
from dimred.pairwise import Neighbors


class Embedding(Result):
    """A map made by `sne`, `symmetric_sne` or `tsne`.

    With `converge=True` it is a stationary point of its cost, and differentiable. Otherwise it has no useful
    derivative, because the descent is chaotic, and asking for one is an error.

    Attributes:
        embedding: The n×d map.
        kl: Its cost, without exaggeration: the loss of the same name, of `embedding` and `graph`.
        n_steps: The steps taken, and the gradients and Hessian products that `converge=True` spent.
        residual: ‖attraction + repulsion‖ / ‖attraction‖ at the end, which is 0 at a stationary point.
        graph: The affinities.
    """

    embedding: Array
    kl: Array
    n_steps: Array
    residual: Array
    graph: Graph = dataclasses.field(repr=False)
    settings: Settings = dataclasses.field(repr=False)
    source: Source = dataclasses.field(repr=False)
    perplexity: Array | None = dataclasses.field(repr=False)

    @property
    def feature_names(self) -> Names:
        """The columns of the frame that was fitted, or `None`."""
        return self.source.feature_names

    def transform(self, data: Any, *, perplexity: Any = None) -> Array:
        """Place new rows on the frozen map, each at the least of its own row's KL, whatever rows come with it.

        Differentiable in the new rows, and after `converge=True` in the fit as well.

        Args:
            data: m×p rows, or their `Neighbors` among the fitted rows.
            perplexity: By default the fit's; after a fit to a `Graph`, 30 or a third of the neighbours given.
        """
        self._require_single("transform")
        source = self.source
        if perplexity is not None:
            if is_concrete(perplexity) and np.all(np.isfinite(perplexity)):
                wanted = max(2, math.ceil(3 * np.max(perplexity)))
                source = source.replace(n_neighbors=min(len(self.embedding), wanted))
            perplexity = as_array("perplexity", perplexity, self.embedding.dtype)
        neighbors = source.neighbors_of(data)
        if perplexity is None and (perplexity := self.perplexity) is None:
            perplexity = jnp.clip(neighbors.indices.shape[1] / 3, 1, DEFAULT_PERPLEXITY).astype(self.embedding.dtype)
        return _transform(self, neighbors, calibrate(neighbors, perplexity, "graph"))

    def resume(
        self, n_steps: int, *, exaggeration: Any = None, learning_rate: Any = None, converge: bool = False
    ) -> "Embedding":
        """Go on from the map as it is for `n_steps` more, with no early phase. Other options stay as they were."""
        self._require_single("resume")
        changes = {
            name: as_option(name, value, self.embedding.dtype)
            for name, value in {"exaggeration": exaggeration, "learning_rate": learning_rate}.items()
            if value is not None
        }
        end = self.n_steps + as_count("n_steps", n_steps, least=0)
        schedule = self.settings.schedule.replace(early_end=jnp.zeros_like(end), end=end, **changes)
        state, settings = at_rest(self.embedding, self.n_steps), self.settings.replace(schedule=schedule)
        return embed(state, self.graph, settings, self.source, self.perplexity, converge)


def embed(
    state: State,
    graph: Graph,
    settings: Settings,
    source: Source,
    perplexity: Array | None,
    converge: bool,
    warm: bool = False,
) -> Embedding:
    """Run from `state`. A `warm` start is only polished, and is the frame of the result."""
    end = settle(state, graph, settings, warm) if converge else descend(state, graph, settings)
    return Embedding(
        end.embedding, end.kl, end.n_steps, end.residual, graph, settings, source, perplexity, status=end.status
    )


@checked()
def _transform(fit: Embedding, neighbors: Neighbors, p: Graph) -> tuple[Array, Faults]:
    z, settings = fit.embedding, fit.settings
    indices, grid = jnp.minimum(p.indices, len(z) - 1), uses_grid(settings.method, z)
    places, converged = place(
        z, indices, p.weights.astype(z.dtype), settings.cost, settings.schedule.exaggeration, grid
    )
    message = "{} new rows did not reach a minimum of their cost, so their derivatives are NaN."
    return places, [
        *inherited("fit", fit),
        *inherited("data", p),
        *placement_faults(neighbors, len(z)),
        fault(Status.NOT_CONVERGED, ~converged, message, (~converged).sum()),
    ]
