"""Each call in the manual's table of conventions gives what the other convention defines."""

import re
from pathlib import Path

import numpy as np
import pytest
import scipy.linalg
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.datasets import load_iris

import dimred
from tests.oracles import map_cost, scatters

PAGE = (Path(__file__).parents[1] / "docs" / "textbooks.md").read_text("utf-8")
CALLS = dict(re.findall(r"^\| ([^|]+) \|.*\| `(.+)` \|$", PAGE, re.MULTILINE))

X, Y = load_iris(return_X_y=True)
BETWEEN, WITHIN, _, _ = scatters(X, Y)
SQUARES, SAME, CENTERING = cdist(X, X, "sqeuclidean"), np.equal.outer(Y, Y), np.eye(150) - 1 / 150
W = np.exp(-SQUARES) - np.eye(150)
GAUSSIAN = np.exp(-SQUARES / 2 / np.median(np.sqrt(SQUARES[SQUARES > 0])) ** 2)
OTHERS = {
    "variances of PCA": np.linalg.eigvalsh(np.cov(X.T))[::-1],
    "scatter matrices": sum(49 * np.cov(X[label == Y].T) for label in range(3)),
    "LDA's scale": [[0.8293776, 1.5344731, 2.2012117, 2.8104603], [0.0241022, 2.1645212, 0.9319212, 2.8391879]],
    "LDA's eigenvalues": scipy.linalg.eigvalsh(BETWEEN + WITHIN, WITHIN)[:1:-1],
    "Fisher's criterion": 23.763578,
    "supervised PCA": scipy.linalg.eigh(BETWEEN, BETWEEN + WITHIN)[1].T[:1:-1],
    "DCA's between matrix": scipy.linalg.eigvalsh(BETWEEN, WITHIN)[:1:-1],
    "HSIC": np.trace(GAUSSIAN @ CENTERING @ SAME @ CENTERING) / 150**2,
    "MMD²": ((X[:50].mean(0) - X[50:].mean(0)) ** 2).sum(),
    "Gaussian kernel": np.exp(-2 * SQUARES),
    "normalised cut": sum(W[label == Y][:, label != Y].sum() / W[label == Y].sum() for label in range(3)) / 2,
    "SNE's cost": 150 * map_cost("sne", X[:, :2], W / W.sum(1, keepdims=True))[0],
    "t-SNE's degrees of freedom": map_cost("tsne", X[:, :3], W, 2)[2],
    "NCA's objective": (softmax(-SQUARES - np.diag([np.inf] * 150), axis=1) * SAME).sum(),
}


@pytest.mark.parametrize("quantity", CALLS)
def test_the_other_convention(quantity):
    value = eval(CALLS[quantity], vars(dimred) | {"x": X, "y": Y, "n": 150, "J": 3, "g": dimred.graph.from_matrix(W)})
    np.testing.assert_allclose(np.abs(value), np.abs(OTHERS[quantity]), rtol=2e-3, atol=1e-10)


def test_every_row_was_read():
    assert set(CALLS) == set(OTHERS)
