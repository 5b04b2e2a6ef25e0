"""Tests that need four devices. `test_sharding.py` runs them in a process that has them."""

import math
import re

import jax
import numpy as np
import pytest
from jax.sharding import AxisType, NamedSharding, PartitionSpec

import dimred
from dimred import kernels, pairwise
from tests.oracles import normal
from tests.scale.sharded_calls import CALLS, LABELS, ROWS, WEIGHTS, N

PLAIN = ROWS, LABELS, WEIGHTS
BOTH_KINDS = pytest.mark.parametrize("kind", [AxisType.Explicit, AxisType.Auto], ids=["explicit", "auto"])


def shard(tree, kind=AxisType.Explicit, shape=(4,), axis="rows"):
    mesh = jax.make_mesh(shape, ("rows", "other")[: len(shape)], (kind,) * len(shape))
    return jax.device_put(tree, NamedSharding(mesh, PartitionSpec(axis)))


def assert_close(actual, expected, tolerance=1e-4):
    for ours, theirs in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        assert np.isfinite(theirs).all()
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance * np.abs(theirs).max())


def with_gradient(call):
    def total(*arguments):
        outputs = call(*arguments)
        return sum((output**3).sum() for output in outputs), outputs

    return jax.jit(jax.grad(total, has_aux=True))


def gathered(program):
    """The shapes in one device's program that hold more than one number of every row."""
    shapes = {tuple(map(int, found.split(","))) for found in re.findall(r"\w\[(\d[\d,]*)\]", program.as_text())}
    return {shape for shape in shapes if any(N <= side < N + 16 for side in shape) and math.prod(shape) >= 2 * N}


def test_the_check_sees_a_gather():
    assert gathered(jax.jit(lambda x: x @ x.T).lower(shard(ROWS, AxisType.Auto)).compile())


@pytest.mark.parametrize("name", CALLS)
def test_values_and_gradients_without_a_gather(name):
    function = with_gradient(CALLS[name])
    sharded = shard(PLAIN, AxisType.Auto if list(CALLS).index(name) % 2 else AxisType.Explicit)
    program = function.lower(*sharded).compile()
    (gradient, values), (true_gradient, true_values) = program(*sharded), function(*PLAIN)
    assert_close(values, true_values)
    assert_close(gradient, true_gradient, 1e-3)
    assert gathered(program) == set()


@BOTH_KINDS
@pytest.mark.parametrize("name", ["lda", "kernel_pca", "kmeans", "knn"])
def test_eager_calls_with_plain_labels_and_weights(name, kind):
    outputs = CALLS[name](shard(ROWS, kind), LABELS, WEIGHTS)
    assert_close(outputs, CALLS[name](*PLAIN))
    per_row = [output for output in outputs if isinstance(output, jax.Array) and output.shape[:1] == (N,)]
    assert {output.addressable_shards[0].data.shape[0] for output in per_row} == {N // 4}


@BOTH_KINDS
def test_eager_gradients_and_vmap(kind):
    def total(x, weights):
        return (dimred.pca(x, 2, weights=weights).transform(x) ** 4).mean()

    x, weights = shard((ROWS, WEIGHTS), kind)
    folds = np.stack([WEIGHTS, 2 - WEIGHTS])
    with jax.set_mesh(x.sharding.mesh):  # JAX itself needs this for the eager derivative of a sharded mean
        gradients, batch = jax.grad(total, (0, 1))(x, weights), jax.vmap(total, (None, 0))(x, folds)
    assert_close(gradients, jax.grad(total, (0, 1))(ROWS, WEIGHTS))
    assert_close(batch, jax.vmap(total, (None, 0))(ROWS, folds))


@BOTH_KINDS
@pytest.mark.parametrize("axis", ["rows", "other"])
def test_one_axis_of_two_with_labels_to_encode(axis, kind):
    x, y = ROWS[2:], 10 * LABELS[2:]  # these divide by two, but not by four
    rows, labels = shard((x, y), kind, (2, 2), axis)
    fit, expected = dimred.lda(rows, labels), dimred.lda(x, y)
    assert_close(fit.transform(rows), expected.transform(x))
    np.testing.assert_array_equal(fit.predict(rows), expected.predict(x))
    assert float(fit.score(rows, labels)) == pytest.approx(float(expected.score(x, y)))


def test_more_neighbours_than_a_shard_has_and_duplicates():
    x = normal(4, 10).repeat(3, 0)
    found, expected = pairwise.knn(shard(x), 7), pairwise.knn(x, 7)
    np.testing.assert_array_equal(found.indices, expected.indices)
    assert_close(found.distances, expected.distances)


def test_matrices_of_pairs_and_what_takes_them():
    x = ROWS[::10][:120]
    distances, gram = pairwise.distances(shard(x)), kernels.gram(None, shard(x))
    assert_close((distances, gram), (pairwise.distances(x), kernels.gram(None, x)))
    assert distances.addressable_shards[0].data.shape == gram.addressable_shards[0].data.shape == (30, 120)
    np.testing.assert_array_equal(pairwise.knn(distances, 3, metric="precomputed").indices, pairwise.knn(x, 3).indices)
    fit = dimred.kernel_pca(gram, 2, kernel=kernels.Precomputed())
    assert_close(fit.embedding, dimred.kernel_pca(x, 2).embedding)


def test_approximate_neighbours():
    x = normal(20_000, 4)
    found = pairwise.knn(shard(x), 5, method="approximate")
    expected = pairwise.knn(x, 6, queries=x[:300]).indices[:, 1:]
    assert (np.asarray(found.indices)[:300, :, None] == np.asarray(expected)[:, None]).any(2).mean() > 0.9
    assert found.recall > 0.9


def test_wide_rows_and_sharded_batches():
    x = normal(40, 300) * np.float32(0.9 ** np.arange(300))
    assert_close(dimred.pca(shard(x), 2).components, dimred.pca(x, 2).components)
    assert_close(dimred.pca(shard(x)).truncate(3).components, dimred.pca(x, 3).components)
    assert_close(dimred.pca(map(shard, np.split(ROWS, 2)), 2).components, dimred.pca(ROWS, 2).components)


def test_nan_in_one_shard_is_named():
    x = ROWS.copy()
    x[-1, 0] = np.nan
    for call in (dimred.pca, lambda x: pairwise.knn(x, 3)):
        with pytest.raises(ValueError, match="`x` contains NaN"):
            call(shard(x))
