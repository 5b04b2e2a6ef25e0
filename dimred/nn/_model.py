"""An encoder and its decoder, built in or the user's own, behind one way of calling them."""

import dataclasses
import inspect
import math
from typing import Any

import flax.errors
import flax.linen as linen
import jax
import jax.numpy as jnp
from jaxtyping import Array

from dimred._core import Record, as_count, static
from dimred.nn._dense import MLP, Mirrored, Shape
from dimred.nn._samples import Schema


class Variables(Record):
    """The parameters, and the other Flax collections such as batch statistics, each under `"encoder"` and so on."""

    params: dict[str, Any]
    statistics: dict[str, Any]

    def keeping(self, name: str, statistics: Any) -> "Variables":
        """The same variables, with new statistics for one module."""
        return self.replace(statistics={**self.statistics, name: statistics})


class Model(Record):
    """The modules, and the units that they work in: samples are centred, and divided by one deviation.

    Attributes:
        encoder: Returns the codes, or `(codes, extra)`: a VAE's log variance, otherwise skips for the decoder.
        decoder: `None` if only the encoder is trained.
        schema: What the data looks like.
        logits: Whether the decoder gives logits.
        skips: Whether the decoder reads more than the codes.
        n_components: The number of codes.
        mean: The mean sample.
        scale: The root of the mean variance of the columns.
        covariance: That of the standardised samples, if the encoder asks for it.
        limited: Whether the decoder's range is limited, so that its output must be in the data's own units.
        target_mean: The mean of each real target.
        target_scale: The deviation of each real target.
    """

    encoder: Any = static()
    decoder: Any = static()
    schema: Schema
    n_components: int = static()
    logits: bool = static(default=False)
    skips: bool = static(default=False)
    mean: Any = None
    scale: Any = None
    covariance: Any = None
    limited: Any = None
    target_mean: Any = None
    target_scale: Any = None

    def standardize(self, x: Array) -> Array:
        """Samples in the modules' units."""
        return (x - self.mean[None]) * (1 / self.scale)

    def restore(self, output: Array) -> Array:
        """What `decode` gave, as samples in the data's units."""
        return jax.nn.sigmoid(output) if self.logits else self.mean[None] + self.scale * output

    def encode(self, variables: Variables, x: Array, key: Array | None = None) -> tuple[Array, Any, Variables]:
        """The codes of standardised samples, the extra output, and the new variables. A key means training."""
        output, variables = _apply(self.encoder, variables, "encoder", (x,), key, covariance=self.covariance)
        codes, extra = output if isinstance(output, tuple | list) else (output, None)
        return codes, extra, variables

    def decode(
        self, variables: Variables, z: Array, skips: Any = None, key: Array | None = None
    ) -> tuple[Array, Variables]:
        """Standardised samples or logits, and the new variables."""
        tied = variables.params["encoder"]
        output, variables = _apply(self.decoder, variables, "decoder", _inputs(z, skips), key, encoder_params=tied)
        if math.prod(output.shape[1:]) != math.prod(self.schema.shape):
            raise ValueError(f"`decoder` gives samples of shape {output.shape[1:]}, but `x` has {self.schema.shape}.")
        output = output.reshape(len(z), *self.schema.shape)
        if self.limited is not None and not self.logits:
            output = jnp.where(self.limited, self.standardize(output), output)
        return output, variables

    def init_encoder(self, key: Array, x: Array) -> Variables:
        """The variables of the encoder alone."""
        return _init(self.encoder, Variables({}, {}), "encoder", (x,), key, covariance=self.covariance)

    def init_decoder(self, key: Array, variables: Variables, z: Array, skips: Any) -> Variables:
        """Those of the decoder as well."""
        tied = variables.params["encoder"]
        return _init(self.decoder, variables, "decoder", _inputs(z, skips), key, encoder_params=tied)

    def for_its_decoder(self, variables: Variables, z: Array, skips: Any) -> "Model":
        """The same model, knowing whether the decoder ends in a sigmoid, tanh, ReLU or the like.

        With every parameter made huge, a linear output swings far to both sides, and those cannot.
        """
        if type(self.decoder).__module__.startswith("dimred.") and getattr(self.decoder, "output", None) is None:
            return self

        def huge(leaf: Array) -> Array:
            return 10 * leaf + jnp.cos(jnp.arange(leaf.size, dtype=leaf.dtype)).reshape(leaf.shape)

        probes = [jax.tree.map(lambda leaf, sign=sign: sign * huge(leaf), variables.params) for sign in (1, -1)]
        outputs = jnp.stack([self.decode(variables.replace(params=params), 10 * z, skips)[0] for params in probes])
        return self.replace(limited=outputs.min() >= -1)


