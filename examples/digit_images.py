"""The digits as the autoencoder examples use them."""

import numpy as np
from sklearn.datasets import load_digits

SIDE = 8


def split_digits(n_seen: int = 1400) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Training rows, held-out rows, and the labels of each. Pixels run from 0 to 16."""
    x, y = load_digits(return_X_y=True)
    seen, unseen = np.split(np.random.default_rng(0).permutation(len(x)), [n_seen])
    return x[seen], x[unseen], y[seen], y[unseen]
