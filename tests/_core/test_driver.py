import io
import sys

import jax
import jax.numpy as jnp
import numpy as np

from dimred._core import Record, Solver, conjugate_gradients, driver, implicit, iterate, solve_definite
from tests.oracles import normal, with_spectrum


class Count(Record):
    value: jax.Array
    n_steps: jax.Array


class Climb(Solver):
    """Adds 1 up to 5, and 10 from there on."""

    target: jax.Array
    n_stages = 2

    def stage(self, state):
        return (state.value >= 5).astype(jnp.int32)

    def step(self, state, stage):
        return Count(state.value + 10**stage, state.n_steps + 1)

    def done(self, state):
        return state.value >= self.target


def climb(target, limit=100):
    end = iterate(Climb(target), Count(jnp.int32(0), jnp.int32(0)), limit)
    return jnp.stack([end.value, end.n_steps])


def test_eager_and_traced_loops_stop_alike():
    targets, expected = jnp.array([3, 200, 10**6]), [[3, 3], [205, 25], [955, 100]]
    np.testing.assert_array_equal([climb(target) for target in targets], expected)
    np.testing.assert_array_equal([jax.jit(climb)(target) for target in targets], expected)
    np.testing.assert_array_equal(jax.vmap(climb)(targets), expected)


def test_a_long_eager_call_shows_a_bar_on_a_terminal_only(monkeypatch):
    monkeypatch.setattr(driver, "SECONDS_BEFORE_BAR", 0)
    for terminal in (True, False):
        stream = io.StringIO()
        stream.isatty = lambda terminal=terminal: terminal
        monkeypatch.setattr(sys, "stderr", stream)
        climb(jnp.int32(200))
        assert ("/100" in stream.getvalue()) == terminal


def test_implicit_derivatives_of_a_cube_root(float64):
    def root(a):
        return implicit(lambda s, a: s**3 - a, jnp.cbrt(a), a, solve_definite).sum()

    a = jnp.array([1.0, 8.0])
    np.testing.assert_allclose(jax.grad(root)(a), a ** (-2 / 3) / 3)
    np.testing.assert_allclose(jax.hessian(root)(a), np.diag(-2 / 9 * a ** (-5 / 3)), atol=1e-12)


def test_conjugate_gradients_solve_or_give_nan():
    a, rhs = with_spectrum(np.geomspace(1, 100, 30))[0].astype(np.float32), jnp.asarray(normal(30, 2))

    def times(v):
        return jnp.matmul(a, v, precision="highest")

    np.testing.assert_allclose(conjugate_gradients(times, rhs), np.linalg.solve(a, rhs), atol=1e-4)
    assert jnp.isnan(conjugate_gradients(times, rhs, max_steps=3)).all()
