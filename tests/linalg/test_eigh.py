import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st

from dimred import DimredWarning, Status
from dimred.linalg import eigh, eigh_operator
from tests.oracles import central_difference, normal, with_spectrum


def symmetric(n, seed):
    a = normal(n, n, seed=seed).astype(np.float64)
    return a + a.T


def operator(a):
    return jax.tree_util.Partial(times, jnp.asarray(a))


def times(a, v):
    return jnp.matmul(a, v, precision="highest")


@given(st.integers(0, 1000), st.booleans(), st.booleans())
def test_agrees_with_scipy(seed, generalized, largest):
    a, b = symmetric(8, seed), with_spectrum(np.geomspace(1, 20, 8), seed)[0] if generalized else None
    values, vectors = scipy.linalg.eigh(a, b)
    order = slice(None, -4, -1) if largest else slice(3)
    found = eigh(a, b, k=3, largest=largest)
    vectors = vectors[:, order] * np.sign(vectors[np.abs(vectors).argmax(0), np.arange(8)][order])
    np.testing.assert_allclose(found.values, values[order], atol=2e-5)
    np.testing.assert_allclose(np.abs(found.vectors), np.abs(vectors), atol=1e-3)
    assert (found.vectors.max(0) >= 0.999 * np.abs(found.vectors).max(0)).all()


def test_small_eigenvalues_of_a_graded_matrix():
    units = 10 ** np.random.default_rng(0).uniform(-3, 3, 60)
    factor = np.linalg.cholesky(with_spectrum(np.linspace(1, 5, 60))[0]) * units[:, None]
    np.testing.assert_allclose(eigh(factor @ factor.T).values, scipy.linalg.svdvals(factor) ** 2, rtol=2e-3)


def test_the_units_of_a_generalized_problem_do_not_matter():
    a, b, units = symmetric(6, 0), with_spectrum(np.arange(1, 7))[0], np.outer(*[np.geomspace(1e-6, 1e6, 6)] * 2)
    np.testing.assert_allclose(eigh(a * units, b * units).values, scipy.linalg.eigvalsh(a, b)[::-1], atol=1e-5)


def test_ties_among_the_dropped_eigenvalues():
    def entries(a):
        v = eigh(a, k=1).vectors[:, 0]
        return v[0] * v[2]

    assert jax.grad(entries)(jnp.diag(jnp.array([1.0, 1, 5])))[0, 2] == pytest.approx(0.125)


def test_second_derivative_with_dropped_ties(float64):
    a, direction = with_spectrum([5, 3, 1, 1, 1])[0], symmetric(5, 1)
    gradient = jax.jit(jax.grad(lambda a: (eigh(a, k=2).vectors ** 3).sum()))
    np.testing.assert_allclose(
        jax.jvp(gradient, (a,), (direction,))[1], central_difference(gradient, a, direction), atol=1e-6
    )


@pytest.mark.parametrize("generalized", [False, True])
def test_whitening_at_a_tie_has_the_true_derivative(generalized):
    def whitened(t):
        change = t * jnp.array([[0.0, 1, 0], [1, 0, 0], [0, 0, 0]])
        pairs = eigh(jnp.diag(jnp.array([2.0, 2, 1])) + change, jnp.eye(3) + 3 * change if generalized else None, k=2)
        return (times(times(jnp.array([1.0, 1, 0]), pairs.vectors), pairs.matrix_function(jax.lax.rsqrt)) ** 2).sum()

    assert jax.grad(whitened)(0.0) == pytest.approx(-0.5)


def test_a_tie_across_the_cut_is_advisory_and_contributes_nothing():
    a = jnp.diag(jnp.array([3.0, 2, 2, 1]))
    assert eigh(a, k=2).status == Status.TIED_CUT
    assert eigh(a, k=2).ok
    assert eigh(a, k=3).status == Status.OK
    gradient = jax.grad(lambda a: eigh(a, k=2).vectors.sum())(a)
    assert jnp.isfinite(gradient).all()
    assert gradient[1, 2] == 0


