"""The one trainer: the steps of an epoch as one loop, and the loop over the epochs."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import lax
from jaxtyping import Array

from dimred._core import Record, batch_max, is_concrete, static
from dimred._core.driver import _SECONDS_BEFORE_BAR
from dimred.nn._batches import Chunk, in_batches
from dimred.nn._data import EAGER_ONLY, Data
from dimred.nn._model import Variables
from dimred.nn._objective import Objective
from dimred.nn._samples import Rows
from dimred.nn._sharding import partitioned, spread

_STEPS, _ORDER, _HELD_OUT = range(3)  # the streams of random numbers


class State(Record):
    """Everything that a step changes. The optimiser's state is held as its leaves, which can be saved."""

    variables: Variables
    optimizer: tuple[Array, ...]
    n_steps: Array


class Run(Record):
    """A training in progress.

    Attributes:
        state: The last state that was finite.
        best: The state with the least held-out loss, or `None` without held-out data.
        least: That loss.
        stale: The epochs since then.
        history: A value for each epoch, NaN until it has run.
        n_epochs: The epochs that have run.
        diverged: Whether a loss or a parameter has turned non-finite.
        stopped: Whether to go no further.
    """

    state: State
    best: State | None
    least: Array
    stale: Array
    history: dict[str, Array]
    n_epochs: Array
    diverged: Array
    stopped: Array


class Trainer(Record):
    """An objective and the rules for descending it.

    Attributes:
        objective: What is minimised.
        learning_rate: That of the default optimiser.
        patience: The epochs without a lower held-out loss after which to stop.
        seed: All draws follow from this and the number of the step, so a resumed fit goes on as an unbroken one.
        steps_per_epoch: To tell the epoch from the step.
        optimizer: An optax optimiser, or `None` for Adam.
        batch_size: The rows in a step.
    """

    objective: Objective
    learning_rate: Any
    patience: Any
    seed: Any
    steps_per_epoch: Any
    optimizer: Any = static()
    batch_size: int = static()

    @property
    def transformation(self) -> Any:
        """The optimiser. Adam's ε sits under the root, so a training has a derivative where a gradient is 0."""
        chosen = optax.adam(self.learning_rate, eps=0, eps_root=1e-16) if self.optimizer is None else self.optimizer
        return optax.with_extra_args_support(chosen)

    def key(self, stream: int, n_steps: Any = 0) -> Array:
        """The key for one purpose at one step."""
        return jax.random.fold_in(jax.random.wrap_key_data(self.seed[stream], impl="threefry2x32"), n_steps)

    def epoch(self, state: State) -> Array:
        """The epochs that lie behind a state."""
        return (state.n_steps / self.steps_per_epoch).astype(self.objective.model.scale.dtype)

    def start(self, variables: Variables) -> State:
        """The state before the first step."""
        return State(variables, tuple(jax.tree.leaves(self.transformation.init(variables.params))), jnp.int32(0))

    def loss(self, params: Any, state: State, chunk: Chunk, step: Any) -> tuple[Array, Any]:
        """`Objective.training_loss` of one of the chunk's batches."""
        places, objective = chunk.order[step], self.objective
        whole = chunk.numbers is None
        return objective.training_loss(
            state.variables.replace(params=params),
            spread(chunk.rows.take(places)),
            self.key(_STEPS, state.n_steps),
            indices=places if chunk.numbers is None else chunk.numbers[places],
            epoch=self.epoch(state),
            rows_at=(lambda indices: objective.inputs(spread(chunk.rows.take(indices)).x)) if whole else None,
        )

    def step(self, state: State, chunk: Chunk, step: Any) -> tuple[State, dict[str, Array]]:
        """One update, and the terms of the loss before it."""
        params, loss = state.variables.params, functools.partial(self.loss, state=state, chunk=chunk, step=step)
        (value, (terms, own_gradients, variables)), gradients = jax.value_and_grad(loss, has_aux=True)(params)
        if own_gradients:
            gradients["penalties"] |= own_gradients
        inner = jax.tree.structure(jax.eval_shape(self.transformation.init, params)).unflatten(state.optimizer)
        updates, inner = self.transformation.update(
            gradients, inner, params, value=value, grad=gradients, value_fn=lambda params: loss(params)[0]
        )
        variables = variables.replace(params=optax.apply_updates(params, updates))
        return State(variables, tuple(jax.tree.leaves(inner)), state.n_steps + 1), terms


