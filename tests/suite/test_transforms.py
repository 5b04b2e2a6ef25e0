"""Every public function under jit, vmap, grad and jvp."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from tests.compiling import compile_quickly  # noqa: F401
from tests.oracles import central_difference, normal
from tests.suite.case import ROWS
from tests.suite.registry import assert_close, cases, scalar

OTHER_ROWS = ROWS + 0.3 * normal(*ROWS.shape, seed=1)
DIRECTION = normal(*ROWS.shape, seed=2).astype(np.float64)


@cases()
def test_jit_and_vmap_agree_with_eager_calls(case):
    batch = jnp.stack([ROWS, OTHER_ROWS])
    expected = np.stack([case.call(x) for x in batch])
    assert_close(case, jax.jit(case.call)(batch[0]), expected[0])
    assert_close(case, jax.vmap(case.call)(batch), expected)


@cases(lambda case: case.derivative == "smooth")
def test_both_modes_agree_with_finite_differences(case, float64):
    x, total = jnp.asarray(ROWS, jnp.float64), scalar(case)
    expected = central_difference(jax.jit(total), x, DIRECTION)
    assert expected != 0
    np.testing.assert_allclose(jax.jvp(total, (x,), (DIRECTION,))[1], expected, rtol=1e-5)
    gradients = jax.jit(jax.vmap(jax.grad(total)))(jnp.stack([x, OTHER_ROWS]))
    np.testing.assert_allclose((gradients[0] * DIRECTION).sum(), expected, rtol=1e-5)


@cases(lambda case: case.derivative == "smooth")
def test_second_derivatives_agree_with_finite_differences(case, float64):
    x, gradient = jnp.asarray(ROWS, jnp.float64), jax.grad(scalar(case))
    both = jax.jit(lambda x: jax.jvp(gradient, (x,), (DIRECTION,)))
    assert_close(case, both(x)[1], central_difference(lambda x: both(x)[0], x, DIRECTION), 1e-4)


@cases(lambda case: case.derivative == "zero")
def test_counts_have_zero_derivatives(case):
    assert not jax.grad(scalar(case))(ROWS).any()
    assert jax.jvp(scalar(case), (ROWS,), (OTHER_ROWS,))[1] == 0


@cases(lambda case: case.derivative == "refused")
def test_a_meaningless_derivative_is_refused(case):
    with pytest.raises(ValueError, match="derivative reached an SNE map"):
        jax.jit(jax.grad(case.call))(ROWS)
    with pytest.raises(TypeError, match="forward-mode"):
        jax.jvp(case.call, (ROWS,), (OTHER_ROWS,))


@cases()
def test_every_product_asks_for_full_precision(case):
    function = case.call if case.derivative == "refused" else jax.value_and_grad(scalar(case))
    products = [line for line in jax.jit(function).lower(ROWS).as_text().splitlines() if "dot_general" in line]
    assert [line for line in products if "HIGHEST" not in line] == []
