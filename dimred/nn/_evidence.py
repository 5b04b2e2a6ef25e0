"""The evidence lower bound: as the objective of a VAE, and row by row."""

import math
from typing import Any, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array

from dimred._core import Faults, positive, within
from dimred.nn._dense import flatten
from dimred.nn._losses import latent_kl, posterior_codes, row_losses
from dimred.nn._model import Model, Variables
from dimred.nn._objective import Draws, Objective, Pass
from dimred.nn._samples import Rows
from dimred.projection._pca import pca

_LEAST_VARIANCE = 1e-4  # of the data's, for the first σ²


class Evidence(Objective):
    """−E_q log p(x|z) + β·KL(q‖prior), in nats for the data in its own units, plus the weighted penalties.

    Attributes:
        beta: β.
        warmup: The epochs over which the weight of the KL rises from 0 to β.
    """

    beta: Any = 1.0
    warmup: Any = 0.0

    def weights(self, epoch: Any) -> dict[str, Any]:
        """The weights of the two terms."""
        warming = self.is_warming_up(epoch)
        share = jnp.where(warming, epoch, 1) / jnp.where(warming, self.warmup, 1)
        return {"reconstruction": 1, "kl": self.beta * share}

    def is_warming_up(self, epoch: Any) -> Any:
        """Whether the KL has less than its full weight."""
        return epoch < self.warmup

    def draw(self, key: Array, size: int, train: bool) -> Draws:
        """The ε of the codes as well."""
        draws = super().draw(key, size, train)
        return draws.replace(
            codes=jax.random.normal(draws.codes, (size, self.model.n_components), self.model.schema.dtype)
        )

    def forward(self, variables: Variables, x: Array, noisy: Array, draws: Draws) -> Pass:
        """Both terms from one draw of the codes."""
        mean, log_variance, variables = self.model.encode(variables, noisy, draws.encoder)
        codes = posterior_codes(mean, log_variance, draws.codes)
        output, variables = self.model.decode(variables, codes, None, draws.decoder)
        surprise = surprisal(self.model, x, output, self.sigma(variables.params))
        return Pass(codes, {"reconstruction": surprise, "kl": latent_kl(mean, log_variance).sum(1)}, variables)

    def sigma(self, params: dict[str, Any]) -> Any:
        """The deviation of a Gaussian decoder in the data's units, or `None`."""
        return self.model.scale * jnp.exp(params["log_sigma"]) if "log_sigma" in params else self.width

    def init(self, key: Array, sample: Rows) -> tuple[Self, Variables]:
        """A σ that is learned starts from that of probabilistic PCA."""
        objective, variables = super().init(key, sample)
        if self.loss == "gaussian" and self.width is None:
            variance = _dropped_variance(flatten(self.inputs(sample.x)), self.model.n_components)
            variables = variables.replace(params=variables.params | {"log_sigma": jnp.log(variance) / 2})
        return objective, variables

    def skips(self, codes: Array, extra: Any) -> None:
        """The extra output is the log variance, which the decoder does not see."""
        if getattr(extra, "shape", None) != codes.shape:
            raise ValueError("The `encoder` of a VAE must return `(mean, log_variance)`, two arrays of one shape.")

    def faults(self) -> Faults:
        """Check the continuous options."""
        own = [*positive(sigma=self.width), *within(0, jnp.inf, beta=self.beta, warmup=self.warmup)]
        return [*own, *super().faults()]


def surprisal(model: Model, x: Array, output: Array, sigma: Any) -> Array:
    """−log p(x|z) of each sample, in the data's units, from the decoder's output."""
    if model.logits:
        return row_losses(x, output, "bernoulli", None)
    standardized = row_losses(model.standardize(x), output, "gaussian", sigma / model.scale)
    return standardized + math.prod(model.schema.shape) * jnp.log(model.scale)


def _dropped_variance(x: Array, n_components: int) -> Array:
    """The mean of the eigenvalues that PCA drops, or the last one if it would drop none."""
    n, p = x.shape
    kept, total = min(n_components, p - 1, n - 2), x.var(0).sum()
    held = pca(x, kept, method="covariance" if p <= n else "gram").eigenvalues.sum() if kept > 0 else 0
    return jnp.where(total > 0, jnp.maximum((total - held) / (p - max(kept, 0)), _LEAST_VARIANCE * total / p), 1)
