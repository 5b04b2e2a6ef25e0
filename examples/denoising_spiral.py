"""A denoising autoencoder learns the vector field that points back to the data: σ² times the score."""

import jax
import numpy as np
from matplotlib.figure import Figure

import dimred
from examples.drawing import run

SIGMA = 0.15


def draw(figure: Figure, epochs: int = 400, hidden: tuple[int, ...] = (128, 128)) -> None:
    """Draw r(x) − x near a spiral, for a trained denoiser and for the exact denoiser of the sample."""
    angles = np.sqrt(np.linspace(2**2, 13**2, 2000))
    x = np.stack([np.cos(angles), np.sin(angles)], 1) * angles[:, None] / 6
    fit = dimred.autoencoder(jax.random.key(0), x, 16, hidden=hidden, noise=SIGMA, epochs=epochs, learning_rate=3e-3)

    grid = np.stack(np.meshgrid(*[np.linspace(-2.5, 2.5, 42)] * 2), 2).reshape(-1, 2)
    grid = grid[np.asarray(dimred.pairwise.knn(x, 1, queries=grid).distances)[:, 0] < 3 * SIGMA]  # where noise reaches
    fields = {"trained denoiser": fit.reconstruct(grid), "exact denoiser": dimred.nn.exact_denoiser(x, grid, SIGMA)}
    for axes, (title, denoised) in zip(figure.subplots(1, 2), fields.items(), strict=True):
        axes.plot(*x.T, color="tab:orange", linewidth=2)
        axes.quiver(*grid.T, *(denoised - grid).T, angles="xy", scale_units="xy", scale=2.5, width=0.003, zorder=3)
        axes.set(title=f"r(x) − x of the {title}", aspect="equal")
        axes.set_axis_off()


if __name__ == "__main__":
    run(draw)
