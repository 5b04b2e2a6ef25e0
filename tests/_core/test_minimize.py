import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jax.tree_util import Partial
from scipy import optimize

from dimred._core.minimize import LBFGS, minimize
from tests.oracles import normal, with_spectrum


@jax.value_and_grad
def rosenbrock(x):
    return 1 + (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()


def bowl(matrix, center, height, x):
    gradient = matrix @ (x - center)
    return height + (x - center) @ gradient / 2, gradient


def bowl_solver(condition, tolerance, seed=0, height=1.0, unit=1.0):
    matrix = np.float32(with_spectrum(np.geomspace(1, condition, 12), seed)[0] * height / unit**2)
    center = normal(12, seed=seed) * np.float32(unit)
    return LBFGS(Partial(bowl, matrix, center, np.float32(height)), tolerance, unit), center


def test_it_needs_about_as_many_evaluations_as_scipy(float64):
    start = np.tile([-1.2, 1.0], 5)
    end = minimize(LBFGS(Partial(rosenbrock), 1e-8), jnp.asarray(start), 1000)
    options = {"ftol": 0, "gtol": 1e-8}
    theirs = optimize.minimize(optimize.rosen, start, jac=optimize.rosen_der, method="L-BFGS-B", options=options)
    np.testing.assert_allclose(end.point, 1, atol=1e-7)
    assert end.n_steps < 1.3 * theirs.nfev


@given(st.integers(0, 99), st.integers(-6, 6), st.integers(-6, 6))
def test_the_rule_has_no_units(seed, height, unit):
    solver, center = bowl_solver(100, 1e-3, seed, 10.0**height, 10.0**unit)
    end = minimize(solver, jnp.zeros(12), 200)
    assert solver.converged(end)
    assert np.linalg.norm(end.point - center) < 1e-3 * 10.0**unit


def test_float32_goes_on_below_the_rounding_of_the_value_and_then_stops():
    solver, center = bowl_solver(1000, 0.0)
    end = minimize(solver, jnp.zeros(12), 10_000)
    assert solver.converged(end)
    assert end.n_steps < 200
    np.testing.assert_allclose(end.point, center, atol=1e-5)  # the value alone resolves 3e-4


def test_a_batch_agrees_with_eager_calls():
    starts, solver = jnp.asarray(normal(3, 2)), LBFGS(Partial(rosenbrock), 1e-4)
    ends = jax.vmap(lambda start: minimize(solver, start, 500))(starts)
    np.testing.assert_allclose(ends.point, [minimize(solver, start, 500).point for start in starts], atol=1e-3)
    assert solver.converged(ends).all()


def test_it_backs_out_of_where_the_objective_is_undefined():
    barrier = jax.value_and_grad(lambda x: (100 * x - jnp.log(x)).sum())
    end = minimize(LBFGS(Partial(barrier), 1e-4), jnp.full(3, 5.0), 500)
    np.testing.assert_allclose(end.point, 0.01, rtol=1e-3)


@pytest.mark.parametrize("objective", [lambda x: (x.sum() * jnp.nan, x), lambda x: (1 + x @ x, -x)], ids=["nan", "lie"])
def test_a_broken_objective_ends_soon_and_unconverged(objective):
    solver = LBFGS(Partial(objective), 1e-4)
    end = minimize(solver, jnp.ones(3), 10_000)
    assert end.n_steps < 50
    assert not solver.converged(end)


def test_the_limit_holds_and_float32_stays_float32(float64):
    solver = LBFGS(Partial(rosenbrock), 1e-4)
    end = minimize(solver, jnp.zeros(4, jnp.float32), 5)
    assert end.n_steps == 5
    assert not solver.converged(end)
    assert end.point.dtype == end.residual.dtype == jnp.float32


def test_it_can_stop_once_the_gain_levels_off():
    solver, _ = bowl_solver(1e4, 1e-6)
    early, late = (minimize(solver.replace(least_gain=gain), jnp.zeros(12), 1000) for gain in (0.01, None))
    assert solver.replace(least_gain=0.01).converged(early)
    assert early.n_steps < late.n_steps / 2
    assert early.value - 1 < 0.01 * (early.first_value - 1)
