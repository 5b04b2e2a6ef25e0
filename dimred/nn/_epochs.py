"""The loop over the epochs, with its history, its early stop and its progress bar."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from dimred._core import Record, batch_max, is_concrete
from dimred._core.driver import SECONDS_BEFORE_BAR
from dimred.nn._data import EAGER_ONLY, Data
from dimred.nn._samples import Rows
from dimred.nn._sharding import jit_on_mesh
from dimred.nn._trainer import ORDER, State, Trainer, descend, select, validate

_STEPS_A_CALL = 128  # at least, so that the epochs of small data do not each pay for a return to Python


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


def train(trainer: Trainer, run: Run, data: Data, held_out: Rows | None, epochs: int, description: str) -> Run:
    """Go on for that many epochs, or until the run stops.

    An eager call returns to Python between epochs, so Ctrl-C works, and shows a progress bar on a terminal or in a
    notebook if it lasts. Under a trace the epochs are a `scan`, which unlike `iterate` has a derivative.
    """
    from tqdm.auto import tqdm

    stride = -(-_STEPS_A_CALL * trainer.batch_size // data.n_rows) if data.in_memory else 1
    with tqdm(desc=description, total=epochs, delay=SECONDS_BEFORE_BAR, leave=False, disable=None) as bar:
        while epochs and is_concrete((trainer, run, held_out)):
            if run.stopped:
                return run
            count = min(stride, epochs)
            run = (
                _advance(trainer, run, data.rows, held_out, count)
                if data.in_memory
                else _epoch(trainer, run, data, held_out)
            )
            epochs -= count
            if not bar.disable and is_concrete(run):
                shown = [name for name in ("loss", "validation") if name in run.history]
                bar.set_postfix({name: float(run.history[name][run.n_epochs - 1]) for name in shown}, refresh=False)
                bar.update(count)
    if epochs and not data.in_memory:
        raise ValueError(EAGER_ONLY)
    return _unrolled(trainer, run, data.rows, held_out, jnp.arange(epochs)) if epochs else run


@jit_on_mesh
def _advance(trainer: Trainer, run: Run, rows: Rows, held_out: Rows | None, count: Any) -> Run:
    data, last = Data(trainer.objective.model.schema, rows), run.n_epochs + count
    return lax.while_loop(
        lambda run: (run.n_epochs < last) & ~run.stopped, lambda run: _epoch(trainer, run, data, held_out), run
    )


@jit_on_mesh
def _unrolled(trainer: Trainer, run: Run, rows: Rows, held_out: Rows | None, epochs: Array) -> Run:
    def epoch(run: Run) -> Run:
        return _epoch(trainer, run, Data(trainer.objective.model.schema, rows), held_out)

    @jax.checkpoint
    def unless_stopped(run: Run, _: Array) -> tuple[Run, None]:
        return epoch(run) if held_out is None else lax.cond(batch_max(~run.stopped), epoch, lambda run: run, run), None

    return lax.scan(unless_stopped, run, epochs)[0]


def _epoch(trainer: Trainer, run: Run, data: Data, held_out: Rows | None) -> Run:
    state, finite = run.state, ~run.diverged
    sums = dict.fromkeys(trainer.objective.training_names, jnp.zeros_like(run.least))
    for chunk in data.epoch(trainer.key(ORDER, state.n_steps), trainer.batch_size):
        state, sums, finite = descend(trainer, state, chunk, sums, finite)
        if not data.in_memory and not is_concrete(finite):
            raise ValueError(EAGER_ONLY)
        if not data.in_memory and not finite:
            break
    scores = {} if held_out is None else validate(trainer, state.variables, held_out)
    return _record(trainer, run, state, sums, scores, finite)


@jit_on_mesh
def _record(trainer: Trainer, run: Run, state: State, sums: Any, scores: dict[str, Array], finite: Array) -> Run:
    """Close an epoch: note its losses, keep its state if that is the best yet, and decide whether to go on."""
    best, least, stale = run.best, run.least, run.stale
    if scores:
        better = finite & (scores["validation"] < least)
        best, least = select(better, (state, scores["validation"]), (best, least))
        stale = jnp.where(better | trainer.objective.is_warming_up(trainer.epoch(state)), 0, stale + 1)
    n_steps = jnp.maximum(state.n_steps - run.state.n_steps, 1).astype(least.dtype)
    values = {name: total / n_steps for name, total in sums.items()} | scores
    history = run.history | {
        name: run.history[name].at[run.n_epochs].set(jnp.where(finite, value, jnp.nan))
        for name, value in values.items()
    }
    stopped = ~finite | (stale >= trainer.patience)
    return select(run.stopped, run, Run(state, best, least, stale, history, run.n_epochs + finite, ~finite, stopped))
