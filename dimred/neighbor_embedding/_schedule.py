"""How exaggeration, momentum and step length change during a descent."""

import math

import jax.numpy as jnp
from jaxtyping import Array

from dimred._core import Faults, Record, positive
from dimred.losses._costs import Cost

_FULL_EXAGGERATION = 0.6  # of the early steps; over the rest it fades
_COOLING_STEPS = 15
# By the part of the later steps that is over: the share of the weight whose edges pull, and a factor on the spacing.
_DETAIL = {0.6: (0.72, 1.375), 0.85: (0.92, 1.0), math.inf: (1.0, 1.0)}
_EARLY_SHARE = 0.85  # with less, the early phase leaves some of a large map's many clusters in pieces
_SMALL = 1000  # rows
_LARGE = 4000  # rows, below which the noise of a coarser grid shows in the final cost


class Schedule(Record):
    """An early phase in which attraction is exaggerated and then fades, a fast phase, and a few steps of cooling.

    Attributes:
        early_end: The step at which the early phase is over.
        end: The last step.
        learning_rate: The step on a quarter of the gradient, or `None` for one that follows the exaggeration.
    """

    early_exaggeration: Array
    exaggeration: Array
    learning_rate: Array | None
    early_end: Array
    end: Array

    def at(self, step: Array, n_rows: int, cost: Cost) -> tuple[Array, Array, Array]:
        """The exaggeration, the momentum and the learning rate."""
        now, early_end, end = (count.astype(self.exaggeration.dtype) for count in (step, self.early_end, self.end))
        faded = jnp.clip(
            (now + 1 - _FULL_EXAGGERATION * early_end) / ((1 - _FULL_EXAGGERATION) * early_end + 1e-3), 0, 1
        )
        exaggeration = self.early_exaggeration ** (1 - faded) * self.exaggeration**faded
        # Momentum 0.97 does in 120 steps what 0.8 does in 500, but the smaller the map, the more it overshoots.
        top = 0.9 if cost.gaussian else min(0.97, max(0.9, 1 - 0.03 * (8000 / n_rows) ** 0.35))
        cooled = 0.5 + (top - 0.5) * jnp.clip((end - 1 - now) / _COOLING_STEPS, 0, 1)
        rate = jnp.where(faded > 0, 2, 1) * n_rows / exaggeration if self.learning_rate is None else self.learning_rate
        return exaggeration, jnp.where(now < early_end, 0.8, cooled), rate

    def detail(self, step: Array, n_rows: int) -> tuple[Array, Array]:
        """The share of the weight whose edges must pull, and by how much the grid may be coarser than at the end.

        The nearest sixth of the neighbours unfold a map as well as all do, so the others join only towards the end.
        A run with no early phase goes on from a finished map, and has full detail throughout.
        """
        progress = jnp.where(self.early_end > 0, (step - self.early_end) / jnp.maximum(self.end - self.early_end, 1), 1)
        level = (progress >= jnp.array(list(_DETAIL))).sum()
        share, coarseness = jnp.array(list(_DETAIL.values()), self.exaggeration.dtype)[level]
        if n_rows <= _LARGE:
            return share, jnp.ones_like(coarseness)
        return jnp.where(progress < 0, jnp.maximum(share, _EARLY_SHARE), share), coarseness

    def faults(self) -> Faults:
        """Check the options."""
        return positive(
            early_exaggeration=self.early_exaggeration, exaggeration=self.exaggeration, learning_rate=self.learning_rate
        )


def default_steps(n_rows: int) -> tuple[int, int]:
    """The number of early steps, and of later ones. Small maps settle more slowly, and their steps cost little."""
    return 100, max(120, round(120 * (5000 / n_rows) ** 0.5)) if n_rows > _SMALL else 500
