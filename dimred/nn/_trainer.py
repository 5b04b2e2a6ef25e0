"""The one trainer: a step, and the steps of an epoch as one loop."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import lax
from jaxtyping import Array

from dimred._core import Record, static
from dimred.nn._batches import Chunk, in_batches
from dimred.nn._model import Variables
from dimred.nn._objective import Draws, Objective
from dimred.nn._samples import Rows
from dimred.nn._sharding import jit_on_mesh, spread

_STEPS, ORDER, _HELD_OUT = range(3)  # the streams of random numbers


class State(Record):
    """Everything that a step changes. The optimiser's state is held as its leaves, which can be saved."""

    variables: Variables
    optimizer: tuple[Array, ...]
    n_steps: Array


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

    def loss(self, params: Any, state: State, chunk: Chunk, draws: Draws, step: Any) -> tuple[Array, Any]:
        """`Objective.training_loss` of one of the chunk's batches."""
        places, objective = chunk.order[step], self.objective
        whole = chunk.numbers is None
        return objective.training_loss(
            state.variables.replace(params=params),
            spread(chunk.rows.take(places)),
            jax.tree.map(lambda leaf: leaf[step], draws),
            indices=places if chunk.numbers is None else chunk.numbers[places],
            epoch=self.epoch(state),
            rows_at=(lambda indices: objective.inputs(spread(chunk.rows.take(indices)).x)) if whole else None,
        )

    def step(self, state: State, chunk: Chunk, draws: Draws, step: Any) -> tuple[State, dict[str, Array]]:
        """One update, and the terms of the loss before it."""
        params = state.variables.params
        loss = functools.partial(self.loss, state=state, chunk=chunk, draws=draws, step=step)
        (value, (terms, own_gradients, variables)), gradients = jax.value_and_grad(loss, has_aux=True)(params)
        if own_gradients:
            gradients["penalties"] |= own_gradients
        inner = jax.tree.unflatten(
            jax.tree.structure(jax.eval_shape(self.transformation.init, params)), state.optimizer
        )
        updates, inner = self.transformation.update(
            gradients, inner, params, value=value, grad=gradients, value_fn=lambda params: loss(params)[0]
        )
        variables = variables.replace(params=optax.apply_updates(params, updates))
        return State(variables, tuple(jax.tree.leaves(inner)), state.n_steps + 1), terms


@jit_on_mesh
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


@jit_on_mesh
def descend(trainer: Trainer, start: State, chunk: Chunk, sums: Any, finite: Array) -> tuple[State, Any, Array]:
    """Take the chunk's steps and add up their terms. If anything turns non-finite, give back the state before them."""

    def step(index: Array, carry: tuple[State, Any]) -> tuple[State, Any]:
        state, terms = trainer.step(carry[0], chunk, draws, index)
        return state, jax.tree.map(jnp.add, carry[1], terms)

    # Drawn for all steps at once: on a CPU each draw is a loop of its own, and those of one step cost a tenth of it.
    keys = jax.vmap(lambda step: trainer.key(_STEPS, step))(
        start.n_steps + jnp.arange(len(chunk.order), dtype=jnp.int32)
    )
    draws = jax.vmap(lambda key: trainer.objective.draw(key, trainer.batch_size, True))(keys)
    end, sums = lax.fori_loop(0, len(chunk.order) if chunk.n_steps is None else chunk.n_steps, step, (start, sums))
    # One check for all steps: a select in each would double its memory traffic. No step has tried the last update.
    last = trainer.loss(end.variables.params, end, chunk, draws, 0)[0]
    finite &= jnp.stack([jnp.isfinite(leaf).all() for leaf in jax.tree.leaves((end.variables, sums, last))]).all()
    return select(finite, end, start), sums, finite


def select(condition: Array, chosen: Any, otherwise: Any) -> Any:
    """One of two pytrees."""
    return jax.tree.map(functools.partial(jnp.where, condition), chosen, otherwise)
