import jax.numpy as jnp
import numpy as np

from dimred._core import Record
from dimred._core.newton import minimum
from tests.oracles import normal


class Bowls(Record):
    """Quadratic bowls, whose gradients carry an error that their curvature does not show, as rounding does."""

    centers: np.ndarray

    def value(self, point):
        return 5 + ((point - self.centers) ** 2).sum(0) / 2

    def gradient(self, point):
        return point - self.centers + 3e-5 * jnp.sin(jnp.floor(1e7 * point))


def test_noise_in_a_last_step_does_not_undo_convergence():
    centers = np.float32(0.1 * normal(2, 2000))
    end = minimum(Bowls(centers), jnp.zeros_like(centers), 1000)
    np.testing.assert_allclose(end.point, centers, atol=2e-4)
    assert end.converged[end.radius == 0].all()
    assert (end.radius == 0).sum() > 20
