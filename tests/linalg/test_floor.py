import jax
import numpy as np
import pytest

from dimred.linalg import floor_eigenvalues
from tests.oracles import central_difference, normal, with_spectrum


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"floor": 0.1}, [90, 9, 0.7, 0.3, 0.1]),
        ({"keep": 0.98}, [90, 9, 1 / 3, 1 / 3, 1 / 3]),
        ({"keep": 0.98, "floor": 10}, [90, 10, 10, 10, 10]),
    ],
)
def test_the_eigenvectors_are_kept(options, expected):
    a = with_spectrum([90, 9, 0.7, 0.3, 0])[0]
    np.testing.assert_allclose(floor_eigenvalues(a, **options), with_spectrum(expected)[0], atol=5e-5)


@pytest.mark.parametrize("keep", [None, 0.8])
def test_derivatives_at_ties_on_both_sides_of_the_floor(keep, float64):
    a, direction = with_spectrum([5, 5, 0.1, 0.1, 0.1])[0], np.float64(normal(5, 5) + normal(5, 5).T)

    def floored(t):
        return floor_eigenvalues(a + t * direction, (0.5 if keep is None else 0.01) + t, keep=keep)

    np.testing.assert_allclose(jax.jacrev(floored)(0.0), central_difference(floored, 0.0), atol=1e-7)
