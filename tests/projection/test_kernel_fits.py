import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.linalg
from scipy.spatial.distance import cdist
from sklearn import datasets, decomposition
from sklearn.metrics.pairwise import rbf_kernel

from dimred import Status, kernel_lda, kernel_pca, lda, pca
from dimred.kernels import RBF, Linear, Precomputed
from tests.oracles import assert_rows_equal_up_to_sign, central_difference, normal, scatters

IRIS, SPECIES = datasets.load_iris(return_X_y=True)
DIGITS, LABELS = datasets.load_digits(return_X_y=True)
METHODS = ["dense", "iterative", "nystrom"]


@pytest.mark.parametrize("method", METHODS)
def test_a_linear_kernel_gives_pca_far_from_the_origin(method):
    x = np.float32(IRIS + 1e3)
    fit, plain = kernel_pca(x, 3, kernel=Linear(), method=method), pca(x, 3)
    tolerance = 5e-4 if method == "nystrom" else 5e-5
    np.testing.assert_allclose(fit.eigenvalues, plain.eigenvalues, rtol=tolerance)
    assert_rows_equal_up_to_sign(fit.embedding.T, plain.transform(x).T, tolerance)


@pytest.mark.parametrize(("method", "tolerance"), [("dense", 1e-4), ("iterative", 1e-4), ("nystrom", 0.02)])
def test_kernel_pca_agrees_with_scikit_learn(method, tolerance):
    x, new = DIGITS[:1000], DIGITS[1000:1100]
    fit = kernel_pca(x, 5, method=method, n_landmarks=500 if method == "nystrom" else None)
    theirs = decomposition.KernelPCA(5, kernel="rbf", gamma=0.5 / float(fit.kernel.bandwidth) ** 2).fit(x)
    assert (fit.method, fit.status) == (method, Status.APPROXIMATE if method == "nystrom" else Status.OK)
    np.testing.assert_allclose(fit.eigenvalues, theirs.eigenvalues_ / 1000, rtol=tolerance)
    assert_rows_equal_up_to_sign(fit.transform(new).T, theirs.transform(new).T, tolerance)
    np.testing.assert_allclose(fit.transform(x), fit.embedding, atol=1e-5)
    np.testing.assert_allclose(fit.embedding.var(0), fit.eigenvalues, rtol=1e-4)


@pytest.mark.parametrize("method", ["dense", "iterative"])
def test_classical_scaling(method):
    fit = kernel_pca(-(cdist(IRIS[::2], IRIS[::2]) ** 2) / 2, 2, kernel=Precomputed(), method=method)
    assert_rows_equal_up_to_sign(
        fit.transform(-(cdist(IRIS, IRIS[::2]) ** 2) / 2).T, pca(IRIS[::2], 2).transform(IRIS).T
    )


def test_an_indefinite_kernel():
    def sigmoid(u, v):
        return jnp.tanh(2 * (u * v).sum() + 1)

    x = normal(30, 3)
    fit = kernel_pca(x, 30, kernel=sigmoid)
    positive = np.asarray(fit.eigenvalues) > 1e-6
    assert 3 < positive.sum() < 25
    assert not np.asarray(fit.embedding)[:, ~positive].any()
    np.testing.assert_allclose(fit.embedding.var(0)[positive], fit.eigenvalues[positive], rtol=1e-3)
    with pytest.raises(ValueError, match="not positive definite"):
        kernel_pca(x, 2, kernel=sigmoid, n_landmarks=20)


@pytest.mark.parametrize("fit", [lambda x, **o: kernel_pca(x, 2, **o), lambda x, **o: kernel_lda(x, LABELS[:400], **o)])
def test_rows_of_weight_zero_do_not_leak_through_the_landmarks(fit):
    weights = np.arange(400) % 3
    spoiled = np.where(weights[:, None] == 0, 100 * normal(400, 64), DIGITS[:400])
    clean, other = (fit(x, weights=weights, n_landmarks=50).transform(DIGITS[400:450]) for x in (DIGITS[:400], spoiled))
    np.testing.assert_allclose(other, clean, atol=1e-3 * np.abs(clean).max())


