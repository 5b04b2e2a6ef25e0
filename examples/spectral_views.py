"""One eigenproblem read two ways, as clusters and as coordinates; and why the cut is normalised."""

from typing import Any

import jax
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from sklearn.datasets import make_moons, make_swiss_roll

import dimred
from examples.drawing import run


def draw_graph(axes: Axes, x: np.ndarray, graph: dimred.Graph, colors: Any, title: str, size: float = 10) -> None:
    """Draw the edges in grey, and the nodes in their colours."""
    axes.add_collection(LineCollection(x[np.transpose(graph.to_scipy().nonzero())], colors="0.8", linewidths=0.4))
    axes.scatter(*x.T, c=colors, s=size, cmap="coolwarm", zorder=2)
    axes.set(title=title, aspect="equal", ymargin=0.1)
    axes.set_axis_off()


def draw(figure: Figure) -> None:
    """Above, the first eigenvector of two graphs. Below, the best of all partitions of a third by two measures."""
    figure.set_size_inches(10, 7)
    above, below = figure.subplots(2, 2, height_ratios=[3, 2])
    moons, roll = make_moons(400, noise=0.07, random_state=0)[0], make_swiss_roll(1500, random_state=0)[0]
    for axes, x, shown, reading in zip(
        above, (moons, roll), (moons, roll[:, ::2]), ("clusters", "a coordinate"), strict=True
    ):
        fit = dimred.laplacian_eigenmaps(x, 1)
        draw_graph(
            axes,
            shown,
            fit.graph,
            fit.embedding[:, 0],
            f"The first eigenvector as {reading}: λ = {fit.eigenvalues[0]:.1g}",
        )

    angles = np.linspace(0, 2 * np.pi, 6, endpoint=False)
    ring = 0.6 * np.c_[np.cos(angles), np.sin(angles)]
    x = np.r_[ring, ring + np.array([2.2, 0]), [[-2.3, 0]]]
    graph = dimred.graph.kernel_graph(x, dimred.kernels.RBF(0.7))
    partitions = np.arange(1, 2 ** (len(x) - 1))[:, None] >> np.arange(len(x)) & 1
    for axes, measure in zip(below, (dimred.graph.cut, dimred.graph.ncut), strict=True):
        values = jax.vmap(lambda labels, measure=measure: measure(graph, labels, 2))(partitions)
        draw_graph(axes, x, graph, partitions[values.argmin()], f"The least {measure.__name__}: {values.min():.2f}", 80)


if __name__ == "__main__":
    run(draw)
