import jax
import numpy as np
import pytest

from dimred._core import brief_jit, checked, non_finite


@pytest.mark.parametrize("inside", [lambda f: f, jax.jit, lambda f: jax.jit(jax.checkpoint(f))])
def test_a_brief_program_runs_eagerly_and_inside_any_other(inside):
    power, x = brief_jit(lambda x, n: x**n, "n"), np.float32([1, 2, 3])
    # A constant argument says nothing of the trace that the call is made in.
    found = jax.vmap(jax.value_and_grad(inside(lambda x: power(x, 3) + power(2.0, 2))))(x)
    np.testing.assert_allclose(found, [x**3 + 4, 3 * x**2])
    assert inside(lambda: power(2.0, 2))() == 4


@pytest.mark.parametrize("brief", [False, True])
@pytest.mark.parametrize("size", [3, 100_003])
def test_the_sum_that_finds_nan_passes_the_largest_numbers(size, brief):
    check, x = checked(brief=brief)(lambda x: (x[0], non_finite(x=x))), np.full(size, np.finfo(np.float32).max)
    assert check(x) == x[0]
    for wrong in ([np.nan, 0], [np.inf, 0], [np.inf, -np.inf]):
        with pytest.raises(ValueError, match="`x` contains NaN or infinity"):
            check(np.r_[x, np.float32(wrong)])
