import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dimred._core import redo_rows, require_memory, scan_blocks
from tests.oracles import normal


@given(st.integers(1, 40), st.integers(1, 45))
def test_each_row_counts_once_whatever_the_block_size(n, size):
    x = jnp.asarray(normal(n, 2))

    def total(x):
        doubled, summed = scan_blocks(lambda block, fresh: (2 * block, (block[:, 0] ** 2 * fresh).sum()), x, size)
        return doubled.sum() + summed

    value, gradient = jax.value_and_grad(total)(x)
    np.testing.assert_allclose(value, 2 * x.sum() + (x[:, 0] ** 2).sum(), atol=1e-4)
    np.testing.assert_allclose(gradient, np.c_[2 + 2 * x[:, 0], np.full(n, 2)], atol=1e-5)


@given(st.lists(st.booleans(), min_size=9, max_size=9))
def test_only_the_chosen_rows_are_redone(where):
    x = jnp.arange(1.0, 10.0)
    np.testing.assert_array_equal(redo_rows(jnp.negative, x, 4, jnp.array(where), x), np.where(where, -x, x))


def test_a_matrix_that_cannot_fit_is_refused():
    with pytest.raises(ValueError, match=r"10,000,000 × 10,000,000 matrix needs .* Try less"):
        require_memory(10**7, 10**7, jnp.zeros(1), "Try less.")
