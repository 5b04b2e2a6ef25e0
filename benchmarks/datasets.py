"""The inputs of the benchmarks, as float32 rows."""

import functools
import itertools
import os
from pathlib import Path

import numpy as np

from examples.fashion_data import DEBIAN_FOLDER, read_fashion


@functools.cache
def fashion() -> tuple[np.ndarray, np.ndarray]:
    """All 70,000 Fashion-MNIST images and their labels, from the folder `$FASHION_MNIST`."""
    return read_fashion(Path(os.environ.get("FASHION_MNIST", DEBIAN_FOLDER)))


@functools.cache
def fashion_50() -> np.ndarray:
    """Their first 50 principal components, by a plain float64 computation."""
    mean, axes = _principal_axes()
    return np.float32((fashion()[0] - mean) @ axes)


def shifted_fashion(n_rows: int) -> np.ndarray:
    """Up to 1,050,000 rows: the images moved by up to two pixels, on the same 50 axes, with noise."""
    axes, random = np.float32(_principal_axes()[1]).reshape(28, 28, 50), np.random.default_rng(0)
    shifts = itertools.product(range(-1, 2), range(-2, 3))
    rows = np.vstack([fashion()[0] @ np.roll(axes, shift, (0, 1)).reshape(784, 50) for shift in shifts])
    return rows[random.permutation(len(rows))[:n_rows]] + 0.1 * random.standard_normal((n_rows, 50), np.float32)


@functools.cache
def _principal_axes() -> tuple[np.ndarray, np.ndarray]:
    mean = fashion()[0].mean(0, dtype=np.float64)
    centered = fashion()[0] - mean
    return mean, np.linalg.eigh(centered.T @ centered)[1][:, :-51:-1]


def letter() -> tuple[np.ndarray, np.ndarray]:
    """The 20,000 rows of UCI's Letter Recognition, from the file `$LETTER_CSV`: a letter, then 16 whole numbers."""
    if "LETTER_CSV" not in os.environ:
        raise FileNotFoundError("Set LETTER_CSV to the path of UCI's Letter Recognition data, plain or gzipped.")
    table = np.loadtxt(os.environ["LETTER_CSV"], str, delimiter=",")
    return table[:, 1:].astype(np.float32), np.unique(table[:, 0], return_inverse=True)[1]


def digits() -> np.ndarray:
    """The 1,797 digits that scikit-learn ships."""
    return labelled_digits()[0]


def labelled_digits() -> tuple[np.ndarray, np.ndarray]:
    """The same, with their labels."""
    from sklearn.datasets import load_digits

    x, y = load_digits(return_X_y=True)
    return x.astype(np.float32), y


def mixture(n_rows: int, width: int, n_clusters: int = 23, rank: int = 12) -> tuple[np.ndarray, np.ndarray]:
    """Noisy clusters of unequal size, each near a subspace of its own, and their labels. Nothing was tuned on these."""
    random = np.random.default_rng(n_rows)
    labels = random.choice(n_clusters, n_rows, p=random.dirichlet(np.full(n_clusters, 3.0)))
    rows = 0.3 * random.standard_normal((n_rows, width), np.float32)
    for cluster in range(n_clusters):
        members = labels == cluster
        basis = random.standard_normal((rank, width)) / np.sqrt(np.arange(1, rank + 1))[:, None]
        rows[members] += 2 * random.standard_normal(width) + random.standard_normal((members.sum(), rank)) @ basis
    return rows, labels


def embeddings(n_rows: int, width: int = 768) -> np.ndarray:
    """Rows like a text encoder's: a `mixture` of many topics, far from the origin, and a tenth of them repeated."""
    rows = mixture(n_rows, width, n_clusters=200, rank=32)[0]
    rows += 3
    rows[::10] = rows[1::10]
    return rows
