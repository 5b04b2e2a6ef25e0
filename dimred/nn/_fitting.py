"""From a fit's arguments to its first state, and from a finished run to its result."""

import dataclasses
import functools
from typing import Any, Self, TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Array

from dimred._core import (
    Faults,
    Result,
    Status,
    as_count,
    as_key,
    as_option,
    checked,
    fault,
    inherited,
    is_concrete,
    positive,
    safe_divide,
    safe_sqrt,
)
from dimred._core.status import INVALID
from dimred.nn._data import Data
from dimred.nn._dense import flatten
from dimred.nn._epochs import Run, train
from dimred.nn._model import Model, Variables, takes
from dimred.nn._objective import Objective
from dimred.nn._samples import Rows
from dimred.nn._sharding import jit_on_mesh
from dimred.nn._survey import Survey
from dimred.nn._trainer import State, Trainer, validate
from dimred.projection._linear import no_variance
from dimred.stats._moments import Moments, measured

_FEWEST_EPOCHS = 10
_ROOM = 8192  # epochs


class Training(Result):
    """The outcome of the trainer.

    Attributes:
        params: Those of the modules under `"encoder"` and `"decoder"`, and the penalties' own under `"penalties"`.
            With held-out data they are from the epoch with the least held-out loss.
        statistics: The modules' other Flax collections, such as batch statistics.
        history: Each term's mean over each epoch, before its weight, and their weighted sum `"loss"`; with held-out
            data also `"validation"` and `"validation/<term>"`. Epochs that did not run hold NaN.
        n_epochs: The epochs that ran.
        n_steps: The steps that led to `params`.
        residual: The relative change of the loss over the last epoch.
    """

    params: dict[str, Any] = dataclasses.field(repr=False)
    statistics: dict[str, Any] = dataclasses.field(repr=False)
    history: dict[str, Array] = dataclasses.field(repr=False)
    n_epochs: Array
    n_steps: Array
    residual: Array
    optimizer_state: tuple[Array, ...] = dataclasses.field(repr=False)
    trainer: Trainer = dataclasses.field(repr=False)

    @property
    def model(self) -> Model:
        """The modules `encoder` and `decoder`, and the `mean` and `scale` that standardise their samples."""
        return self.trainer.objective.model

    @property
    def _variables(self) -> Variables:
        return Variables(self.params, self.statistics)

    def _advanced(self, data: Data, held_out: Rows | None, epochs: int) -> Self:
        """The same fit after more epochs, on data that has been checked."""
        names = [*self.trainer.objective.training_names]
        least = None
        if held_out is not None:
            names += self.trainer.objective.held_out_names
            least = validate(self.trainer, self._variables, held_out)["validation"]
        length = len(self.history.get("loss", ())) + epochs
        # In an eager call the history has room to spare, so that another number of epochs reuses the program.
        run = _open(self, least, tuple(names), max(length, _ROOM) if is_concrete(self) else length)
        return _close(self, train(self.trainer, run, data, held_out, epochs, type(self).__name__), length)


T = TypeVar("T", bound=Training)


