import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs
from sklearn.neighbors import NearestNeighbors

from dimred import Status
from dimred.pairwise import Neighbors, _plan, _refine, knn
from dimred.pairwise._partition import partition
from dimred.pairwise._select import smallest_by_groups, smallest_keys
from tests.oracles import nearest, normal


def manhattan(u, v):
    return jnp.abs(u - v).sum()


@pytest.mark.parametrize("with_queries", [False, True])
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "precomputed", "cityblock"])
def test_every_metric_agrees_with_scipy(metric, with_queries):
    x, queries = normal(1009, 11), normal(37, 11, seed=1) if with_queries else None
    indices, distances = nearest(x, 7, queries, metric.replace("precomputed", "euclidean"))
    if metric == "precomputed":
        x, queries = cdist(x, x), cdist(queries, x) if with_queries else None
    found = knn(x, 7, queries=queries, metric=manhattan if metric == "cityblock" else metric)
    np.testing.assert_allclose(found.distances, distances, rtol=1e-5)
    assert (found.indices == indices).mean() > 0.999


@given(st.integers(0, 1000), st.sampled_from([1, 5, 199]), st.sampled_from([0, 30, 300, 1e4]))
def test_far_clusters_have_the_neighbours_of_float64(seed, k, offset):
    x = normal(200, 20, seed=seed)
    x[100:] += offset
    found = knn(x, k)
    np.testing.assert_allclose(found.distances, nearest(x, k)[1], rtol=5e-5)
    np.testing.assert_allclose(
        found.distances, np.take_along_axis(cdist(x, x), np.asarray(found.indices), 1), rtol=1e-6
    )


