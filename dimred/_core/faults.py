"""Checks on values, which a jitted core computes and one wrapper reports."""

import functools
import inspect
import warnings
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike

from dimred._core.compiling import brief_jit
from dimred._core.numerics import is_concrete
from dimred._core.results import Record, Result, static
from dimred._core.shards import PerRow, partitioned
from dimred._core.status import INVALID, NOT_OK, DimredWarning, Status

P = ParamSpec("P")
T = TypeVar("T")

_SHRINK = 2.0**-64  # so that no sum of finite numbers overflows


class Fault(Record):
    """The outcome of one check: the flags that it set, and what to tell the user if it set any."""

    status: Array
    values: tuple[Any, ...]
    message: str = static()


Faults = list[Fault]


def fault(flag: Status, found: ArrayLike, message: str = "", *values: ArrayLike) -> Fault:
    """A check that sets `flag` if anything was `found`. `message` is formatted with `values`."""
    return Fault(jnp.any(found).astype(jnp.int32) * int(flag), values, message)


def non_finite(**arguments: Array | None) -> Faults:
    """Check each named argument for NaN and infinity, through its sum, which is quicker to compile and to run."""
    message = "`{}` contains NaN or infinity. Remove or impute those values."
    return [
        fault(Status.NON_FINITE, ~jnp.isfinite((value * _SHRINK).sum()), message.format(name))
        for name, value in arguments.items()
        if value is not None
    ]


def overflow(name: str, squares: Array) -> Fault:
    """Check sums of squares of the argument `name`: one test that finds NaN, infinity and overflow alike."""
    message = f"`{name}` contains NaN or infinity, or values too large to square in {squares.dtype}."
    return fault(Status.NON_FINITE, ~jnp.isfinite(squares), f"{message} Remove, impute or rescale those values.")


def weight_faults(weights: Array | None, name: str = "weights", *, whole: bool = True) -> Faults:
    """Check that `weights` can be read as frequencies. Unless they are the `whole`, they may all be zero."""
    if weights is None:
        return []
    return [
        *non_finite(**{name: weights}),
        fault(Status.INVALID_WEIGHTS, weights < 0, f"`{name}` has negative entries."),
        fault(
            Status.INVALID_WEIGHTS, whole & ~weights.any(), f"The entries of `{name}` are all zero, so nothing counts."
        ),
    ]


def positive(**options: Array | None) -> Faults:
    """Check that each option given is positive and finite."""
    return _option_faults(options, lambda value: value > 0, "be positive and finite")


def within(low: float, high: float, **options: Array | None) -> Faults:
    """Check that each option given is finite and lies in `[low, high]`."""
    rule = f"be finite and at least {low}" if high == jnp.inf else f"lie in [{low}, {high}]"
    return _option_faults(options, lambda value: (value >= low) & (value <= high), rule)


def _option_faults(options: dict[str, Array | None], allowed: Callable[[Array], Array], rule: str) -> Faults:
    faults = []
    for name, value in options.items():
        if value is not None:
            wrong = ~(allowed(value) & jnp.isfinite(value)).ravel()
            message = f"`{name}` must {rule}, but is {{:g}}."
            faults.append(fault(Status.INVALID_OPTION, wrong, message, value.ravel()[wrong.argmax()]))
    return faults


def inherited(name: str, result: Result) -> Faults:
    """Pass on the flags of a result that is used as the argument `name`, without warning a second time."""
    status = jnp.asarray(result.status, jnp.int32)
    message = f"`{name}` was computed from invalid input; its `status` says why."
    return [Fault(status & INVALID, (), message), Fault(status & ~INVALID, (), "")]


def checked(
    *static_names: str, per_row: PerRow = False, brief: bool = False
) -> Callable[[Callable[P, tuple[T, Faults]]], Callable[P, T]]:
    """Jit a core that returns `(value, faults)`, and give back a function that returns the value.

    The faults go into the value's `status`, if it has one. They raise or warn if they are concrete. Invalid input
    multiplies the float outputs by NaN, so that under a trace their derivatives are NaN too. The core may be
    given sharded arrays; `per_row` says which of its outputs stay sharded, as in `partitioned`. A core that
    runs once in a fit, and has no long loop over pairs of rows, is `brief`: see `brief_jit`.
    """

    def decorate(core: Callable[P, tuple[T, Faults]]) -> Callable[P, T]:
        jit: Any = brief_jit if brief else jax.jit

        @functools.partial(jit, static_argnames=static_names)
        @functools.partial(partitioned, per_row=per_row)
        @functools.wraps(core)
        def compiled(*args: P.args, **kwargs: P.kwargs) -> tuple[Any, Array, Faults]:
            value: Any
            value, faults = core(*args, **kwargs)
            status = functools.reduce(jnp.bitwise_or, [each.status for each in faults], jnp.int32(0))
            if isinstance(value, Result):
                status |= value.status
                value = value.replace(status=status)
            # Each output costs time, so the flags leave as one array.
            flags = jnp.stack([status, *(each.status for each in faults)], dtype=jnp.int32)
            bare = [each.replace(status=None) for each in faults]
            return jax.tree.map(lambda leaf: _poison(leaf, status), value), flags, bare

        @functools.wraps(core)
        def call(*args: P.args, **kwargs: P.kwargs) -> T:
            value, flags, faults = compiled(*args, **kwargs)
            if is_concrete(flags) and (found := np.asarray(flags))[0] & NOT_OK:
                _report([each.replace(status=status) for each, status in zip(faults, found[1:], strict=True)])
            return value

        return call

    return decorate


def _poison(leaf: Any, status: Array) -> Any:
    if not jnp.issubdtype(jnp.result_type(leaf), jnp.floating):
        return leaf
    return leaf * jnp.where(status & INVALID != 0, jnp.nan, 1.0)


def _report(faults: Faults) -> None:
    def messages(flags: int) -> list[str]:
        found = [each for each in faults if each.message and int(each.status) & flags]
        return [each.message.format(*(jax.lax.stop_gradient(value).item() for value in each.values)) for each in found]

    if invalid := messages(INVALID):
        raise ValueError(invalid[0])
    for message in messages(NOT_OK):
        warnings.warn(message, DimredWarning, stacklevel=_frames_to_caller())


def _frames_to_caller() -> int:
    packages = [frame.frame.f_globals.get("__name__", "").partition(".")[0] for frame in inspect.stack(0)]
    return len(packages) - packages[::-1].index("dimred")
