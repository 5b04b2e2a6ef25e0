"""Plain float64 NumPy versions of what the library computes."""

import numpy as np
from scipy.optimize import brentq
from scipy.spatial.distance import cdist
from scipy.special import entr, rel_entr, softmax


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def with_spectrum(values, seed=0):
    """A symmetric matrix with these eigenvalues, and its eigenvectors."""
    vectors = np.linalg.qr(np.random.default_rng(seed).standard_normal((len(values),) * 2))[0]
    return vectors * np.asarray(values) @ vectors.T, vectors


def scatters(x, y):
    """Σ_B, Σ_W, the class means less the mean, and the counts."""
    x = np.asarray(x, np.float64)
    groups = [x[y == label] for label in np.unique(y)]
    counts, deviations = np.array([len(g) for g in groups]), np.array([g.mean(0) for g in groups]) - x.mean(0)
    within = sum(len(g) * np.cov(g.T, bias=True) for g in groups) / len(x)
    return deviations.T * counts @ deviations / len(x), within, deviations, counts


def assert_rows_equal_up_to_sign(actual, expected, tolerance=1e-4):
    actual, expected = np.asarray(actual), np.asarray(expected)
    signs = np.sign((actual * expected).sum(1, keepdims=True))
    np.testing.assert_allclose(actual * signs, expected, rtol=0, atol=tolerance * np.abs(expected).max())


def central_difference(function, x, direction=1.0, step=1e-6):
    return (np.asarray(function(x + step * direction)) - np.asarray(function(x - step * direction))) / (2 * step)


def nearest(x, k, queries=None, metric="euclidean"):
    distances = cdist(x if queries is None else queries, x, metric)
    if queries is None:
        np.fill_diagonal(distances, np.inf)
    indices = np.argsort(distances, axis=1, kind="stable")[:, :k]
    return indices, np.take_along_axis(distances, indices, 1)


def conditionals(x, perplexity, k=None):
    indices, distances = nearest(x, k or len(x) - 1)
    p = np.zeros((len(x), len(x)))
    for row, listed, squares in zip(p, indices, distances**2, strict=True):
        log_beta = brentq(lambda b, s=squares: entr(softmax(-np.exp(b) * s)).sum() - np.log(perplexity), -40, 40)
        row[listed] = softmax(-np.exp(log_beta) * squares)
    return p


def map_cost(name, z, conditional, dof=1.0):
    """The cost, its gradient in closed form, and Q."""
    z = np.asarray(z, np.float64)
    n, offsets = len(z), z[:, None] - z[None]
    squares = (offsets**2).sum(2)
    w = 1 / (1 + squares / dof)
    logs = (dof + 1) / 2 * np.log(w) if name == "tsne" else -squares
    np.fill_diagonal(logs, -np.inf)
    if name == "sne":
        p, q = conditional, softmax(logs, axis=1)
        return rel_entr(p, q).sum() / n, 2 * ((p - q + p.T - q.T)[:, :, None] * offsets).sum(1) / n, q
    p, q = (conditional + conditional.T) / (2 * n), softmax(logs)
    factor = (2 + 2 / dof) * w if name == "tsne" else 4
    return rel_entr(p, q).sum(), ((factor * (p - q))[:, :, None] * offsets).sum(1), q
