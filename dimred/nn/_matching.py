"""Penalties that draw the batch of codes towards a prior."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array

from dimred._core import static
from dimred.kernels import RBF
from dimred.nn._context import Context, Penalty
from dimred.nn._dense import Critic
from dimred.stats import mmd_squared


class MMD(Penalty):
    """The unbiased MMD² between the codes and as many draws from the prior.

    Attributes:
        prior: `prior(key, shape)` draws from it; N(0, I) by default.
        kernel: By default an RBF whose bandwidth is the root mean square distance of the draws from their mean. One
            taken from the codes would grow with them.
    """

    prior: Any = static(default=None)
    kernel: Any = None

    def __call__(self, context: Context) -> Array:
        """The penalty."""
        draws = _draws(self.prior, context)
        kernel = RBF(jnp.sqrt(draws.var(0).sum())) if self.kernel is None else self.kernel
        return mmd_squared(context.codes, draws, kernel=kernel)


class Adversarial(Penalty):
    """mean softplus(−t(z)), where a critic t learns to tell draws u from the prior from the codes z.

    Each step moves the critic down `own_loss`, and the encoder down the penalty with the critic held fixed.

    Attributes:
        prior: `prior(key, shape)` draws from it; N(0, I) by default.
        critic: A module that gives one logit a row.
    """

    prior: Any = static(default=None)
    critic: Any = static(default=Critic())

    def init(self, key: Array, context: Context) -> Any:
        """The critic's parameters."""
        return self.critic.init(key, context.need("codes"))["params"]

    def own_loss(self, context: Context) -> Array:
        """mean softplus(−t(u)) + mean softplus(t(z)), whose minimum is 2 log 2 when the two laws are equal."""
        return self._surprise(context, _draws(self.prior, context), 1) + self._surprise(context, context.codes, -1)

    def __call__(self, context: Context) -> Array:
        """The penalty."""
        return self._surprise(context, context.need("codes"), 1)

    def _surprise(self, context: Context, points: Array, sign: int) -> Array:
        return jax.nn.softplus(-sign * self.critic.apply({"params": context.need("own")}, points)).mean()


def _draws(prior: Any, context: Context) -> Array:
    codes = context.need("codes")
    draws = jnp.asarray((prior or jax.random.normal)(context.need("key"), codes.shape), codes.dtype)
    if draws.shape != codes.shape:
        raise ValueError(f"`prior(key, shape)` must give an array of that shape, {codes.shape}, not {draws.shape}.")
    return draws
