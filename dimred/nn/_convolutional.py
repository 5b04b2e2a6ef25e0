"""Modules for images, which are n×h×w or n×h×w×c, of any size."""

import math
from typing import Any

import flax.linen as linen
import jax
import jax.numpy as jnp
from jaxtyping import Array

from dimred.nn._dense import INITIALIZER, Activation, Mirrored, Shape, activate, dense, flatten


class ConvEncoder(Mirrored):
    """3×3 convolutions that each halve the image, rounding up, and a dense layer to the codes.

    Attributes:
        features: The number of codes.
        channels: The channels after each halving.
        activation: A name in `jax.nn`, or a function.
        residual: Whether a residual block follows each halving.
    """

    features: int
    channels: Shape = (16, 32)
    activation: Activation = "gelu"
    residual: bool = False

    def __call__(self, x: Array) -> Array:
        """Encode a batch of images."""
        return self._descend(x)[0]

    @linen.nowrap
    def mirror(self, shape: Shape) -> linen.Module:
        """The matching `ConvDecoder`."""
        return ConvDecoder(shape, self.channels, self.activation, self.residual)

    @linen.compact
    def _descend(self, x: Array) -> tuple[Array, tuple[Array, ...]]:
        x = x.reshape(len(x), *_with_channels(x.shape[1:]))
        levels = []
        for channels in self.channels:
            x = activate(self.activation, _convolution(channels, 2)(x))
            x = _residual_block(x, self.activation) if self.residual else x
            levels.append(x)
        return dense(self.features)(flatten(x)), tuple(levels)


class UNetEncoder(ConvEncoder):
    """A `ConvEncoder` that also hands each level's feature maps to the decoder.

    Those skips bypass the bottleneck, so the codes no longer determine the reconstruction. Use it to denoise.
    """

    def __call__(self, x: Array) -> tuple[Array, tuple[Array, ...]]:  # type: ignore[override]
        """The codes, and the skips from the finest level to the coarsest."""
        return self._descend(x)


class ConvDecoder(linen.Module):
    """A dense layer to the coarsest level, then convolutions that each double the image and crop it to its size.

    Given the skips of a `UNetEncoder`, it is the second half of a U-Net.

    Attributes:
        shape: That of one image.
        channels: Those of the encoder, from the finest level to the coarsest.
        activation: A name in `jax.nn`, or a function.
        residual: Whether a residual block precedes each doubling.
    """

    shape: Shape
    channels: Shape = (16, 32)
    activation: Activation = "gelu"
    residual: bool = False

    @linen.compact
    def __call__(self, z: Array, skips: tuple[Array, ...] | None = None) -> Array:
        """Decode a batch of codes."""
        height, width, colors = _with_channels(self.shape)
        levels = [(-(-height // 2**i), -(-width // 2**i), c) for i, c in enumerate((colors, *self.channels))]
        x = dense(math.prod(levels[-1]))(z).reshape(len(z), *levels[-1])
        for level in reversed(range(len(self.channels))):
            x = activate(self.activation, x)
            x = _residual_block(x, self.activation) if self.residual else x
            x = x if skips is None else jnp.concatenate([x, skips[level]], axis=3)
            x = _doubled(x, *levels[level])
        return x.reshape(len(z), *self.shape)


def _with_channels(shape: Shape) -> Shape:
    if len(shape) not in (2, 3):
        raise ValueError(
            f"A convolutional module needs images, n×h×w or n×h×w×c, but each sample has shape {tuple(shape)}. "
            "Use `x.reshape(-1, height, width)`."
        )
    return (*shape, 1)[:3]


def _convolution(channels: int, stride: int = 1, start: Any = INITIALIZER) -> linen.Conv:
    # Padding of 1 on each side puts output i over input 2i at odd and even sizes alike, where `_doubled` expects it.
    product = _by_patches if jax.default_backend() == "cpu" else None
    return linen.Conv(channels, (3, 3), stride, padding=1, kernel_init=start, conv_general_dilated=product)


def _by_patches(x: Array, kernel: Array, strides: Shape, *_: Any, **__: Any) -> Array:
    """The same 3×3 convolution as one matrix product. On a CPU the gradient of `lax.conv` is several times slower."""
    n, height, width, channels = x.shape
    padded = jnp.pad(x, ((0, 0), (1, 1), (1, 1), (0, 0)))
    shifts = [
        jax.lax.slice(padded, (0, i, j, 0), (n, i + height, j + width, channels), (1, *strides, 1))
        for i in range(3)
        for j in range(3)
    ]
    patches = jnp.concatenate(shifts, axis=3)
    return (patches.reshape(-1, 9 * channels) @ kernel.reshape(9 * channels, -1)).reshape(*patches.shape[:3], -1)


def _residual_block(x: Array, activation: Activation) -> Array:
    inner = activate(activation, _convolution(x.shape[3])(x))
    return x + _convolution(x.shape[3], start=linen.initializers.zeros)(inner)


def _doubled(x: Array, height: int, width: int, channels: int) -> Array:
    """Each pixel gives four. A transposed convolution does the same, but multiplies zeros three times in four."""
    n, rows, columns, _ = x.shape
    quads = _convolution(4 * channels)(x).reshape(n, rows, columns, 2, 2, channels)
    return quads.swapaxes(2, 3).reshape(n, 2 * rows, 2 * columns, channels)[:, :height, :width]
