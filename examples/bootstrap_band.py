"""How certain is wine's first discriminant? A thousand bootstrap fits as one `vmap`, with their signs aligned."""

import jax
import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_wine

import dimred
from examples.drawing import run


def draw(figure: Figure) -> None:
    """Resample by weights, and draw each column's weight in the direction with its 95% band."""
    wine = load_wine()
    x, y, n = wine.data / wine.data.std(0), wine.target, len(wine.data)
    fit = dimred.lda(x, y, 1)
    counts = np.random.default_rng(0).multinomial(n, np.full(n, 1 / n), 1000)
    directions = jax.vmap(lambda weights: dimred.lda(x, y, 1, weights=weights).align(fit).components[0])(counts)

    axes = figure.subplots()
    axes.hlines(wine.feature_names, *np.percentile(directions, [2.5, 97.5], axis=0), linewidth=6, alpha=0.4)
    axes.plot(fit.components[0], wine.feature_names, "o")
    axes.axvline(0, color="grey", linewidth=1)
    axes.set(
        title="The first discriminant of wine, with 95% bootstrap bands", xlabel="weight of the standardised column"
    )


if __name__ == "__main__":
    run(draw)
