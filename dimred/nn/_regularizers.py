"""Penalties on the weights, on the size of the codes and on the encoder's Jacobian."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from dimred._core import Faults, Status, as_count, eps, fault, static, within
from dimred.nn._context import Context, Penalty
from dimred.nn._dense import operator_norm
from dimred.nn._losses import outside_unit_interval


class WeightDecay(Penalty):
    """The sum of the squared parameters. Without `biases`, vectors are left out: biases, and the scales of norms."""

    biases: bool = static(default=False)

    def __call__(self, context: Context) -> Array:
        """The penalty."""
        leaves = jax.tree.leaves(context.need("params"))
        return jnp.asarray(sum((leaf**2).sum() for leaf in leaves if self.biases or leaf.ndim > 1))


class L1Sparsity(Penalty):
    """The mean of ‖z‖₁. A smaller encoder and a larger decoder evade it, so tie or decay the weights."""

    def __call__(self, context: Context) -> Array:
        """The penalty."""
        return jnp.abs(context.need("codes")).sum(1).mean()


class KLSparsity(Penalty):
    """∑_k KL(ρ‖m_k) between Bernoulli laws, where m_k is the batch mean of code k and ρ is `target`.

    The codes must lie in [0, 1], as those of `Shallow` do. For others the penalty is NaN, and a fit is refused.
    """

    target: Any = 0.05

    def faults(self, context: Context) -> Faults:
        """Check the target and the codes."""
        message = '`KLSparsity` needs codes in [0, 1]. Use `nn.Shallow`, or another encoder with `output="sigmoid"`.'
        outside = fault(Status.INVALID_OPTION, outside_unit_interval(context.codes), message)
        return [*within(0, 1, target=jnp.asarray(self.target)), outside]

    def __call__(self, context: Context) -> Array:
        """The penalty."""
        codes, xlogy = context.need("codes"), jax.scipy.special.xlogy
        means = eps(codes) + (1 - 2 * eps(codes)) * codes.mean(0)  # a saturated code has a mean of exactly 0 or 1
        sides = (self.target, means), (1 - self.target, 1 - means)
        divergence = sum((xlogy(target, target) - target * jnp.log(mean)).sum() for target, mean in sides)
        return divergence * jnp.where(outside_unit_interval(codes), jnp.nan, 1.0)


class Contractive(Penalty):
    """The mean of ‖∂f/∂x‖²_F. A smaller encoder and a larger decoder evade it, so tie or decay the weights.

    Attributes:
        n_probes: `None` is exact, at one backward pass for each code. A number gives the unbiased estimate
            mean ‖vᵀ∂f/∂x‖² from that many vectors v of random signs for each row.
    """

    n_probes: int | None = static(default=None)

    def __call__(self, context: Context) -> Array:
        """The penalty."""
        encode, x = context.need("encode"), context.need("x")
        if self.n_probes is None:
            return (jacobians(encode, x) ** 2).sum() / len(x)
        codes, pull_back = jax.vjp(encode, x)
        shape = as_count("n_probes", self.n_probes), *codes.shape
        probes = jax.random.rademacher(context.need("key"), shape, codes.dtype)
        return (jax.vmap(pull_back)(probes)[0] ** 2).sum() / (self.n_probes * len(x))


class Lipschitz(Penalty):
    """The mean of max(0, ‖∂f/∂x‖₂ − L)², where L is `limit`. It serves any encoder; `MLP(max_norm=)` is a hard cap."""

    limit: Any = 1.0

    def faults(self, context: Context) -> Faults:
        """Check the limit."""
        return within(0, jnp.inf, limit=jnp.asarray(self.limit))

    def __call__(self, context: Context) -> Array:
        """The penalty."""
        norms = operator_norm(jacobians(context.need("encode"), context.need("x")))
        return (jax.nn.relu(norms - self.limit) ** 2).mean()


def jacobians(encode: Callable[[Array], Array], x: Array) -> Float[Array, "n d p"]:
    """∂f/∂x at each sample. As rows are encoded apart, one backward pass gives one code's gradient in them all."""
    rows = jax.jacrev(lambda x: encode(x).sum(0))(x)
    return rows.reshape(len(rows), len(x), -1).swapaxes(0, 1)
