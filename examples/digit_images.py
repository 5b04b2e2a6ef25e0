"""The digits as the autoencoder examples use them: split, and drawn as tiles."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from sklearn.datasets import load_digits

SIDE = 8


def split_digits(n_seen: int = 1400) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Training rows, held-out rows, and the labels of each. Pixels run from 0 to 16."""
    x, y = load_digits(return_X_y=True)
    seen, unseen = np.split(np.random.default_rng(0).permutation(len(x)), [n_seen])
    return x[seen], x[unseen], y[seen], y[unseen]


def draw_tiles(axes: Axes, rows: list[Any], title: str, names: list[str] | None = None) -> None:
    """Draw rows of digits side by side, with a name for each row if there are any."""
    tiles = np.pad(np.reshape(rows, (len(rows), -1, SIDE, SIDE)), ((0, 0), (0, 0), (0, 1), (0, 1)))
    axes.imshow(np.vstack([np.hstack(row) for row in tiles]), cmap="gray_r", vmin=0, vmax=16)
    axes.set_yticks((SIDE + 1) * np.arange(len(names or [])) + SIDE / 2, names or [])
    axes.set(title=title, xticks=[], frame_on=False)
    axes.tick_params(length=0)
