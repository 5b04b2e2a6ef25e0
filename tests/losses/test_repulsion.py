import jax
import jax.numpy as jnp
import numpy as np
import pytest
from sklearn.datasets import make_blobs

from dimred.losses._costs import as_cost
from dimred.losses._exact_repulsion import quick_extent, quick_push
from dimred.losses._grid_repulsion import extent, field_of, grid_over
from dimred.losses._split_repulsion import split_over
from tests.oracles import map_cost, normal


def pair_sums(points, z, charges, dof=1.0):
    """Each point's kernel sum over `z`, and its gradient."""
    offsets = np.float64(points)[:, None] - z[None]
    w = 1 / (1 + (offsets**2).sum(2) / dof)
    kernel = charges * w ** ((dof + 1) / 2)
    return kernel.sum(1), -(dof + 1) / dof * np.einsum("ij,ijk->ik", kernel * w, offsets)


@jax.jit
def split(z, cost):
    return split_over(z, extent(z), 24, cost).repulsion(z)


MAPS = {
    "even": lambda: 30 * normal(1001, 3),
    "tight clusters": lambda: make_blobs(1001, 3, centers=5, center_box=(-100, 100), random_state=0)[0],
    "duplicates": lambda: np.repeat(30 * normal(11, 3), 91, 0),
    "an outlier": lambda: np.vstack([10 * normal(1000, 3), [[1e3, 0, 0]]]),
    "flat": lambda: 30 * normal(1001, 3) * [1, 1, 0],
    "less than a block": lambda: 30 * normal(50, 3),
}


@pytest.mark.parametrize("dof", [1.0, 2.0])
@pytest.mark.parametrize("name", MAPS)
def test_the_split_repulsion_is_the_sum_over_pairs(name, dof):
    z = np.float32(MAPS[name]())
    totals, slopes = pair_sums(z, z, 1, dof)
    total = (totals - 1).sum()
    value, gradient = split(z, as_cost("tsne", dof, z.dtype))
    assert value == pytest.approx(np.log(total), abs=2e-3)
    expected = 2 * slopes / total  # next to 0 among duplicates, which do not push each other
    assert np.linalg.norm(gradient - expected) < 0.01 * np.linalg.norm(expected) + 1e-6


@pytest.mark.parametrize("n_axes", [1, 2, 5])
@pytest.mark.parametrize(("name", "dof"), [("tsne", 1.0), ("tsne", 0.5), ("sne", 1.0), ("symmetric_sne", 1.0)])
def test_the_quick_repulsion_holds_up_to_its_extent(name, dof, n_axes):
    n, cost = 1201, as_cost(name, dof, jnp.float32)
    for length in (1e-4, 10, quick_extent(n) * float(cost.width())):
        z = np.float32(length * np.random.default_rng(0).uniform(3, 4, (n, n_axes)))
        expected = map_cost(name, z, np.zeros((n, n)), dof)[1]
        found = jax.jit(quick_push)(z, cost, jnp.full(n, 1 / n))
        assert np.linalg.norm(found - expected) < (0.01 if length > 10 else 1e-4) * np.linalg.norm(expected)


@pytest.mark.parametrize(("n", "n_axes"), [(500, 2), (70_001, 1), (40_001, 2), (60_001, 3)])
def test_the_field_of_few_points_a_cell_and_of_many(n, n_axes):
    random = np.random.default_rng(0)
    z, charges = np.float32(random.uniform(0, 4, (n, n_axes))), np.float32(random.uniform(0, 2, n))

    def on_grid(z, charges):
        return field_of(z, grid_over(extent(z), 24, n_axes, as_cost("tsne", 1, jnp.float32)), charges).with_slopes(z)

    for actual, expected in zip(jax.jit(on_grid)(z, charges), pair_sums(z[-20:], z, charges), strict=True):
        np.testing.assert_allclose(actual[-20:], expected, atol=2e-3 * np.abs(expected).max())


@pytest.mark.parametrize("n_axes", [1, 2, 3])
def test_a_grid_with_less_padding_is_right_within_its_reach(n_axes):
    z = np.float32(np.random.default_rng(0).uniform(0, 5, (500, n_axes)))

    def on_grid(z):
        return field_of(z, grid_over(1.15 * extent(z), 24, n_axes, as_cost("tsne", 1, z.dtype), 7 / 8)).with_slopes(z)

    for actual, expected in zip(jax.jit(on_grid)(z), pair_sums(z, z, 1), strict=True):
        np.testing.assert_allclose(actual, expected, atol=2e-3 * np.abs(expected).max())
