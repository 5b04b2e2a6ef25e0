"""Each picture in `dimred.plot`, on the digits."""

import jax
from matplotlib.figure import Figure

import dimred
from dimred import plot
from examples.digit_images import split_digits
from examples.drawing import run


def draw(figure: Figure, epochs: int = 100, hidden: tuple[int, ...] = (256, 64)) -> None:
    """An autoencoder with two codes, beside PCA."""
    seen, unseen, labels, _ = split_digits()
    fit = dimred.autoencoder(jax.random.key(0), seen, 2, hidden=hidden, epochs=epochs, validation=unseen)
    figure.set_size_inches(12, 7.5)
    a, b, c, d, e, f = figure.subplots(2, 3).flat
    plot.embedding(fit.transform(seen), labels, ax=a).set_title("embedding")
    plot.embedding(fit.transform(seen), values=seen.sum(1), ax=b).set_title("by values, with ellipses")
    plot.ellipses(dimred.sensitivity.propagate(fit, unseen[:40], 1.0), ax=b)
    plot.latent_grid(fit, seen, n=10, ax=c).set_title("latent_grid")
    plot.spectrum(dimred.pca(seen, 40), ax=d).set_title("spectrum")
    plot.history(fit, ax=e).set_title("history")
    fits = {"PCA": dimred.pca(seen, 2), "autoencoder": fit}
    plot.reconstructions(fits, unseen, n=5, ax=f).set_title("reconstructions")


if __name__ == "__main__":
    run(draw)
