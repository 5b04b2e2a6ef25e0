"""How exaggeration, momentum and step length change during a descent."""

import jax.numpy as jnp
from jaxtyping import Array

from dimred._core import Faults, Record, positive
from dimred.losses._costs import Cost

_FULL_EXAGGERATION = 0.6  # of the early steps; over the rest it fades
_COOLING_STEPS = 15
_SMALL = 1000  # rows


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

    def faults(self) -> Faults:
        """Check the options."""
        return positive(
            early_exaggeration=self.early_exaggeration, exaggeration=self.exaggeration, learning_rate=self.learning_rate
        )


def default_steps(n_rows: int) -> tuple[int, int]:
    """The number of early steps, and of later ones. Small maps settle more slowly, and their steps cost little."""
    return 100, max(120, round(120 * (5000 / n_rows) ** 0.5)) if n_rows > _SMALL else 500
