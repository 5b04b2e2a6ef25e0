import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.neighbors import NeighborhoodComponentsAnalysis

from dimred import kernels, losses
from dimred.losses._lmnn import LMNNLoss
from dimred.losses._nca import NCALoss
from dimred.losses._pair_sums import as_labelled
from dimred.metric_learning._impostors import screened
from tests.metric_learning import definitions as plain
from tests.metric_learning.definitions import blobs
from tests.oracles import normal


@given(st.integers(0, 999), st.sampled_from([0.01, 1.0, 30.0]))
def test_nca_is_its_definition_at_any_scale(seed, scale):
    z, y = blobs(40, 10, seed=seed)
    logs = plain.log_chances(scale * z, y)
    assert float(losses.nca(scale * z, y)) == pytest.approx(1 - np.exp(logs).mean(), abs=1e-4)
    assert float(losses.nca(scale * z, y, objective="likelihood")) == pytest.approx(-logs.mean(), rel=1e-4, abs=1e-6)


def test_nca_is_the_objective_of_scikit_learn():
    x, y = blobs(40, 10)
    a = normal(2, 10) / 3
    model = NeighborhoodComponentsAnalysis()
    model.n_iter_ = 1
    value, gradient = model._loss_grad_lbfgs(np.float64(a).ravel(), np.float64(x), y[:, None] == y)
    ours, slope = jax.value_and_grad(lambda a: losses.nca(x @ a.T, y))(a)
    assert float(ours) == pytest.approx(1 - value / 40, rel=1e-5)
    np.testing.assert_allclose(slope.ravel(), -gradient / 40, atol=1e-6)


def test_nca_at_zero_and_with_a_class_of_one():
    y = np.array([-1] * 5 + [1] * 3 + [7])
    chances = np.array([4] * 5 + [2] * 3) / 8
    assert float(losses.nca(np.zeros((9, 2)), y)) == pytest.approx(1 - chances.sum() / 9)
    value, gradient = jax.value_and_grad(lambda z: losses.nca(z, y, objective="likelihood"))(jnp.zeros((9, 2)))
    assert float(value) == pytest.approx(-np.log(chances).sum() / 9)
    assert jnp.isfinite(gradient).all()


def test_the_probabilities_add_up_to_the_chances():
    z, y = blobs(40, 10)
    chances = (losses.nca_probabilities(z) * (y[:, None] == y)).sum(1)
    np.testing.assert_allclose(chances, np.exp(plain.log_chances(z, y)), atol=1e-5)


def test_far_clusters_lose_no_digits():
    z, y = blobs(40, 10)
    z[20:] += 1e4
    targets = plain.targets_of(z, y)
    assert float(losses.nca(z, y)) == pytest.approx(1 - np.exp(plain.log_chances(z, y)).mean(), rel=1e-3)
    np.testing.assert_array_equal(losses.target_neighbors(z, y).indices, targets)
    assert float(losses.lmnn(z, y, targets)) == pytest.approx(sum(plain.triplets(z, y, targets)), rel=1e-3)


@given(st.integers(0, 999), st.floats(0.5, 3))
def test_lmnn_counts_every_triplet(seed, push):
    x, y = blobs(40, seed=seed)
    targets = losses.target_neighbors(x, y)
    np.testing.assert_array_equal(targets.indices, plain.targets_of(x, y))
    z = x * np.float32([0.1, 1, 1])  # M = diag(.01, 1, 1), whose impostors are not those of the rows
    pull, hinges = plain.triplets(z, y, np.asarray(targets.indices))
    assert float(losses.lmnn(z, y, targets, push=push)) == pytest.approx(pull + push * hinges, rel=1e-5)


def test_a_small_class_has_fewer_targets():
    found = losses.target_neighbors([[0.0], [1.0], [2.0], [4.0], [5.0], [9.0]], list("aaabbc"), 2)
    assert found.present.sum(1).tolist() == [2, 2, 2, 1, 1, 0]
    assert float(losses.lmnn(10 * np.c_[[0, 1, 2, 4, 5, 9]], list("aaabbc"), found, push=0)) == pytest.approx(1400 / 6)


@pytest.mark.parametrize(
    ("targets", "cause"),
    [([[1], [0], [3], [4]], "row numbers"), ([[2], [0], [3], [2]], "another class"), ([1, 0, 3, 2], "has shape")],
)
def test_wrong_targets_are_named(targets, cause):
    with pytest.raises(ValueError, match=cause):
        losses.lmnn(normal(4, 2), [0, 0, 1, 1], targets)


@pytest.mark.parametrize("name", ["accuracy", "likelihood", "lmnn", "screened"])
def test_the_tuned_gradients_equal_autodiff_over_several_blocks(name):
    x, y = blobs(1601, 4)
    z, labels = as_labelled("z", x + 2 * y[:, None], y, None, np.arange(1601) % 4)
    z = labels.centered(z)
    targets = losses.target_neighbors(z, y, weights=labels.weights)
    loss = NCALoss(labels, name) if name in ("accuracy", "likelihood") else LMNNLoss(labels, targets, 2.0, 0.1)
    value, gradient = jax.jit(screened if name == "screened" else type(loss).__call__)(loss, z)
    expected, slope = jax.jit(jax.value_and_grad(lambda z: loss(z, careful=True)[0]))(z)
    assert float(value) == pytest.approx(float(expected), rel=1e-5)
    np.testing.assert_allclose(gradient, slope, atol=3e-4 * float(jnp.abs(slope).max()))


@pytest.mark.parametrize("n_landmarks", [None, 10])
def test_kdr_with_linear_kernels_is_the_conditional_covariance(n_landmarks):
    z, y = normal(60, 2), normal(60, 3, seed=1) + normal(60, 2)[:, :1]
    both = np.cov(np.c_[z, y].T, bias=True)
    left = both[2:, 2:] - both[2:, :2] @ np.linalg.solve(both[:2, :2] + 0.1 * np.eye(2), both[:2, 2:])
    options = {"kernel": kernels.Linear(), "kernel_y": kernels.Linear(), "ridge": 0.1, "n_landmarks": n_landmarks}
    assert float(losses.kdr(z, y, **options)) == pytest.approx(np.trace(left), rel=1e-4)
    assert float(losses.kdr(z, y, criterion="hilbert_schmidt", **options)) == pytest.approx((left**2).sum(), rel=1e-4)


def test_kdr_is_its_definition_on_classes_and_on_heavy_tailed_targets():
    x, y = plain.regression(400)
    z, labels = x[:, :2], (y > 1).astype(int)
    for response, gram in ((y, plain.gaussian(y)), (labels, labels[:, None] == labels)):
        expected = np.trace(plain.conditional_covariance(plain.gaussian(z), gram, 1e-3))
        assert float(losses.kdr(z, response)) == pytest.approx(expected, rel=1e-3)
    assert float(losses.kdr(z, labels, n_landmarks=100)) == pytest.approx(expected, rel=5e-3)


@pytest.mark.parametrize("name", ["nca", "lmnn", "kdr"])
def test_gradients_take_linear_memory(name):
    n = 50_000
    y, targets = np.arange(n) % 2, [np.c_[np.arange(n) - 2] % n] * (name == "lmnn")
    gradient = jax.jit(jax.grad(lambda z: getattr(losses, name)(z, y, *targets, n_classes=2)))
    program = gradient.lower(jax.ShapeDtypeStruct((n, 2), jnp.float32)).compile()
    assert program.memory_analysis().temp_size_in_bytes < 4 * n**2 / 4
