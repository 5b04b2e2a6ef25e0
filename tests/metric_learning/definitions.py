"""The objectives as they are written, in float64 NumPy, and data to try them on."""

import numpy as np
from scipy.spatial.distance import cdist, pdist
from scipy.special import logsumexp
from sklearn.datasets import load_wine
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier

from tests.oracles import normal


def blobs(n, width=3, n_classes=3, seed=0):
    y = np.arange(n) % n_classes
    return normal(n, width, seed=seed) + normal(n_classes, width, seed=seed + 1)[y], y


def regression(n, seed=0):
    random = np.random.default_rng(seed)
    x = random.standard_normal((n, 4))
    return x, x[:, 0] / (0.5 + (x[:, 1] + 1.5) ** 2) + (1 + x[:, 1]) ** 2 + 0.1 * random.standard_normal(n)


def accuracy(fit, x, new, y, truth):
    return KNeighborsClassifier(3).fit(fit.transform(x), y).score(fit.transform(new), truth)


def noisy_wine_accuracy(method):
    x, y = load_wine(return_X_y=True)
    x = np.c_[x, normal(len(x), 20)]
    splits = [train_test_split(x, y, test_size=0.3, stratify=y, random_state=seed) for seed in range(10)]
    return np.mean([accuracy(method(split[0], split[2]), *split) for split in splits])


def log_chances(z, y):
    logits = -cdist(z, z, "sqeuclidean")
    np.fill_diagonal(logits, -np.inf)
    return logsumexp(np.where(y[:, None] == y, logits, -np.inf), axis=1) - logsumexp(logits, axis=1)


def targets_of(x, y, k=3):
    distances = np.where(y[:, None] == y, cdist(x, x), np.inf)
    np.fill_diagonal(distances, np.inf)
    return np.argsort(distances, axis=1, kind="stable")[:, :k]


def triplets(z, y, targets):
    """The pull and the push, each over n."""
    squares = cdist(z, z, "sqeuclidean")
    reach = np.take_along_axis(squares, targets, 1)
    hinges = np.maximum(0, 1 + reach[:, :, None] - squares[:, None]) * (y[:, None] != y)[:, None]
    return reach.sum() / len(z), hinges.sum() / len(z)


def gaussian(x, bandwidth=None):
    x = np.asarray(x, np.float64).reshape(len(x), -1)
    return np.exp(-cdist(x, x, "sqeuclidean") / (2 * (bandwidth or np.median(pdist(x))) ** 2))


def conditional_covariance(k_z, k_y, ridge):
    n = len(k_z)
    h = np.eye(n) - 1 / n
    return ridge * h @ k_y @ h @ np.linalg.inv(h @ k_z @ h + n * ridge * np.eye(n))


def gradient_matrix(x, k_y, ridge):
    n, width = len(x), np.median(pdist(x))
    k = gaussian(x)
    inverse = np.linalg.inv(k + n * ridge * np.eye(n))
    f = inverse @ k_y @ inverse
    slopes = [k[i][:, None] * (x - x[i]) / width**2 for i in range(n)]
    return sum(d.T @ f @ d for d in slopes) / n
