import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs

from dimred.pairwise import _pruned, knn
from dimred.pairwise._partition import partition
from tests.oracles import normal

N, WIDTH, K = 16_001, 6, 7  # enough rows for the search to skip some


def blobs(**options):
    return make_blobs(N, WIDTH, centers=30, random_state=0, **options)[0].astype(np.float32)


def flat(n_axes):
    return np.pad(normal(N, n_axes), ((0, 0), (0, WIDTH - n_axes)))


def changed(x, rows, by):
    x[rows] += by
    return x


KINDS = {
    "clusters": blobs,
    "tight clusters": lambda: blobs(cluster_std=0.001),
    "a line": lambda: flat(1),
    "a plane": lambda: flat(2),
    "no structure": lambda: normal(N, WIDTH),
    "far halves": lambda: changed(flat(3), slice(8000), 1e4),
    "an outlier": lambda: changed(flat(3), 77, 1e7),
    "tiny": lambda: blobs() * np.float32(1e-9),
    "a lattice": lambda: np.round(4 * flat(3)) * np.float32(0.1),
    "all equal": lambda: np.ones((N, WIDTH), np.float32),
}


@pytest.mark.parametrize("with_queries", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_many_rows_have_the_neighbours_of_a_tree(kind, with_queries):
    x = KINDS[kind]()
    queries = x[:8003] + (x[1:8004] - x[:8003]) / 10 if with_queries else None
    found, asking = knn(x, K, queries=queries), queries if with_queries else x
    indices = np.asarray(found.indices)
    expected = KDTree(x).query(asking, K + 1)[0]
    np.testing.assert_allclose(found.distances, expected[:, :-1] if with_queries else expected[:, 1:], rtol=5e-5)
    np.testing.assert_allclose(found.distances, np.linalg.norm(x[indices] - asking[:, None], axis=2), rtol=1e-5)
    assert (np.diff(np.sort(indices if with_queries else np.c_[indices, np.arange(N)])) > 0).all()


def test_a_block_of_a_plane_is_settled_from_a_part_of_the_rows():
    x = jnp.asarray(flat(2))
    ids = partition(x)
    own = ids[40] % N
    (_, doubtful), share = jax.jit(_pruned._search_block, static_argnums=4)(x, _pruned._blocks(x, ids), x[own], own, K)
    assert share < 0.25
    assert not doubtful.any()


@given(st.integers(0, 1000), st.sampled_from([0, 3, 1e4]), st.sampled_from([1e-4, 1, 1e4]))
def test_no_row_is_nearer_than_its_blocks_bound(seed, offset, scale):
    x = (scale * (normal(512, 3, seed=seed) + offset * (np.arange(512) // 128)[:, None])).astype(np.float32)
    origin = jnp.asarray(x[:128]).mean(0, keepdims=True)
    least = _pruned._blocks(jnp.asarray(x), jnp.arange(512).reshape(4, 128)).least_distances(origin, x[:128] - origin)
    true = cdist(x, x[:128]).reshape(4, 128, 128).min(1)
    assert (np.asarray(least) <= true).all()
    assert offset < 1e4 or (np.asarray(least)[1:] > 0.99 * true[1:]).all()


def test_many_rows_under_vmap_with_a_gradient_and_with_nan():
    x = np.stack([blobs(), changed(blobs(), 5, np.nan)])

    def total(x):
        found = knn(x, K)
        return (found.distances[0] ** 2).sum(), found

    gradient, found = jax.vmap(jax.grad(total, has_aux=True))(x)
    assert found.ok.tolist() == [True, False]
    np.testing.assert_allclose(gradient[0, 0], 2 * (x[0, 0] - x[0][KDTree(x[0]).query(x[0, 0], K + 1)[1]]).sum(0), 1e-4)
