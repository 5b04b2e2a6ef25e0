"""Fully connected modules."""

import math
from collections.abc import Callable
from typing import Any

import flax.linen as linen
import jax
import jax.numpy as jnp
from jaxtyping import Array

from dimred._core import matmul, one_of, safe_sqrt

Shape = tuple[int, ...]
Activation = str | Callable[[Array], Array] | None

# LeCun's variance, from a uniform draw: Flax's truncated normal one takes twice as long to compile.
INITIALIZER = linen.initializers.lecun_uniform()

_ACTIVATIONS = ("elu", "gelu", "relu", "sigmoid", "silu", "softplus", "tanh")


class Mirrored(linen.Module):
    """An encoder with `features` outputs that knows which decoder suits it."""

    @linen.nowrap
    def mirror(self, shape: Shape) -> linen.Module:
        """The decoder from this encoder's codes back to samples of that shape."""
        raise NotImplementedError


class MLP(Mirrored):
    """Dense layers with an activation between them. Samples of any shape are flattened.

    Attributes:
        features: The width of the output, or the shape of each output sample.
        hidden: The widths of the hidden layers.
        activation: Follows each hidden layer: a name in `jax.nn`, a function, or `None`.
        output: Follows the last layer.
        dropout: The share of hidden units that are dropped in training.
        batch_norm: Whether to normalise the hidden layers over the batch.
        max_norm: A cap on each layer's operator norm. Without `batch_norm`, the product of the caps and of the
            activations' slopes bounds the Lipschitz constant.
    """

    features: int | Shape
    hidden: Shape = (256, 64)
    activation: Activation = "gelu"
    output: Activation = None
    dropout: float = 0.0
    batch_norm: bool = False
    max_norm: float | None = None

    @linen.compact
    def __call__(self, x: Array, train: bool = False) -> Array:
        """Map a batch of samples."""
        shape = as_shape(self.features)
        product = None if self.max_norm is None else self._capped_product
        x = flatten(x)
        for index, width in enumerate((*self.hidden, math.prod(shape))):
            x = dense(width, name=f"layer_{index}", dot_general=product)(x)
            if index < len(self.hidden):
                if self.batch_norm:
                    x = linen.BatchNorm(not train, momentum=0.9, use_fast_variance=False, name=f"norm_{index}")(x)
                x = linen.Dropout(self.dropout, deterministic=not train)(activate(self.activation, x))
        return activate(self.output, x).reshape(len(x), *shape)

    @linen.nowrap
    def mirror(self, shape: Shape) -> linen.Module:
        """The same hidden layers in reverse, with a linear output and no cap."""
        return MLP(shape, tuple(self.hidden[::-1]), self.activation, None, self.dropout, self.batch_norm)

    @linen.nowrap
    def _capped_product(self, x: Array, kernel: Array, *args: Any, **options: Any) -> Array:
        cap: Any = self.max_norm
        factor = cap / jnp.maximum(operator_norm(kernel), cap)
        return jax.lax.dot_general(x, factor * kernel, *args, **options)


class Linear(MLP):
    """z = Ax + b."""

    hidden: Shape = ()


class Shallow(MLP):
    """z = σ(Wx + b), where σ is `output`. Its mirror is linear; `Shallow(p, output=τ)` as the decoder adds a τ."""

    hidden: Shape = ()
    output: Activation = "sigmoid"


class Head(MLP):
    """Predicts `features` logits or real targets from the codes, linearly unless `hidden` is given."""

    hidden: Shape = ()


class Critic(MLP):
    """One logit for each code, which is to be high for draws from the prior."""

    features: int | Shape = ()
    hidden: Shape = (64, 64)


class Residual(Mirrored):
    """A dense layer to `width`, `depth` blocks h ← h + V·σ(W·norm(h)), and a dense layer to `features`."""

    features: int | Shape
    width: int = 128
    depth: int = 2
    activation: Activation = "gelu"

    @linen.compact
    def __call__(self, x: Array) -> Array:
        """Map a batch of samples."""
        shape = as_shape(self.features)
        x = dense(self.width)(flatten(x))
        for _ in range(self.depth):
            inner = activate(self.activation, dense(self.width)(linen.LayerNorm()(x)))
            x += linen.Dense(self.width, kernel_init=linen.initializers.zeros)(inner)  # a block starts as the identity
        return dense(math.prod(shape))(x).reshape(len(x), *shape)

    @linen.nowrap
    def mirror(self, shape: Shape) -> linen.Module:
        """The same blocks, from the codes to the samples."""
        return self.clone(features=shape)


class Tied(linen.Module):
    """A decoder made of the transposed kernels of a `Linear`, `Shallow` or `MLP` encoder, with biases of its own.

    For a linear encoder this is the gauge B = Aᵀ.

    Attributes:
        activation: Follows each hidden layer.
        output: Follows the last layer.
    """

    activation: Activation = "gelu"
    output: Activation = None

    @linen.compact
    def __call__(self, z: Array, encoder_params: Any) -> Array:
        """Decode a batch of codes to flat samples."""
        depth = sum(name.startswith("layer_") for name in encoder_params)
        if not depth:
            raise ValueError("A `Tied` decoder needs a `Linear`, `Shallow` or `MLP` encoder.")
        for index in reversed(range(depth)):
            kernel = encoder_params[f"layer_{index}"]["kernel"]
            bias = self.param(f"bias_{index}", linen.initializers.zeros, kernel.shape[:1], kernel.dtype)
            z = activate(self.activation if index else self.output, z @ kernel.T + bias[None])
        return z


class GaussianEncoder(Mirrored):
    """q(z|x) = N(m, diag v) from one of the built-in encoders, whose output is made twice as wide.

    log v is clipped to ±20, so that v is finite whatever the size of the input.
    """

    body: Any

    @linen.compact
    def __call__(self, x: Array, train: bool = False) -> tuple[Array, Array]:
        """The mean and the log variance."""
        doubled = self.body.clone(features=2 * self.body.features, parent=self, name="doubled")
        mean, raw = jnp.split(doubled(x, train) if isinstance(doubled, MLP) else doubled(x), 2, axis=1)
        return mean, jnp.clip(raw, -20, 20)

    @linen.nowrap
    def mirror(self, shape: Shape) -> linen.Module:
        """The mirror of the body."""
        return self.body.mirror(shape)


def dense(width: int, **options: Any) -> linen.Dense:
    """A dense layer."""
    return linen.Dense(width, kernel_init=INITIALIZER, **options)


def activate(activation: Activation, x: Array) -> Array:
    """Apply an activation that is given by name, as a function, or as `None` for the identity."""
    if isinstance(activation, str):
        activation = getattr(jax.nn, one_of("activation", activation, *_ACTIVATIONS))
    return activation(x) if callable(activation) else x


def as_shape(features: int | Shape) -> Shape:
    """A width as the shape of a sample."""
    return tuple(features) if isinstance(features, tuple | list) else (features,)


def flatten(x: Array) -> Array:
    """One row for each sample."""
    return x.reshape(len(x), -1)


def operator_norm(matrices: Array) -> Array:
    """The largest singular value of each matrix in the last two axes, with a finite gradient at ties and at 0."""
    wide = matrices if matrices.shape[-2] <= matrices.shape[-1] else matrices.mT
    return safe_sqrt(jnp.linalg.eigvalsh(matmul(wide, wide.mT))[..., -1])