@pytest.mark.parametrize("copies", [4, 40])
def test_duplicates_are_neighbours_but_no_row_is_its_own(copies):
    found = knn(normal(10, 3).repeat(copies, 0), 2)
    own = np.arange(10 * copies)[:, None]
    assert not found.distances.any()
    assert (found.indices != own).all()
    assert (found.indices // copies == own // copies).all()


def far_clusters():
    x = normal(6000, 10)
    x[3001:] += 1e4
    return x


HARD = {
    "clusters": lambda: make_blobs(6000, 10, centers=30, random_state=0)[0].astype(np.float32),
    "no structure": lambda: normal(6000, 10),
    "far clusters": far_clusters,
    "duplicates": lambda: normal(30, 10).repeat(200, 0),
    "tiny": lambda: normal(6000, 10) * np.float32(1e-6),
    "wide": lambda: normal(12_007, 100),
}


def true_recall(found, x, queries=None):
    radius = NearestNeighbors().fit(x.astype(np.float64)).kneighbors(queries, found.indices.shape[1])[0][:, -1:]
    return float((found.distances <= radius * (1 + 1e-5)).mean())


@pytest.mark.parametrize("kind", HARD)
def test_the_approximate_search_reaches_its_recall_with_true_distances(kind):
    x = HARD[kind]()
    found = knn(x, 15, method="approximate")
    indices = np.asarray(found.indices)
    assert found.status == Status.APPROXIMATE
    assert true_recall(found, x) >= 0.9
    assert found.recall == pytest.approx(true_recall(found, x), abs=0.03)
    np.testing.assert_allclose(found.distances, np.linalg.norm(x[indices] - x[:, None], axis=2), rtol=1e-5)
    assert (np.diff(found.distances) >= 0).all()
    assert (np.diff(np.sort(np.c_[indices, np.arange(len(x))])) > 0).all()


def test_approximate_queries_under_jit_with_a_gradient():
    x, queries = normal(6000, 10), normal(700, 10, seed=1)

    def total(queries):
        found = knn(x, 5, queries=queries, method="approximate")
        return (found.distances**2).sum(), found

    gradient, found = jax.jit(jax.grad(total, has_aux=True))(queries)
    assert true_recall(found, x, queries) >= 0.9
    np.testing.assert_allclose(gradient, 2 * (queries[:, None] - x[found.indices]).sum(1), atol=1e-4)


def test_a_search_that_falls_short_is_widened(monkeypatch):
    monkeypatch.setattr(_plan, "_AIM", 0.01)
    x = normal(9001, 40)
    found = knn(x, 4, method="approximate")
    assert found.recall == 1
    assert true_recall(found, x) == 1


def test_refining_takes_the_nearest_among_the_neighbours_of_neighbours():
    x, own = normal(300, 5), np.arange(300, dtype=np.int32)
    lists = np.int32([np.random.default_rng(i).permutation(np.delete(own, i))[:6] for i in own])
    squares, indices = jax.jit(_refine.refine)(x, own, lists)
    for i in own:
        candidates = np.setdiff1d(np.union1d(lists[i], lists[lists[i]]), i)
        expected = np.sort(((x[candidates] - x[i]) ** 2).sum(1))[:6]
        np.testing.assert_allclose([squares[i], ((x[indices[i]] - x[i]) ** 2).sum(1)], [expected] * 2, rtol=1e-5)


def test_a_search_that_would_be_wide_is_refined_to_a_higher_recall(monkeypatch):
    x = normal(20_011, 10)
    plain = true_recall(knn(x, 15, method="approximate"), x)
    monkeypatch.setattr(_refine, "_GATHER_COST", 0.1)  # so that it pays as it does for a million rows
    jax.clear_caches()
    found = knn(x, 15, method="approximate")
    jax.clear_caches()
    assert 1 > true_recall(found, x) > plain + 0.01
    assert found.recall == pytest.approx(true_recall(found, x), abs=0.01)


@pytest.mark.parametrize("with_queries", [False, True])
def test_many_clusters_are_regrouped_so_that_the_search_stays_narrow(monkeypatch, with_queries):
    rows = make_blobs(40_006, 64, centers=40, cluster_std=6, random_state=0)[0].astype(np.float32)
    x, queries = (rows[::2], rows[1::2]) if with_queries else (rows, None)
    sample, asking = np.arange(256), x if queries is None else queries
    radii, truth = NearestNeighbors().fit(x.astype(np.float64)).kneighbors(asking[sample], 5)
    split = jax.jit(lambda *given: _plan.plan_search(*given))(x, queries, sample, truth)
    monkeypatch.setattr(_plan, "_LONG_SEARCH", 0)
    regrouped = jax.jit(lambda *given: _plan.plan_search(*given))(x, queries, sample, truth)
    assert regrouped.cost < split.cost / 2
    found = knn(x, 4 + with_queries, queries=queries, method="approximate")
    assert (found.distances[sample] <= radii[:, -1:] * (1 + 1e-5)).mean() > 0.92


def test_the_partition_lists_each_row_once_in_compact_blocks():
    x = np.random.default_rng(0).uniform(size=(5000, 2)).astype(np.float32)
    ids = np.asarray(jax.jit(partition)(x))
    np.testing.assert_array_equal(np.sort(ids.ravel()), np.arange(ids.size))
    assert x[ids % 5000].var(1).sum(1).mean() < x.var(0).sum() / 15


@given(st.integers(0, 1000), st.sampled_from([1, 2, 5, 16]))
def test_the_tuned_selections_equal_a_sort(seed, k):
    values = np.round(normal(128, 3, seed=seed) * 20)
    expected = np.sort(values, axis=0)[:k]
    np.testing.assert_array_equal(jax.jit(smallest_keys, static_argnums=1)(values.astype(np.int32), k), expected)
    found, places = smallest_by_groups(jnp.asarray(values), k, 4)
    np.testing.assert_array_equal(found.T, expected)
    np.testing.assert_array_equal(np.take_along_axis(values, np.asarray(places).T, 0), expected)


def test_a_metric_has_gradients_in_its_parameters():
    x = normal(30, 3)

    def total(scale):
        return knn(x, 2, metric=jax.tree_util.Partial(lambda s, u, v: s * manhattan(u, v), scale)).distances.sum()

    assert jax.grad(total)(2.0) == pytest.approx(float(total(1.0)))


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        (normal(3, 2), {"k": 3}, "`k` is 3, but can be at most 2"),
        (normal(3, 2), {"metric": "l7"}, "`metric` must be one of"),
        (normal(3, 2), {"metric": jnp.subtract}, "`metric` must map two rows to one number"),
        (normal(3, 2), {"metric": lambda u, v: jnp.log(u[0] - v[0])}, "`metric` gave"),
        (normal(3, 2), {"metric": "precomputed"}, "`x` must be square"),
        (normal(3, 3), {"metric": "precomputed"}, "`x` has negative entries"),
        (np.eye(3) + 0.1, {"metric": "precomputed"}, "similarities"),
        (np.eye(3, 2), {"metric": "cosine"}, "`x` has a row of zeros"),
        (normal(3, 2), {"metric": manhattan, "method": "approximate"}, "needs `metric="),
        (normal(3, 2), {"queries": [[np.inf, 0]]}, "`queries` contains NaN or infinity"),
    ],
)
def test_bad_arguments_are_named(x, options, message):
    with pytest.raises(ValueError, match=message):
        knn(x, **{"k": 1, **options})


def test_another_librarys_lists_with_self_matches_and_squares():
    x = normal(50, 3)
    distances, indices = NearestNeighbors(n_neighbors=6).fit(x).kneighbors(x)
    found = Neighbors.from_lists(indices[:, ::-1].astype(np.uint64), distances[:, ::-1] ** 2, squared=True)
    np.testing.assert_array_equal(found.indices, nearest(x, 5)[0])
    np.testing.assert_allclose(found.distances, nearest(x, 5)[1], rtol=1e-5)
    assert Neighbors.from_lists(indices, distances, queries=True).indices.shape == (50, 6)


def test_padding_and_repeats_become_infinite_distances():
    found = Neighbors.from_lists([[1, -1], [3, 2], [0, 0]], [[1, 3.4e38], [np.inf, 2], [4, 4]])
    np.testing.assert_array_equal(found.distances, [[1, np.inf], [2, np.inf], [4, np.inf]])
    np.testing.assert_array_equal(found.indices[:, 0], [1, 2, 0])


def test_bad_lists_are_named():
    with pytest.raises(ValueError, match="swapped"):
        Neighbors.from_lists([[0.5], [0.5]], [[1], [0]])
    with pytest.raises(ValueError, match="`indices` names rows beyond"):
        Neighbors.from_lists([[1], [2]], [[1.0], [1.0]])
    with pytest.raises(ValueError, match="`distances` has negative"):
        Neighbors.from_lists([[1], [0]], [[-1.0], [1.0]])
