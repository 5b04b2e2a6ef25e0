"""Reconstruction losses, and the two pieces of a Gaussian posterior."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array

from dimred._core import (
    Fault,
    Faults,
    Status,
    as_array,
    as_key,
    as_option,
    as_rows,
    checked,
    fault,
    non_finite,
    one_of,
    positive,
)
from dimred.nn._dense import flatten
from dimred.nn._samples import as_samples

LOSSES = ("squared", "l1", "huber", "bernoulli")


def reconstruction_loss(x: Any, r: Any, loss: str = "squared", *, width: Any = 1.0, per_row: bool = False) -> Array:
    """A loss summed over the coordinates and averaged over the samples. With e = x − r:

    - `"squared"`: e².
    - `"l1"`: |e|.
    - `"huber"`: e²/2 up to |e| = δ, then δ(|e| − δ/2).
    - `"bernoulli"`: softplus(r) − xr, for logits r and x in [0, 1].
    - `"gaussian"`: e²/2σ² + ½ log 2πσ².

    Args:
        x: n samples of any shape.
        r: Their reconstructions, or logits.
        loss: One of the above.
        width: δ or σ.
        per_row: Whether to return the n losses rather than their mean.

    >>> float(reconstruction_loss([[0.0, 0.0], [1.0, 1.0]], [[3.0, 0.0], [1.0, 0.0]]))
    5.0
    """
    x = as_samples("x", x)
    r = _as_like("r", r, "x", x)
    return _loss(x, r, as_option("width", width, x.dtype), one_of("loss", loss, *LOSSES, "gaussian"), bool(per_row))


def prior_kl(mean: Any, log_variance: Any) -> Array:
    """KL(N(m, v)‖N(0, 1)) = ½(m² + v − log v − 1) for each of n×d entries. A row's KL is the sum over its latents.

    >>> prior_kl([[1.0, 0.0]], [[0.0, 0.0]]).tolist()
    [[0.5, 0.0]]
    """
    return _prior_kl(*_as_gaussian(mean, log_variance))


def reparameterize(key: Array, mean: Any, log_variance: Any) -> Array:
    """One draw z = m + √v∘ε for each of n×d entries, differentiable in m and log v.

    >>> reparameterize(jax.random.key(0), [[1.0, 2.0]], [[-80.0, -80.0]]).tolist()
    [[1.0, 2.0]]
    """
    return _reparameterize(as_key(key), *_as_gaussian(mean, log_variance))


def row_losses(x: Array, r: Array, loss: str, width: Any) -> Array:
    """`reconstruction_loss` of each sample, without checks."""
    if loss == "bernoulli":
        entries = _softplus(r) - x * r
    elif loss == "huber":
        entries = optax.losses.huber_loss(r, x, delta=width)
    elif loss == "gaussian":
        entries = ((x - r) / width) ** 2 / 2 + jnp.log(width) + math.log(2 * math.pi) / 2
    else:
        entries = jnp.abs(x - r) if loss == "l1" else (x - r) ** 2
    return flatten(entries).sum(1)


def latent_kl(mean: Array, log_variance: Array) -> Array:
    """`prior_kl` without checks."""
    return (mean**2 + jnp.expm1(log_variance) - log_variance) / 2


def posterior_codes(mean: Array, log_variance: Array, noise: Array) -> Array:
    """m + √v∘ε."""
    return mean + jnp.exp(log_variance / 2) * noise


def outside_unit_interval(x: Array) -> Array:
    """Whether any entry is no probability."""
    return (x.min() < 0) | (x.max() > 1)


def bernoulli_fault(name: str, outside: Array) -> Fault:
    """Check that the data of a Bernoulli loss lies in [0, 1]."""
    message = f"The Bernoulli loss needs `{name}` in [0, 1], but it has values outside. Rescale it, as in `x / 255`."
    return fault(Status.INVALID_OPTION, outside, message)


@jax.custom_jvp
def _softplus(t: Array) -> Array:
    """With its slope in closed form: `optax.sigmoid_binary_cross_entropy` takes twice the exponentials and logs."""
    return jnp.maximum(t, 0) + jnp.log1p(jnp.exp(-jnp.abs(t)))


_softplus.defjvps(lambda tangent, _, t: tangent * jax.nn.sigmoid(t))


def _as_like(name: str, value: Any, other: str, like: Array) -> Array:
    array = as_array(name, value, like.dtype)
    if array.shape != like.shape:
        raise ValueError(f"`{name}` must have the shape of `{other}`, {like.shape}, but has shape {array.shape}.")
    return array


def _as_gaussian(mean: Any, log_variance: Any) -> tuple[Array, Array]:
    mean = as_rows("mean", mean)
    return mean, _as_like("log_variance", log_variance, "mean", mean)


@checked("loss", "per_row")
def _loss(x: Array, r: Array, width: Array, loss: str, per_row: bool) -> tuple[Array, Faults]:
    rows = row_losses(x, r, loss, width)
    faults = [*non_finite(x=x, r=r), *positive(width=width)]
    if loss == "bernoulli":
        faults.append(bernoulli_fault("x", outside_unit_interval(x)))
    return rows if per_row else rows.mean(), faults


@checked()
def _prior_kl(mean: Array, log_variance: Array) -> tuple[Array, Faults]:
    return latent_kl(mean, log_variance), non_finite(mean=mean, log_variance=log_variance)


@checked()
def _reparameterize(key: Array, mean: Array, log_variance: Array) -> tuple[Array, Faults]:
    noise = jax.random.normal(key, mean.shape, mean.dtype)
    return posterior_codes(mean, log_variance, noise), non_finite(mean=mean, log_variance=log_variance)
