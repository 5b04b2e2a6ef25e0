import jax
import numpy as np
import pytest
import scipy.linalg
import scipy.spatial
from hypothesis import given
from hypothesis import strategies as st

from dimred.linalg import procrustes
from tests.oracles import central_difference, normal


@given(st.integers(0, 999))
def test_agrees_with_scipy(seed):
    z, reference = normal(20, 3, seed=seed), 3 + normal(20, 3, seed=seed + 1)
    fit = procrustes(z, reference, scale=True)
    rotation, _ = scipy.linalg.orthogonal_procrustes(z - z.mean(0), reference - reference.mean(0))
    np.testing.assert_allclose(fit.rotation, rotation, atol=1e-3)
    assert float(fit.disparity) == pytest.approx(scipy.spatial.procrustes(reference, z)[2], abs=1e-5)
    np.testing.assert_allclose(fit.transform(z), fit.embedding, atol=1e-5)


def test_a_mirror_image_is_undone_only_if_that_is_allowed():
    z = normal(20, 2)
    assert procrustes(z[:, ::-1], z).disparity < 1e-10
    assert np.linalg.det(procrustes(z[:, ::-1], z, reflect=False).rotation) == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("points", [[[1, 0], [0, 1], [-1, 0], [0, -1]], [[0, 0], [1, 1], [2, 2], [4, 4]]])
def test_the_derivative_at_tied_and_at_zero_singular_values(points, float64):
    z, direction = np.float64(points), np.float64(normal(4, 2))

    def total(t):
        return (procrustes(z + t * direction, z, reflect=False).embedding * normal(4, 2, seed=1)).sum()

    assert float(jax.grad(total)(0.0)) == pytest.approx(central_difference(total, 0.0), rel=1e-6)
