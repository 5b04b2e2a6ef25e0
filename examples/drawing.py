"""The drawing that the examples share."""

import argparse
import inspect
from collections.abc import Callable, Sequence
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


def run(draw: Callable[[Figure], None], arguments: list[str] | None = None) -> None:
    """The command line of an example that draws one figure."""
    module = inspect.getmodule(draw)
    parser = argparse.ArgumentParser(description=module.__doc__)
    parser.add_argument("--output", type=Path, default=Path(f"{Path(module.__file__).stem}.png"))
    _save(parser.parse_args(arguments).output, draw, (10, 5))


def save_map(path: Path, embedding: Any, labels: np.ndarray, names: Sequence[str], title: str) -> None:
    """Write `draw_map` to a file."""
    _save(path, lambda figure: draw_map(figure.subplots(), embedding, labels, names, title), (7, 7))


def _save(path: Path, draw: Callable[[Figure], None], inches: tuple[float, float]) -> None:
    figure = Figure(figsize=inches, layout="constrained")
    draw(figure)
    figure.savefig(path, dpi=110)
    print(f"Wrote {path}")