def test_kernel_lda_agrees_with_its_definition():
    x, y, new = IRIS[::2], SPECIES[::2], IRIS[1::2]
    fit = kernel_lda(x, y, kernel=RBF(2.0), ridge=1e-5)
    k, h = rbf_kernel(x, gamma=1 / 8), np.eye(75) - 1 / 75
    g, m = h @ k @ h, (y[:, None] == y) / 25
    between, within = g @ (m - 1 / 75) @ g / 75, g @ (np.eye(75) - m) @ g / 75
    epsilon = 1e-5 * np.trace(between + within)
    values, vectors = scipy.linalg.eigh(between, within + epsilon * np.eye(75))
    alpha = vectors[:, :-3:-1]
    assert fit.epsilon == pytest.approx(epsilon, rel=1e-4)
    np.testing.assert_allclose(fit.eigenvalues, values[:-3:-1], rtol=2e-4)
    assert_rows_equal_up_to_sign(fit.coefficients.T, alpha.T, 2e-3)
    assert_rows_equal_up_to_sign(
        fit.transform(new).T, alpha.T @ h @ (rbf_kernel(x, new, gamma=1 / 8) - k.mean(1)[:, None]), 2e-4
    )
    np.testing.assert_allclose(np.diag(scatters(fit.embedding, y)[0]), np.diag(alpha.T @ between @ alpha), rtol=2e-4)
    precomputed = kernel_lda(k, y, kernel=Precomputed(), ridge=1e-5)
    np.testing.assert_array_equal(precomputed.predict(rbf_kernel(new, x, gamma=1 / 8)), fit.predict(new))


def test_a_linear_kernel_with_a_small_ridge_gives_lda():
    fit = kernel_lda(IRIS, SPECIES, kernel=Linear(), ridge=1e-9)
    np.testing.assert_allclose(fit.eigenvalues, [32.191929, 0.285391], rtol=1e-3)
    assert_rows_equal_up_to_sign(fit.embedding.T, lda(IRIS, SPECIES).transform(IRIS).T, 1e-3)


@pytest.mark.parametrize("n_landmarks", [None, 40])
def test_kernel_lda_separates_concentric_rings(n_landmarks):
    (x, y), (new, truth) = (datasets.make_circles(400, noise=0.05, factor=0.5, random_state=seed) for seed in (0, 1))
    assert kernel_lda(x, y, n_landmarks=n_landmarks).score(new, truth) == 1
    assert lda(x, y).score(new, truth) < 0.6


@pytest.mark.parametrize("name", [*METHODS, "kernel_lda", "kernel_lda with landmarks"])
def test_gradients_in_weights_bandwidth_and_ridge(name, float64):
    x, y, direction = normal(90, 3).astype(np.float64), np.arange(90) % 3, normal(90, seed=1).astype(np.float64)
    landmarks = 20 if name in ("nystrom", "kernel_lda with landmarks") else None

    @jax.jit
    def total(t):
        options = {"kernel": RBF(1 + t), "weights": (2 + t * direction) * (np.arange(90) > 4), "n_landmarks": landmarks}
        fit = (
            kernel_pca(x, 2, method=name, **options) if name in METHODS else kernel_lda(x, y, ridge=t / 100, **options)
        )
        return (fit.transform(x + 0.1) ** 3).sum() + fit.eigenvalues.sum()

    np.testing.assert_allclose(jax.grad(total)(0.1), central_difference(total, 0.1, step=1e-5), rtol=1e-5)


@pytest.mark.parametrize("fit", [lambda x: kernel_pca(x, 10), lambda x: kernel_lda(x, np.arange(60_000) % 10)])
def test_sixty_thousand_rows_need_no_gram_matrix(fit):
    program = jax.jit(fit).lower(jax.ShapeDtypeStruct((60_000, 50), np.float32)).compile()
    assert program.memory_analysis().temp_size_in_bytes < 2e9


def test_a_dense_route_that_cannot_fit_is_refused():
    with pytest.raises(ValueError, match='method="iterative"'):
        kernel_pca(np.zeros((2_000_000, 1), np.float32), 2, method="dense")
