"""What a benchmark is. Peers import this too, in environments without JAX."""

import dataclasses
import functools
import importlib
from collections.abc import Callable
from typing import Any

import numpy as np

Arrays = dict[str, np.ndarray]


@dataclasses.dataclass(frozen=True)
class Contestant:
    """One library's way to do a job, with its default settings.

    Attributes:
        name: As it appears in the table.
        load: Imports the library, and returns the function to time. That takes the case's arrays as keywords.
        to_native: Converts an input to the library's own array type, outside the timing.
        prepare: Turns the converted inputs into the function's keywords, outside the timing.
        output: Reads the arrays that are scored from the function's result, outside the timing.
    """

    name: str
    load: Callable[[], Callable[..., Any]]
    to_native: Callable[[np.ndarray], Any] = np.asarray
    output: Callable[[Any], Any] = np.asarray
    prepare: Callable[..., dict[str, Any]] = dict


@dataclasses.dataclass(frozen=True)
class Case:
    """A job, dimred's way and its peers' ways to do it, and one scorer for them all.

    Attributes:
        name: Selects the case on the command line.
        title: Names the job in the table.
        data: Gives the inputs.
        contestants: dimred first.
        scorer: Given the inputs, returns a function from a contestant's output to its scores.
    """

    name: str
    title: str
    data: Callable[[], Arrays]
    contestants: tuple[Contestant, ...]
    scorer: Callable[..., Callable[[np.ndarray], dict[str, float]]]


def ours(call: Callable[..., Any], output: Callable[[Any], Any], **options: Any) -> Contestant:
    """The contestant that runs `call(dimred, **arrays)` to completion."""

    def load() -> Callable[..., Any]:
        import jax

        import dimred

        return lambda **arrays: jax.block_until_ready(call(dimred, **arrays))

    def to_native(array: np.ndarray) -> Any:
        import jax.numpy as jnp

        return jnp.asarray(array).block_until_ready()

    return Contestant("dimred", load, to_native, output, **options)


def peer(name: str, module: str, call: Callable[..., Any], **options: Any) -> Contestant:
    """The contestant that runs `call(module, **arrays)`."""
    return Contestant(name, lambda: functools.partial(call, importlib.import_module(module)), **options)
