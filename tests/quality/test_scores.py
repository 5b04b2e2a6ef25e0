import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import manifold
from sklearn.neighbors import KNeighborsClassifier

from dimred import quality
from tests.oracles import nearest, normal


@pytest.mark.parametrize(("n", "k"), [(41, 20), (2003, 7)])
def test_ranks_agree_with_scikit_learn(n, k):
    x = normal(n, 12)
    z = x[:, :2] + 0.3 * normal(n, 2, seed=1)
    assert quality.trustworthiness(x, z, k) == pytest.approx(manifold.trustworthiness(x, z, n_neighbors=k), abs=1e-5)
    assert quality.continuity(x, z, k) == pytest.approx(manifold.trustworthiness(z, x, n_neighbors=k), abs=1e-5)


@given(st.integers(0, 1000))
def test_recall_counts_shared_neighbours(seed):
    x = normal(60, 4, seed=seed)
    shared = [len(set(a) & set(b)) for a, b in zip(nearest(x, 5)[0], nearest(x[:, :2], 5)[0], strict=True)]
    assert quality.neighbor_recall(x, x[:, :2], 5) == pytest.approx(np.mean(shared) / 5)


@pytest.mark.parametrize("score", [quality.trustworthiness, quality.continuity, quality.neighbor_recall])
def test_ties_neither_spoil_a_perfect_map_nor_flatter_a_collapsed_one(score):
    x = np.round(normal(200, 3))
    assert score(x, x, 5) == 1
    assert score(normal(200, 3), np.zeros((200, 2)), 5) < 0.6


def test_accuracy_agrees_with_scikit_learn():
    z, queries = normal(300, 2), normal(100, 2, seed=1)
    y, truth = (np.where(rows[:, 0] + normal(len(rows), seed=2) > 0, "yes", "no") for rows in (z, queries))
    theirs = KNeighborsClassifier(5).fit(z, y)
    assert quality.knn_accuracy(z, y, 5) == pytest.approx(theirs.score(None, y))
    truth = np.where(np.arange(100) < 10, "maybe", truth)
    assert quality.knn_accuracy(z, y, 5, queries=queries, query_labels=truth) == pytest.approx(
        theirs.score(queries, truth)
    )


def test_the_names_of_the_classes_do_not_break_ties():
    z, y = normal(100, 2), np.arange(100) % 4
    traced = jax.jit(lambda y: quality.knn_accuracy(z, y, 2, n_classes=4))
    assert traced(y) == traced(3 - y) == quality.knn_accuracy(z, y, 1)


@pytest.mark.parametrize("score", [quality.trustworthiness, quality.neighbor_recall])
def test_memory_is_linear(score):
    x, z = (jax.ShapeDtypeStruct((50_000, width), np.float32) for width in (20, 2))
    assert jax.jit(score).lower(x, z).compile().memory_analysis().temp_size_in_bytes < 50_000**2
