"""Which pixels move a digit on a t-SNE map: the derivative of the whole converged fit."""

import jax
import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_digits

import dimred
from examples.drawing import run


def draw(figure: Figure, n_rows: int = 500) -> None:
    """For three digits at the rim of their class: the pixels that would draw each towards its class's middle."""
    x, y = (part[:n_rows] for part in load_digits(return_X_y=True))
    z, pull_back = jax.vjp(lambda x: dimred.tsne(x, converge=True).embedding, x)
    panels = figure.subplot_mosaic("Mab;Mcd;Mef", width_ratios=[3.5, 1, 1])
    dimred.plot.embedding(z, y, ax=panels["M"])
    panels["M"].set_title("A converged t-SNE map")
    for digit, (image, slopes) in zip((3, 5, 9), ("ab", "cd", "ef"), strict=True):
        inwards = np.median(z[y == digit], axis=0) - np.asarray(z)
        row = np.argmax(np.linalg.norm(inwards, axis=1) * (y == digit))
        pixels = pull_back(np.float32(inwards * (np.arange(n_rows) == row)[:, None]))[0][row]
        panels["M"].annotate("", z[row] + inwards[row], z[row], arrowprops={"arrowstyle": "->"})
        panels[image].imshow(x[row].reshape(8, 8), cmap="gray_r")
        panels[slopes].imshow(pixels.reshape(8, 8) / np.abs(pixels).max(), cmap="RdBu_r", vmin=-1, vmax=1)
        panels[image].set(xticks=[], yticks=[], title=f"a stray {digit}")
        panels[slopes].set(xticks=[], yticks=[], title="red: add ink")


if __name__ == "__main__":
    run(draw)