def begin(
    kind: type[T],
    key: Array,
    data: Data,
    objective: Objective,
    optimizer: Any,
    learning_rate: Any,
    epochs: int | None,
    batch_size: int,
    validation: Any = None,
    patience: int | None = None,
    standardize: bool = True,
    budget: int = 2000,
) -> tuple[T, Rows | None, int]:
    """Check the trainer's options and the data. Give the untrained fit, the held-out rows and the epochs.

    By default the epochs take `budget` steps, or fewer on data so small that it would only be learned by heart.
    """
    if optimizer is not None and not (hasattr(optimizer, "init") and hasattr(optimizer, "update")):
        raise ValueError(f"`optimizer` must be an optax optimiser, such as `optax.adam(1e-3)`, but is {optimizer!r}.")
    if optimizer is not None and learning_rate is not None:
        raise ValueError("`learning_rate` belongs to the default optimiser. Give it to `optimizer` instead.")
    key, batch_size = as_key(key), as_count("batch_size", batch_size)
    epochs = None if epochs is None else as_count("epochs", epochs, least=0)
    patience = 2**31 - 1 if patience is None else as_count("patience", patience)
    rate = as_option("learning_rate", 1e-3 if learning_rate is None else learning_rate, data.schema.dtype)

    held_out, surveys = survey(objective, data, validation)
    size = min(batch_size, data.n_rows)
    n_steps = -(-data.n_rows // size)
    trainer = Trainer(objective, rate, jnp.int32(patience), None, jnp.int32(n_steps), optimizer, size)
    moments = _moments(data) if takes(objective.model.encoder, "covariance") else None
    fit = _start(key, trainer, surveys, *data.sample(), moments, kind, bool(standardize))
    return fit, held_out, max(-(-budget // max(n_steps, 4)), _FEWEST_EPOCHS) if epochs is None else epochs


def survey(objective: Objective, data: Data, validation: Any) -> tuple[Rows | None, dict[str, Survey]]:
    """The held-out rows, and a survey of them and of the training rows."""
    held_out = None if validation is None else data.schema.held_out(validation)
    if held_out is not None and held_out.y is None and data.schema.has_labels:
        raise ValueError("The fit has labels, so `validation` must be the pair `(rows, labels)`.")
    parts = {"x": data} if held_out is None else {"x": data, "validation": Data(data.schema, held_out)}
    surveys = {name: part.survey(objective.model.logits) for name, part in parts.items()}
    for name, (_, term) in objective.penalties.items():
        if term.n_rows not in (None, data.n_rows):
            raise ValueError(f"The term {name!r} was made for {term.n_rows} training rows, but `x` has {data.n_rows}.")
    return held_out, surveys


def survey_faults(surveys: dict[str, Survey]) -> Faults:
    """Check each surveyed argument."""
    return [each for name in sorted(surveys, reverse=True) for each in surveys[name].faults(name)]


def _moments(data: Data) -> Moments:
    parts = (measured(flatten(rows.x), None, _as_weights(counted, rows)) for rows, counted in data.windows())
    return functools.reduce(Moments.merge, parts)


def _as_weights(counted: Array | None, rows: Rows) -> Array | None:
    return None if counted is None else counted.astype(rows.x.dtype)


def _in_units(model: Model, found: Survey, moments: Moments | None, standardize: bool) -> Model:
    """The model with the centre and the scale of the data, or with 0 and 1."""

    def deviation(variance: Array) -> Array:
        return jnp.where((variance == 0) | (not standardize), 1, safe_sqrt(variance))

    model = model.replace(
        mean=standardize * found.x.mean.reshape(model.schema.shape), scale=deviation(found.x.variance.mean())
    )
    if found.targets is not None:
        mean, scale = standardize * found.targets.mean, deviation(found.targets.variance)
        model = model.replace(target_mean=mean, target_scale=scale)
    return model if moments is None else model.replace(covariance=moments.covariance / model.scale**2)


@checked("kind", "standardize")
def _start(
    key: Array,
    trainer: Trainer,
    surveys: dict[str, Survey],
    sample: Rows,
    numbers: Array,
    moments: Moments | None,
    kind: type[T],
    standardize: bool,
) -> tuple[T, Faults]:
    model = _in_units(trainer.objective.model, surveys["x"], moments, standardize)
    trainer, state, faults = _initialize(
        key, trainer.replace(objective=trainer.objective.replace(model=model)), sample, numbers
    )
    variables, zero = state.variables, jnp.zeros_like(model.scale)
    fit = kind(variables.params, variables.statistics, {}, state.n_steps, state.n_steps, zero, state.optimizer, trainer)
    faults = [*survey_faults(surveys), *positive(learning_rate=trainer.learning_rate), *faults]
    return fit, [*faults, no_variance(surveys["x"].x.variance.sum())]


@jit_on_mesh
def _initialize(key: Array, trainer: Trainer, sample: Rows, numbers: Array) -> tuple[Trainer, State, Faults]:
    for_modules, for_penalties, for_steps = jax.random.split(key, 3)
    objective, variables = trainer.objective.init(for_modules, sample)
    faults, owned = objective.faults(), {}
    if objective.penalties:
        _, context = objective.evaluate(
            variables, sample, objective.draw(for_penalties, len(numbers), False), indices=numbers
        )
        for name, each in objective.contexts(variables, context).items():
            term = objective.penalties[name][1]
            owned[name], faults = term.init(each.key, each), [*faults, *term.faults(each)]
    if owned := {name: own for name, own in owned.items() if own is not None}:
        owned = jax.tree.map(lambda leaf: jnp.asarray(leaf, sample.x.dtype), owned)
        variables = variables.replace(params=variables.params | {"penalties": owned})
    trainer = trainer.replace(objective=objective, seed=jax.random.bits(for_steps, (3, 2), jnp.uint32))
    return trainer, trainer.start(variables), faults


@functools.partial(jax.jit, static_argnames=("names", "room"))
def _open(fit: Training, least: Array | None, names: tuple[str, ...], room: int) -> Run:
    state, zero = State(fit._variables, fit.optimizer_state, fit.n_steps), jnp.zeros_like(fit.residual)
    blank = jnp.full(room, jnp.nan, zero.dtype)
    history = dict.fromkeys(names, blank) | {name: blank.at[: len(old)].set(old) for name, old in fit.history.items()}
    invalid = fit.status & INVALID != 0
    best, least = (None, zero) if least is None else (state, jnp.where(jnp.isnan(least), jnp.inf, least))
    return Run(state, best, least, jnp.int32(0), history, fit.n_epochs, jnp.zeros_like(invalid), invalid)


@checked("length")
def _close(fit: T, run: Run, length: int) -> tuple[T, Faults]:
    state = run.state if run.best is None else run.best
    residual = fit.residual
    if len(run.history["loss"]):
        before, last = (run.history["loss"][jnp.maximum(run.n_epochs - back, 0)] for back in (2, 1))
        residual = jnp.where(run.n_epochs > 0, jnp.abs(safe_divide(last - before, last)), 0)
    message = (
        "The loss turned non-finite in epoch {}, so the training stopped and kept the last good parameters. "
        "Lower the learning rate or the penalties' weights, or clip the gradients."
    )
    done = fit.replace(
        params=state.variables.params,
        statistics=state.variables.statistics,
        history={name: values[:length] for name, values in run.history.items()},
        n_epochs=run.n_epochs,
        n_steps=state.n_steps,
        residual=residual,
        optimizer_state=state.optimizer,
    )
    return done, [*inherited("fit", fit), fault(Status.NOT_CONVERGED, run.diverged, message, run.n_epochs + 1)]
