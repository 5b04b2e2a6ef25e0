import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, pdist
from sklearn.metrics import pairwise
from sklearn.preprocessing import KernelCenterer

from dimred import kernels
from dimred.kernels._subset import subset
from tests.oracles import central_difference, normal

X, Y = normal(300, 12), normal(40, 12, seed=1)


def sigmoid(scale, u, v):
    return jnp.tanh(scale * (u * v).sum() + 1)


@pytest.mark.parametrize(
    ("kernel", "expected"),
    [
        (kernels.Linear(), X @ Y.T),
        (kernels.RBF(3), pairwise.rbf_kernel(X, Y, gamma=1 / 18)),
        (None, pairwise.rbf_kernel(X, Y, gamma=0.5 / np.median(pdist(Y)) ** 2)),
        (kernels.Laplace(2.0), np.exp(-cdist(X, Y) / 2)),
        (kernels.Polynomial(2, 0.1, 3), pairwise.polynomial_kernel(X, Y, 2, 0.1, 3)),
        (kernels.Polynomial(), (X @ Y.T / (Y**2).sum(1).mean() + 1) ** 3),
        (jax.tree_util.Partial(sigmoid, 0.1), pairwise.sigmoid_kernel(X, Y, 0.1, 1)),
    ],
)
def test_gram_and_product_agree_with_their_formulas(kernel, expected):
    vectors = normal(40, 3, seed=2)
    np.testing.assert_allclose(kernels.gram(kernel, X, Y), expected, atol=2e-5)
    np.testing.assert_allclose(kernels.product(kernel, X, vectors, Y), expected @ vectors, atol=2e-4)


def test_delta_and_precomputed():
    labels = np.arange(6) % 3
    same = labels[:, None] == labels
    np.testing.assert_array_equal(kernels.gram(kernels.Delta(), labels[:, None]), same)
    np.testing.assert_array_equal(kernels.product(kernels.Precomputed(), same, labels), same @ labels)


def test_a_narrow_kernel_on_far_clusters_keeps_its_digits():
    x = X.copy()
    x[150:] += 1e4
    np.testing.assert_allclose(kernels.gram(kernels.RBF(3), x), np.exp(-cdist(x, x, "sqeuclidean") / 18), atol=1e-5)


def test_centring_agrees_with_scikit_learn():
    square, new = pairwise.rbf_kernel(Y), pairwise.rbf_kernel(X, Y)
    theirs = KernelCenterer().fit(square)
    np.testing.assert_allclose(kernels.center(square), theirs.transform(square), atol=1e-6)
    np.testing.assert_allclose(kernels.center(new, square), theirs.transform(new), atol=1e-6)
    with pytest.raises(ValueError, match="`reference`"):
        kernels.center(new)


@given(st.integers(0, 1000), st.sampled_from([4, 6, 30]), st.booleans())
def test_the_median_of_the_non_zero_distances(seed, n, tied):
    x = np.round(normal(n, 2, seed=seed) * (1 if tied else 1e3))
    counts = np.r_[1, 1, np.random.default_rng(seed).integers(0, 3, n - 2)]
    distances = pdist(x.repeat(counts, 0))
    expected = np.median(distances[distances > 0]) if distances.any() else 1
    assert kernels.median_bandwidth(x, weights=counts) == pytest.approx(expected, rel=1e-6)


def test_a_large_sample_is_the_same_for_weights_as_for_repeats():
    x, counts = (
        normal(3000, 3) + 9 * np.float32(np.arange(3000)[:, None] % 3),
        np.random.default_rng(0).integers(0, 3, 3000),
    )
    median = float(kernels.median_bandwidth(np.where(counts[:, None] > 0, x, 1e6), weights=counts))
    assert median == pytest.approx(float(kernels.median_bandwidth(x.repeat(counts, 0))), rel=1e-6)
    assert median == pytest.approx(np.median(pdist(x.repeat(counts, 0))), rel=0.02)


@pytest.mark.parametrize("n_counted", [7, 60])
def test_a_subset_holds_no_row_of_weight_zero(n_counted):
    weights = jnp.asarray(np.random.default_rng(0).permutation(np.arange(100) < n_counted), jnp.float32) * 0.3
    chosen, counts = subset(weights, 10, jax.random.key(0))
    assert (weights[chosen] > 0).all()
    assert counts.sum() == pytest.approx(0.3 * n_counted, rel=1e-5)


@pytest.mark.parametrize(
    "make",
    [kernels.RBF, kernels.Laplace, lambda s: kernels.Polynomial(2, s, s), lambda s: jax.tree_util.Partial(sigmoid, s)],
)
def test_parameters_have_gradients(make, float64):
    def total(s):
        return kernels.product(make(s), X.astype(np.float64), Y[:, 0], Y.astype(np.float64)).sum()

    np.testing.assert_allclose(jax.grad(total)(1.5), central_difference(total, 1.5), rtol=1e-5)


def test_the_product_and_its_gradient_take_linear_memory():
    x = jax.ShapeDtypeStruct((50_000, 20), np.float32)
    program = jax.jit(jax.grad(lambda x: kernels.product(None, x, x).sum())).lower(x).compile()
    assert program.memory_analysis().temp_size_in_bytes < 50_000**2 / 4


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        ("rbf", "`kernel` must be a kernel"),
        (kernels.RBF, "`kernel` must be a kernel"),
        (kernels.RBF(0), "`bandwidth` must be positive"),
        (kernels.Polynomial(1.5), "`degree` must be a whole number"),
        (kernels.Polynomial(200, 1.0), "`kernel` gave NaN or infinity"),
        (kernels.Precomputed(), "`x` must be square"),
    ],
)
def test_bad_kernels_are_named(kernel, message):
    with pytest.raises(ValueError, match=message):
        kernels.gram(kernel, Y)


@pytest.mark.parametrize("n", [1500, 2501])  # an even and an odd number of tiles, the last of them padded
def test_the_symmetric_product_is_the_plain_one(n):
    x, vectors = normal(n, 3), normal(n, 2, seed=1)
    product = jax.jit(kernels.RBF.gram_times)(kernels.RBF(1.0), x, vectors)
    np.testing.assert_allclose(product, np.exp(-cdist(x, x, "sqeuclidean") / 2) @ vectors, atol=2e-4)
