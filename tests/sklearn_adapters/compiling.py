"""Cheap compilation, for tests that run hundreds of programs once or twice each, on a few rows."""

import contextlib
from unittest import mock

import jax
import pytest

# XLA's older code generator, in one piece, takes a fifth of the time. JAX 0.12 no longer has it.
OPTIONS = {"xla_cpu_use_fusion_emitters": False, "xla_cpu_parallel_codegen_split_count": 1}


@contextlib.contextmanager
def quickly():
    """Compile without optimisations. `XLA_FLAGS` would do the same, but to every other test in the process too."""
    with contextlib.ExitStack() as stack:
        name = "jax_disable_most_optimizations"
        stack.callback(jax.config.update, name, jax.config.read(name))
        jax.config.update(name, True)
        if jax.__version_info__ < (0, 11):
            usual = jax._src.compiler.get_compile_options

            def with_options(*args, env_options_overrides=None, **kwargs):
                return usual(*args, env_options_overrides=OPTIONS | (env_options_overrides or {}), **kwargs)

            stack.enter_context(mock.patch("jax._src.compiler.get_compile_options", with_options))
        yield


@pytest.fixture(autouse=True, scope="module")
def compile_quickly():
    with quickly():
        yield