@pytest.mark.parametrize("rank", [5, 9])
def test_a_singular_b_is_named(rank):
    for seed in range(20):
        factor = normal(10, rank, seed=seed)
        with pytest.raises(ValueError, match="`b` is singular"):
            eigh(symmetric(10, 0), factor @ factor.T)
    assert int(jax.jit(eigh)(symmetric(10, 0), factor @ factor.T).status) & Status.NOT_POSITIVE_DEFINITE


def test_wrong_matrices_are_named():
    with pytest.raises(ValueError, match="`a` is not symmetric"):
        eigh([[1e4, 0, 0], [0, 1, 5], [0, -5, 1]])
    with pytest.raises(ValueError, match="`a` must be square"):
        eigh(normal(4, 3))
    with pytest.raises(ValueError, match="`k` is 5, but can be at most 4"):
        eigh(np.eye(4), k=5)


@pytest.mark.parametrize("largest", [True, False])
def test_the_operator_solver_finds_repeated_eigenvalues_of_an_indefinite_matrix(largest):
    values = np.r_[3, 3, 3, 2.5, np.linspace(2, -6, 192), -7, -8, -8, -9]
    a, vectors = with_spectrum(values)
    wanted = slice(4) if largest else slice(None, -5, -1)
    found = eigh_operator(operator(a), 200, 4, largest=largest)
    np.testing.assert_allclose(found.values, values[wanted], rtol=1e-4)
    v = np.asarray(found.vectors, np.float64)
    np.testing.assert_allclose(v @ v.T, vectors[:, wanted] @ vectors[:, wanted].T, atol=1e-4)
    assert found.ok
    assert np.linalg.norm(a @ v - v * np.asarray(found.values), axis=0).max() / 9 == pytest.approx(
        float(found.residual), abs=2e-6
    )


def test_no_false_convergence_on_a_path():
    w = np.eye(300, k=1) + np.eye(300, k=-1)
    laplacian = operator(np.eye(300) - w / np.sqrt(np.outer(w.sum(1), w.sum(1))))
    found = eigh_operator(laplacian, 300, 4, largest=False)
    np.testing.assert_allclose(found.values[1:], 1 - np.cos(np.pi * np.arange(1, 4) / 299), rtol=0.01)
    with pytest.warns(DimredWarning, match="did not converge in 10 steps"):
        assert not eigh_operator(laplacian, 300, 4, largest=False, max_steps=10).ok


@pytest.mark.parametrize("largest", [True, False])
def test_the_operator_solver_has_the_derivative_of_plain_autodiff(largest, float64):
    a, direction = jnp.asarray(with_spectrum(np.linspace(-1, 2, 60) ** 3)[0]), symmetric(60, 1)

    def ours(a):
        found = eigh_operator(lambda v: a @ v, 60, 2, largest=largest, dtype=a.dtype)
        return found.values, found.vectors**2

    def plain(a):
        values, vectors = jnp.linalg.eigh(a)
        wanted = slice(None, -3, -1) if largest else slice(2)
        return values[wanted], vectors[:, wanted] ** 2

    for actual, expected in zip(*(jax.jvp(f, (a,), (direction,))[1] for f in (ours, plain)), strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-7)


def test_an_operator_of_low_rank():
    found = eigh_operator(with_spectrum(np.r_[2, 1, np.zeros(98)])[0], 100, 4)
    np.testing.assert_allclose(found.values, [2, 1, 0, 0], atol=1e-5)
    np.testing.assert_allclose(times(found.vectors.T, found.vectors), np.eye(4), atol=1e-5)


def test_a_flat_spectrum_converges_with_orthonormal_vectors():
    diagonal = np.float32(2 - np.random.default_rng(0).beta(1.5, 1.5, 3000))  # with the edge of a noise spectrum
    found = eigh_operator(lambda v: diagonal[:, None] * v, 3000, 50)
    assert found.ok
    assert found.n_steps < 80
    np.testing.assert_allclose(found.values, np.sort(diagonal)[:-51:-1], rtol=1e-5)
    vectors = np.float64(found.vectors)
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(50), atol=3e-6)
