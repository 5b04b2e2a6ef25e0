"""New digits from a VAE, and the paths between held-out ones."""

import jax
import numpy as np
from matplotlib.figure import Figure

import dimred
from examples.digit_images import split_digits
from examples.drawing import run


def draw(figure: Figure, epochs: int = 200, hidden: tuple[int, ...] = (256, 64)) -> None:
    """Fit a VAE with early stopping, decode draws from its prior, and interpolate between pairs of classes."""
    seen, unseen, _, labels = split_digits()
    for_fit, for_samples, for_score = jax.random.split(jax.random.key(0), 3)
    fit = dimred.vae(for_fit, seen, 6, hidden=hidden, epochs=epochs, validation=unseen)
    elbo, likelihood = fit.elbo(for_score, unseen).mean(), fit.log_likelihood(for_score, unseen).mean()

    left, right = figure.subplots(1, 2)
    draws = fit.sample(for_samples, 64).reshape(8, 8, -1)
    dimred.plot.images(draws, limits=(0, 16), ax=left).set_title("Decoded draws from the prior")
    first = unseen[[np.argmax(labels == digit) for digit in range(9)]]
    paths = [fit.interpolate(*first[row : row + 2], 8) for row in range(8)]
    dimred.plot.images(paths, limits=(0, 16), ax=right).set_title("From each digit to the next")
    figure.suptitle(f"A VAE with six latents: held-out ELBO {elbo:.1f}, log p(x) at least {likelihood:.1f}")


if __name__ == "__main__":
    run(draw)
