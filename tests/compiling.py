"""Cheap compilation, for tests that run hundreds of programs once or twice each, on a few rows."""

import contextlib

import jax
import pytest


@contextlib.contextmanager
def quickly():
    name = "jax_disable_most_optimizations"
    before = jax.config.read(name)
    jax.config.update(name, True)
    try:
        yield
    finally:
        jax.config.update(name, before)


@pytest.fixture(autouse=True, scope="module")
def compile_quickly():
    with quickly():
        yield
