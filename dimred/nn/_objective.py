"""The weighted sum that the trainer minimises."""

from collections.abc import Callable
from typing import Any, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array

from dimred._core import Faults, Record, positive, safe_divide, static, within
from dimred.nn._context import Context, Penalties
from dimred.nn._denoising import MaskingNoise, noise_faults
from dimred.nn._losses import row_losses
from dimred.nn._model import Model, Variables
from dimred.nn._samples import Rows

_MODULES = ("encoder", "decoder")


class Draws(Record):
    """The randomness of one batch: a key for each purpose. The modules get none outside training, which tells them."""

    noise: Array
    codes: Array
    penalties: Array
    encoder: Array | None = None
    decoder: Array | None = None


class Pass(Record):
    """What the modules made of a batch: the codes, the data's own terms for each row, and the new variables."""

    codes: Array
    terms: dict[str, Array]
    variables: Variables


class Objective(Record):
    """The mean reconstruction loss, if there is a decoder, plus the weighted penalties.

    Attributes:
        model: The modules and their units.
        penalties: `{name: (weight, term)}`.
        noise: Corrupts the encoder's input, in the data's units; or `None`.
        width: δ or σ of the loss, in the data's units; or `None`.
        loss: The name of the reconstruction loss.
    """

    model: Model
    penalties: Penalties
    noise: Any = None
    width: Any = None
    loss: str = static(default="squared")

    def weights(self, epoch: Any) -> dict[str, Any]:
        """The weight of each of the data's own terms."""
        return {} if self.model.decoder is None else {"reconstruction": 1}

    def is_warming_up(self, epoch: Any) -> Any:
        """Whether the weights are still on their way to their final values."""
        return False

    def inputs(self, x: Array) -> Array:
        """What the encoder is given for samples in the data's units."""
        return self.model.standardize(x)

    def draw(self, key: Array, size: int, train: bool) -> Draws:
        """The randomness of a batch of that size."""
        return Draws(*jax.random.split(key, 5 if train else 3))

    def forward(self, variables: Variables, x: Array, noisy: Array, draws: Draws) -> Pass:
        """Send `inputs` of the noisy batch through the modules, and compare the result with the samples `x`."""
        codes, skips, variables = self.model.encode(variables, noisy, draws.encoder)
        if self.model.decoder is None:
            return Pass(codes, {}, variables)
        output, variables = self.model.decode(variables, codes, skips, draws.decoder)
        width = 1.0 if self.width is None else self.width / self.model.scale
        losses = row_losses(x if self.model.logits else self.inputs(x), output, self.loss, width)
        return Pass(codes, {"reconstruction": losses}, variables)

    def init(self, key: Array, sample: Rows) -> tuple[Self, Variables]:
        """The modules' first variables, and this objective with whatever depends on them resolved."""
        model, x = self.model, self.inputs(sample.x[:2])
        variables = model.init_encoder(jax.random.fold_in(key, 0), x)
        codes, extra, _ = model.encode(variables, x)
        if codes.shape[1:] != (model.n_components,):
            raise ValueError(f"`n_components` is {model.n_components}, but `encoder` gives {codes.shape[1:]} a row.")
        if model.decoder is not None:
            skips = self.skips(codes, extra)
            variables = model.init_decoder(jax.random.fold_in(key, 1), variables, codes, skips)
            model = model.replace(skips=skips is not None).for_its_decoder(variables, codes, skips)
        noise = self.noise
        if isinstance(noise, MaskingNoise) and noise.fill is None:
            noise = noise.replace(fill=model.mean)
        return self.replace(model=model, noise=noise), variables

    def skips(self, codes: Array, extra: Any) -> Any:
        """What the decoder gets of the encoder's extra output."""
        return extra

    def faults(self) -> Faults:
        """Check the continuous options."""
        weights = {f"penalties[{name!r}][0]": weight for name, (weight, _) in self.penalties.items()}
        return [*within(0, jnp.inf, **weights), *noise_faults(self.noise), *positive(delta=self.width)]

    def evaluate(self, variables: Variables, batch: Rows, draws: Draws, **more: Any) -> tuple[Pass, Context]:
        """One pass over a batch, and the context that the penalties share."""
        model, clean = self.model, self.inputs(batch.x)
        noisy = clean if self.noise is None else self.inputs(self.noise(draws.noise, batch.x).astype(clean.dtype))
        done, y = self.forward(variables, batch.x, noisy, draws), batch.y
        if y is not None and batch.labeled is not None and model.schema.classes is None:
            y = jnp.where(batch.labeled[:, None], (y - model.target_mean[None]) / model.target_scale[None], 0)
        context = Context(
            key=draws.penalties,
            params={name: variables.params[name] for name in _MODULES if name in variables.params},
            x=clean,
            noisy=noisy,
            codes=done.codes,
            y=y,
            labeled=batch.labeled,
            n_classes=len(model.schema.classes) if model.schema.classes else None,
            encode=lambda x: model.encode(variables, x)[0],
        )
        return done, context.replace(**more)

    def contexts(self, variables: Variables, context: Context) -> dict[str, Context]:
        """The context of each penalty, with its own key and parameters."""
        owned = variables.params.get("penalties", {})
        return {
            name: context.replace(key=jax.random.fold_in(context.key, index), own=owned.get(name))
            for index, name in enumerate(sorted(self.penalties))
        }

    def total(self, terms: dict[str, Array], epoch: Any) -> Array:
        """The weighted sum of some of the terms."""
        weights = self.weights(epoch) | {name: weight for name, (weight, _) in self.penalties.items()}
        return jnp.asarray(sum(weights[name] * value for name, value in terms.items()))

    def training_loss(
        self, variables: Variables, batch: Rows, draws: Draws, **more: Any
    ) -> tuple[Array, tuple[dict[str, Array], dict[str, Any], Variables]]:
        """The loss of a batch; its terms; the gradients of the penalties' own losses; and the new variables."""
        done, context = self.evaluate(variables, batch, draws, **more)
        terms, own_losses, own_gradients = {name: rows.mean() for name, rows in done.terms.items()}, {}, {}
        for name, each in self.contexts(variables, context).items():
            term = self.penalties[name][1]
            terms[name] = _scalar(name, term, each)
            if term.own_loss is not None:
                descend = jax.value_and_grad(lambda own, term=term, each=each: term.own_loss(each.replace(own=own)))
                own_losses[f"{name}/own"], own_gradients[name] = descend(each.own)
        total = self.total(terms, context.epoch)
        every = {"loss": total, **terms, **own_losses}
        return total, ({name: every[name] for name in self.training_names}, own_gradients, done.variables)

    def held_out_sums(self, variables: Variables, batch: Rows, key: Array, fresh: Array) -> dict[str, Array]:
        """For each term of the held-out loss, its sum over the `fresh` rows and their number."""
        counted = fresh if batch.labeled is None else fresh & batch.labeled
        labeled = None if batch.labeled is None else counted
        done, context = self.evaluate(
            variables, batch, self.draw(key, len(fresh), False), labeled=labeled, epoch=jnp.inf
        )
        dtype, contexts = done.codes.dtype, self.contexts(variables, context)
        sums = {name: (jnp.where(fresh, rows, 0).sum(), fresh.sum(dtype=dtype)) for name, rows in done.terms.items()}
        for name, (_, term) in self.penalties.items():
            if term.predictive:
                count = counted.sum(dtype=dtype)
                sums[name] = count * _scalar(name, term, contexts[name]), count
        return {name: jnp.stack(pair) for name, pair in sums.items()}

    def held_out_loss(self, sums: dict[str, Array]) -> dict[str, Array]:
        """The entries of the history for the summed `held_out_sums`, at the final weights."""
        means = {name: safe_divide(*pair) for name, pair in sums.items()}
        return {"validation": self.total(means, jnp.inf), **{f"validation/{name}": means[name] for name in means}}

    @property
    def training_names(self) -> list[str]:
        """The entries of the history."""
        kinds = {name: type(term) for name, (_, term) in self.penalties.items()}
        own = [f"{name}/own" for name, kind in kinds.items() if kind.own_loss not in (None, kind.__call__)]
        return ["loss", *self.weights(0.0), *self.penalties, *own]

    @property
    def held_out_names(self) -> list[str]:
        """The further entries that held-out data gives."""
        terms = [*self.weights(0.0), *(name for name, (_, term) in self.penalties.items() if term.predictive)]
        if not terms:
            raise ValueError("None of these terms can be measured on held-out rows, so `validation` cannot be used.")
        return ["validation", *(f"validation/{name}" for name in terms)]


def _scalar(name: str, term: Callable[[Context], Any], context: Context) -> Array:
    value = jnp.asarray(term(context), context.codes.dtype)
    if value.ndim:
        raise ValueError(f"The term {name!r} must give one number, but gives shape {value.shape}. Take its mean.")
    return value
