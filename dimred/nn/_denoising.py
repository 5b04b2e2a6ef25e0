"""Noise for the inputs, the exact denoiser of a sample, and the score that a denoiser estimates."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array

from dimred._core import (
    Faults,
    Record,
    as_array,
    as_data,
    as_new_rows,
    as_option,
    as_weights,
    block_size,
    checked,
    column_names,
    map_blocks,
    matmul,
    non_finite,
    or_ones,
    positive,
    weight_faults,
    within,
)
from dimred.nn._context import as_traced
from dimred.nn._samples import as_new_samples, as_samples
from dimred.pairwise._distances import direct_sq_distances, row_faults


class GaussianNoise(Record):
    """`noise(key, x)` is x + σε, with σ in the units of the data."""

    sigma: Any

    def __call__(self, key: Array, x: Array) -> Array:
        """Corrupt a batch."""
        return x + self.sigma * jax.random.normal(key, x.shape, jnp.result_type(x, 1.0))


class MaskingNoise(Record):
    """`noise(key, x)` replaces each entry by `fill` with probability `rate`.

    In a fit `fill` defaults to the column's mean, which does not depend on the data's origin; elsewhere to 0.
    """

    rate: Any
    fill: Any = None

    def __call__(self, key: Array, x: Array) -> Array:
        """Corrupt a batch."""
        fill = jnp.broadcast_to(0 if self.fill is None else self.fill, x.shape)
        return jnp.where(jax.random.bernoulli(key, self.rate, x.shape), fill, x)


def exact_denoiser(x: Any, noisy: Any, sigma: Any, *, weights: Any = None) -> Array:
    """E[x | x̃] = ∑_i softmax_i(−‖x̃ − x_i‖²/2σ²) x_i: the best denoiser of the finite sample `x` under Gaussian noise.

    It takes O(nmp) time and linear memory, and is differentiable in every argument.

    Args:
        x: The n×p clean rows.
        noisy: The m×p rows to denoise.
        sigma: The deviation of the noise.
        weights: A frequency for each row of `x`.

    >>> exact_denoiser([[-1.0], [1.0]], [[0.0], [9.0]], 1.0).tolist()
    [[0.0], [1.0]]
    """
    rows = as_data("x", x)
    noisy = as_new_rows("noisy", noisy, rows.shape[1], rows.dtype, column_names(x))
    return _exact_denoiser(rows, noisy, as_option("sigma", sigma, rows.dtype), as_weights(weights, rows))


def denoising_score(noisy: Any, denoised: Any, sigma: Any) -> Array:
    """(r(x̃) − x̃)/σ². For the best denoiser r this is ∇log p_σ(x̃), the score of the noisy density (Tweedie).

    >>> denoising_score([[3.0]], [[1.0]], 2.0).tolist()
    [[-0.5]]
    """
    rows = as_samples("noisy", noisy)
    denoised = as_new_samples("denoised", denoised, rows.shape[1:], rows.dtype, column_names(noisy))
    if len(denoised) != len(rows):
        raise ValueError(f"`denoised` has {len(denoised)} rows, but `noisy` has {len(rows)}.")
    return _score(rows, denoised, as_option("sigma", sigma, rows.dtype))


def as_noise(noise: Any, dtype: Any) -> Any:
    """Convert the option `noise` to a callable pytree, or `None`."""
    if isinstance(noise, MaskingNoise):
        fill = None if noise.fill is None else as_array("fill", noise.fill, dtype)
        return MaskingNoise(as_option("rate", noise.rate, dtype), fill)
    if isinstance(noise, GaussianNoise):
        return GaussianNoise(as_option("sigma", noise.sigma, dtype))
    if callable(noise):
        return as_traced(noise)
    return None if noise is None else GaussianNoise(as_option("noise", noise, dtype))


def noise_faults(noise: Any) -> Faults:
    """Check the level of a built-in noise."""
    if isinstance(noise, MaskingNoise):
        return [*within(0, 1, rate=noise.rate), *non_finite(fill=noise.fill)]
    return within(0, jnp.inf, noise=noise.sigma) if isinstance(noise, GaussianNoise) else []


@checked()
def _exact_denoiser(x: Array, noisy: Array, sigma: Array, weights: Array | None) -> tuple[Array, Faults]:
    counts = or_ones(weights, x)[None]
    origin = jax.lax.stop_gradient(x[jnp.argmax(counts)])[None]

    def block(queries: Array) -> Array:
        squares = direct_sq_distances(queries, x)
        # Less the nearest before dividing: the rounding of a huge logit alone would overflow the exponential.
        nearest = jax.lax.stop_gradient(jnp.where(counts > 0, squares, jnp.inf).min(1, keepdims=True))
        logits = (nearest - squares) / (2 * sigma**2)
        shares = counts * jax.nn.softmax(logits, where=counts > 0)
        return origin + matmul(shares / shares.sum(1, keepdims=True), x - origin)

    faults = [*row_faults(x=x, noisy=noisy), *positive(sigma=sigma), *weight_faults(weights)]
    return map_blocks(block, noisy, block_size(len(x))), faults


@checked()
def _score(noisy: Array, denoised: Array, sigma: Array) -> tuple[Array, Faults]:
    return (denoised - noisy) / sigma**2, [*non_finite(noisy=noisy, denoised=denoised), *positive(sigma=sigma)]