def as_encoder(encoder: Any, hidden: Any, n_components: int) -> Any:
    """Convert the options that choose the encoder."""
    if encoder is None:
        widths = MLP.hidden if hidden is None else hidden if hasattr(hidden, "__len__") else (hidden,)
        return MLP(n_components, tuple(as_count("hidden", width) for width in widths))
    if hidden is not None:
        raise ValueError("`hidden` sets the widths of the default encoder, so it has no effect beside `encoder`.")
    return as_module("encoder", encoder)


def as_modules(encoder: Any, decoder: Any, hidden: Any, n_components: int, shape: Shape) -> tuple[Any, Any]:
    """Convert the options that choose both modules. A missing decoder mirrors the encoder, or else the default one."""
    encoder = as_encoder(encoder, hidden, n_components)
    if decoder is None:
        return encoder, (encoder if isinstance(encoder, Mirrored) else MLP(n_components)).mirror(shape)
    return encoder, as_module("decoder", decoder)


def as_module(name: str, module: Any) -> Any:
    """Check a module, and turn the lists in its fields into tuples, because compiled programs are found by its hash."""
    if not isinstance(module, linen.Module):
        raise ValueError(f"`{name}` must be an instance of a Flax Linen module, but is {module!r}.")
    frozen = _frozen(module)
    try:
        hash(frozen)
    except TypeError as error:
        raise ValueError(f"The fields of `{name}` must be hashable: numbers, tuples, functions or modules.") from error
    return frozen


def takes(module: Any, argument: str) -> bool:
    """Whether the module's `__call__` has an argument of that name."""
    return argument in inspect.signature(type(module).__call__).parameters


def _frozen(value: Any) -> Any:
    if isinstance(value, linen.Module):
        names = [field.name for field in dataclasses.fields(value) if field.init and field.name != "parent"]
        return dataclasses.replace(value, **{name: _frozen(getattr(value, name)) for name in names})
    return tuple(map(_frozen, value)) if type(value) in (list, tuple) else value


def _inputs(z: Array, skips: Any) -> tuple[Any, ...]:
    return (z,) if skips is None else (z, skips)


def _keywords(module: Any, train: bool, extras: dict[str, Any]) -> dict[str, Any]:
    """Those of the usual names for the mode, and of `extras`, that the module asks for."""
    modes = dict.fromkeys(("train", "training", "is_training"), train)
    modes |= dict.fromkeys(("deterministic", "use_running_average"), not train)
    return {name: value for name, value in (modes | extras).items() if takes(module, name)}


def _init(module: Any, variables: Variables, name: str, inputs: Any, key: Array, **extras: Any) -> Variables:
    def cast(leaf: Array) -> Array:
        return leaf.astype(inputs[0].dtype) if jnp.issubdtype(leaf.dtype, jnp.floating) else leaf

    found = jax.tree.map(cast, dict(module.init(key, *inputs, **_keywords(module, True, extras))))
    return Variables({**variables.params, name: found.pop("params", {})}, {**variables.statistics, name: found})


def _apply(
    module: Any, variables: Variables, name: str, inputs: Any, key: Array | None, **extras: Any
) -> tuple[Any, Variables]:
    statistics, train = variables.statistics[name], key is not None
    try:
        output, changed = module.apply(
            {"params": variables.params[name], **statistics},
            *inputs,
            rngs=key,  # Flax derives every stream from this one: dropout, and any other that a module names
            mutable=list(statistics) if train else [],
            **_keywords(module, train, extras),
        )
    except (flax.errors.InvalidRngError, flax.errors.ModifyScopeVariableError) as error:
        raise ValueError(
            f"`{name}` draws random numbers or updates its statistics outside training too. Give its `__call__` an "
            "argument `train`, and pass `not train` to its dropout and batch normalisation."
        ) from error
    return output, variables.keeping(name, {**statistics, **changed})
