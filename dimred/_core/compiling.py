"""`jax.jit` for the programs that run once in a fit, and whose cost is mostly that of compiling them."""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import jax
from jax.extend.core import get_opaque_trace_state

P = ParamSpec("P")
T = TypeVar("T")

# On a CPU these halve the time to compile. Products and sums run as fast, but a loop over all pairs may take twice as
# long. The second option is gone from newer versions of JAX, and the first alone saves a fifth.
_OPTIONS: dict[str, Any] = {"xla_backend_optimization_level": 1}
if jax.__version_info__ < (0, 11):
    _OPTIONS["xla_cpu_use_fusion_emitters"] = False

with jax.core.eval_context():
    _EAGER = get_opaque_trace_state()


def brief_jit(function: Callable[P, T], static_argnames: str | tuple[str, ...] = ()) -> Callable[P, T]:
    """`jax.jit`, with a quicker compilation of an eager call. JAX refuses options inside a caller's own program."""
    plain = jax.jit(function, static_argnames=static_argnames)
    brief = jax.jit(function, static_argnames=static_argnames, compiler_options=_OPTIONS)

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        eager = get_opaque_trace_state() == _EAGER and jax.default_backend() == "cpu"
        return (brief if eager else plain)(*args, **kwargs)

    return call
