import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from dimred.pairwise import distances, sq_distances
from dimred.pairwise._distances import typical_row
from tests.oracles import normal


@given(st.integers(0, 1000), st.sampled_from([2, 20]), st.sampled_from([0, 10, 1e4]), st.sampled_from([1e-6, 1, 1e6]))
def test_every_entry_keeps_its_digits(seed, width, offset, scale):
    x = normal(200, width, seed=seed)
    x[100:] += offset
    x[7] = x[3]
    x *= np.float32(scale)
    np.testing.assert_allclose(sq_distances(x), cdist(x, x, "sqeuclidean"), rtol=1e-4)
    np.testing.assert_allclose(distances(x[::3], x), cdist(x[::3], x), rtol=1e-4)


def test_bytes_do_not_overflow():
    assert sq_distances(np.uint8([[0]]), np.uint8([[16]])) == 256


@pytest.mark.parametrize("width", [2, 20])
def test_the_gradient_is_finite_at_distance_zero(width):
    x = normal(5, width).repeat(2, 0)
    offsets = x[:, None] - x[None]
    expected = 2 * (offsets / np.maximum(cdist(x, x), 1e-30)[:, :, None]).sum(1)
    np.testing.assert_allclose(jax.grad(lambda x: distances(x).sum())(x), expected, atol=1e-4)


def test_what_cannot_be_computed_is_refused():
    with pytest.raises(ValueError, match=r"pairwise\.knn"):
        sq_distances(np.zeros((3_000_000, 1), np.float32))
    with pytest.raises(ValueError, match="`x` are too small"):
        sq_distances(normal(5, 2) * 1e-25)
    with pytest.raises(ValueError, match="`y` has 3 columns, but 2"):
        sq_distances(normal(5, 2), normal(5, 3))


@given(st.integers(0, 1000), st.sampled_from([10, 81, 1003]))
def test_a_tenth_of_the_rows_far_away_do_not_move_the_typical_one(seed, n):
    x = normal(n, 3, seed=seed)
    x[seed % n :][: n // 10] = 1e9
    assert np.abs(typical_row(jax.numpy.asarray(x))).max() < 3