def train(trainer: Trainer, run: Run, data: Data, held_out: Rows | None, epochs: int, description: str) -> Run:
    """Go on for that many epochs, or until the run stops.

    An eager call returns to Python after each epoch, so Ctrl-C works, and shows a progress bar on a terminal or in a
    notebook if it lasts. Under a trace the epochs are a `scan`, which unlike `iterate` has a derivative.
    """
    from tqdm.auto import tqdm

    def one_epoch(run: Run) -> Run:
        state, sums, finite = run.state, None, ~run.diverged
        for chunk in data.epoch(_order_key(trainer, state), trainer.batch_size):
            state, sums, finite = _descend(trainer, state, chunk, sums, finite)
            if not data.in_memory and not is_concrete(finite):
                raise ValueError(EAGER_ONLY)
            if not data.in_memory and not finite:
                break
        scores = {} if held_out is None else validate(trainer, state.variables, held_out)
        return _record(trainer, run, state, sums, scores, finite)

    def unless_stopped(run: Run) -> Run:
        if held_out is None:
            return one_epoch(run)
        return lax.cond(batch_max(~run.stopped), one_epoch, lambda run: run, run)

    with tqdm(
        desc=description, total=epochs, unit="epoch", delay=_SECONDS_BEFORE_BAR, leave=False, disable=None
    ) as bar:
        while epochs and is_concrete(run):
            if run.stopped:
                return run
            run, epochs = one_epoch(run), epochs - 1
            if not bar.disable and is_concrete(run):
                shown = [name for name in ("loss", "validation") if name in run.history]
                bar.set_postfix({name: float(run.history[name][run.n_epochs - 1]) for name in shown}, refresh=False)
                bar.update()
    if not epochs:
        return run
    if not data.in_memory:
        raise ValueError(EAGER_ONLY)
    return lax.scan(lambda run, _: (jax.checkpoint(unless_stopped)(run), None), run, length=epochs)[0]


@partitioned
def validate(trainer: Trainer, variables: Variables, rows: Rows) -> dict[str, Array]:
    """The held-out loss and its terms. Its draws are the same every time, so that epochs can be compared."""
    n, objective = len(rows.x), trainer.objective
    size = min(n, trainer.batch_size)

    def batch(first: Array) -> dict[str, Array]:
        places = in_batches(n, size, 1, first)[0]
        chosen, key = spread(rows.take(places)), trainer.key(_HELD_OUT, first)
        return objective.held_out_sums(variables, chosen, key, places >= first * size)

    sums = lax.map(batch, jnp.arange(-(-n // size), dtype=jnp.int32))
    return objective.held_out_loss({name: pairs.sum(0) for name, pairs in sums.items()})


@partitioned
def _order_key(trainer: Trainer, state: State) -> Array:
    return trainer.key(_ORDER, state.n_steps)


@partitioned
def _descend(trainer: Trainer, start: State, chunk: Chunk, sums: Any, finite: Array) -> tuple[State, Any, Array]:
    """Take the chunk's steps and add up their terms. If anything turns non-finite, give back the state before them."""

    def step(index: Array, carry: tuple[State, Any]) -> tuple[State, Any]:
        state, terms = trainer.step(carry[0], chunk, index)
        return state, jax.tree.map(jnp.add, carry[1], terms)

    if sums is None:
        sums = dict.fromkeys(trainer.objective.training_names, jnp.zeros((), chunk.rows.x.dtype))
    end, sums = lax.fori_loop(0, len(chunk.order) if chunk.n_steps is None else chunk.n_steps, step, (start, sums))
    # One check for all steps: a select in each would double its memory traffic. No step has tried the last update.
    last = trainer.loss(end.variables.params, end, chunk, 0)[0]
    finite &= jnp.stack([jnp.isfinite(leaf).all() for leaf in jax.tree.leaves((end.variables, sums, last))]).all()
    return _select(finite, end, start), sums, finite


@partitioned
def _record(trainer: Trainer, run: Run, state: State, sums: Any, scores: dict[str, Array], finite: Array) -> Run:
    """Close an epoch: note its losses, keep its state if that is the best yet, and decide whether to go on."""
    best, least, stale = run.best, run.least, run.stale
    if scores:
        better = finite & (scores["validation"] < least)
        best, least = _select(better, (state, scores["validation"]), (best, least))
        stale = jnp.where(better | trainer.objective.is_warming_up(trainer.epoch(state)), 0, stale + 1)
    n_steps = jnp.maximum(state.n_steps - run.state.n_steps, 1).astype(least.dtype)
    values = {name: total / n_steps for name, total in sums.items()} | scores
    history = run.history | {
        name: run.history[name].at[run.n_epochs].set(jnp.where(finite, value, jnp.nan))
        for name, value in values.items()
    }
    stopped = ~finite | (stale >= trainer.patience)
    return _select(run.stopped, run, Run(state, best, least, stale, history, run.n_epochs + finite, ~finite, stopped))


def _select(condition: Array, chosen: Any, otherwise: Any) -> Any:
    return jax.tree.map(functools.partial(jnp.where, condition), chosen, otherwise)
