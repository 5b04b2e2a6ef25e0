"""Greedy layerwise pretraining."""

import functools
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Array

from dimred._core import static
from dimred.nn._data import Data
from dimred.nn._dense import MLP
from dimred.nn._fitting import Training
from dimred.nn._model import Model, Variables
from dimred.nn._objective import Objective

T = TypeVar("T", bound=Training)


class _Layer(Objective):
    """A shallow autoencoder of the codes that the frozen layers `below` give."""

    outer: Any = None
    frozen: Any = None
    below: Any = static(default=None)

    def inputs(self, x: Array) -> Array:
        return self.below.apply({"params": self.frozen}, self.outer.standardize(x))


def require_stack(model: Model) -> None:
    """Check that the modules are two stacks of layers that mirror each other."""
    encoder, decoder = model.encoder, model.decoder
    plain = all(isinstance(module, MLP) and not module.batch_norm for module in (encoder, decoder))
    if not plain or tuple(encoder.hidden) != tuple(decoder.hidden[::-1]):
        raise ValueError("`pretrain_epochs` needs two `nn.MLP`s that mirror each other, without batch normalisation.")


def pretrained(fit: T, data: Data, epochs: int) -> T:
    """The fit before its first step, with each pair of mirrored layers trained in turn, from the outside in."""
    for level in range(len(fit.model.encoder.hidden) + 1):
        fit = _with_pair(fit, _pair(fit, level)._advanced(data, None, epochs), level)
    return fit


def _names(model: Model, level: int) -> dict[str, str]:
    return {"encoder": f"layer_{level}", "decoder": f"layer_{len(model.encoder.hidden) - level}"}


@functools.partial(jax.jit, static_argnames="level")
def _pair(fit: T, level: int) -> T:
    """The fit of one layer of the encoder and its mirror, with the activations that they have in the stack."""
    whole, model = fit.trainer.objective, fit.model
    encoder, decoder, widths = model.encoder, model.decoder, (*model.encoder.hidden, model.n_components)
    inmost = level == len(encoder.hidden)
    up = encoder.clone(features=widths[level], hidden=(), output=encoder.output if inmost else encoder.activation)
    shallow = model.replace(encoder=up, decoder=decoder.clone(hidden=()), n_components=widths[level])
    objective = whole.replace(model=shallow, penalties={})
    if level:
        width = widths[level - 1]
        down = decoder.clone(features=width, hidden=(), output=decoder.activation)
        shallow = shallow.replace(decoder=down, schema=model.schema.replace(shape=(width,)), logits=False, limited=None)
        below = encoder.clone(features=width, hidden=widths[: level - 1], output=encoder.activation)
        objective = _Layer(shallow, {}, whole.noise, outer=model, frozen=fit.params["encoder"], below=below)
    params = {side: {"layer_0": fit.params[side][name]} for side, name in _names(model, level).items()}
    trainer = fit.trainer.replace(objective=objective, seed=fit.trainer.seed + jnp.uint32(level + 1))
    optimizer_state = trainer.start(Variables(params, fit.statistics)).optimizer
    return fit.replace(params=params, trainer=trainer, optimizer_state=optimizer_state)


def _with_pair(fit: T, pair: T, level: int) -> T:
    layers = {
        side: fit.params[side] | {name: pair.params[side]["layer_0"]} for side, name in _names(fit.model, level).items()
    }
    return fit.replace(params=fit.params | layers, status=fit.status | pair.status)
