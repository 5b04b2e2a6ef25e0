"""The iteration driver: one loop for every iterative method, eager or traced."""

import functools
import time
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike

from dimred._core.compiling import brief_jit
from dimred._core.numerics import batch_max, is_concrete
from dimred._core.results import Record

_FIRST_CALL_STEPS = 10
_SECONDS_A_CALL = 0.25
SECONDS_BEFORE_BAR = 3


class Solver(Record):
    """An iteration's fixed data and its rules. A state is any pytree with an integer field `n_steps`.

    A solver whose best program depends on the state, as a grid must grow with a map, has several stages. Each is
    compiled apart, and in an eager call only if it is reached. A later stage must be able to stand in for an earlier.
    """

    @property
    def n_stages(self) -> int:
        """The number of stages."""
        return 1

    def stage(self, state: Any) -> Array:
        """The stage that `state` calls for."""
        return jnp.int32(0)

    def step(self, state: Any, stage: int) -> Any:
        """The next state, with a larger `n_steps`."""
        raise NotImplementedError

    def done(self, state: Any) -> Array:
        """Whether to stop before the limit on the steps."""
        return jnp.bool_(False)


def iterate(solver: Solver, state: Any, limit: ArrayLike, description: str = "") -> Any:
    """Step until the solver is done or `state.n_steps` reaches `limit`.

    An eager call returns to Python a few times a second, so Ctrl-C works, and shows a progress bar on a terminal or
    in a notebook if it lasts. No derivative passes through the loop: attach one to the solution with `implicit`.
    """
    solver, state = lax.stop_gradient((solver, state))
    running, stage = _poll(solver, state, limit)
    if not is_concrete((running, solver, state)):
        stages = [functools.partial(solver.step, stage=stage) for stage in range(solver.n_stages)]
        return lax.while_loop(
            lambda state: _poll(solver, state, limit)[0],
            lambda state: lax.switch(batch_max(solver.stage(state)), stages, state),
            state,
        )

    from tqdm.auto import tqdm  # takes 30 ms, which a traced call need not pay

    last, stride = int(jnp.asarray(limit)), _FIRST_CALL_STEPS
    steps = int(state.n_steps)
    with tqdm(desc=description, initial=steps, total=last, delay=SECONDS_BEFORE_BAR, leave=False, disable=None) as bar:
        while running:
            started = time.perf_counter()
            state = _advance(solver, state, min(steps + stride, last), int(stage))
            running, stage = _poll(solver, state, limit)
            taken = int(state.n_steps) - steps
            stride = max(1, int(taken * _SECONDS_A_CALL / (time.perf_counter() - started)))
            steps += taken
            bar.update(taken)
    return state


@brief_jit
def _poll(solver: Solver, state: Any, limit: ArrayLike) -> tuple[Array, Array]:
    return (state.n_steps < limit) & ~solver.done(state), solver.stage(state)


@functools.partial(jax.jit, static_argnames="stage")
def _advance(solver: Solver, state: Any, limit: ArrayLike, stage: int) -> Any:
    def proceed(state: Any) -> Array:
        running, wanted = _poll(solver, state, limit)
        return running & (wanted == stage)

    return lax.while_loop(proceed, lambda state: solver.step(state, stage), state)
