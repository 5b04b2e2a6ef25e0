"""The picture of a map that the examples share."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure


def draw_map(axes: Axes, embedding: Any, labels: np.ndarray, names: Sequence[str], title: str) -> None:
    """Draw two-dimensional codes in a colour for each class, with its name at its median."""
    z = np.asarray(embedding)
    size = np.clip(20_000 / len(z), 0.6, 16)
    axes.scatter(z[:, 0], z[:, 1], c=labels, cmap="tab10", vmin=-0.5, vmax=9.5, s=size, linewidths=0)
    for label, name in enumerate(names):
        box = {"boxstyle": "round,pad=0.2", "facecolor": "white", "edgecolor": "none", "alpha": 0.8}
        axes.text(*np.median(z[labels == label, :2], axis=0), name, ha="center", va="center", bbox=box)
    axes.set(title=title, aspect="equal")
    axes.set_axis_off()


def save_map(path: Path, embedding: Any, labels: np.ndarray, names: Sequence[str], title: str) -> None:
    """Write `draw_map` to a file."""
    figure = Figure(figsize=(7, 7), layout="constrained")
    draw_map(figure.subplots(), embedding, labels, names, title)
    figure.savefig(path, dpi=120)
    print(f"Wrote {path}")
