"""How much supervision? Whole trainings under one `vmap`, on digits of which one in four has a label."""

import jax
import numpy as np
from matplotlib.figure import Figure

import dimred
from examples.digit_images import split_digits
from examples.drawing import run

WEIGHTS = np.logspace(-1, 3, 7)


def draw(figure: Figure, epochs: int = 150, hidden: tuple[int, ...] = (64,)) -> None:
    """Choose the weight by the head's held-out accuracy, and draw the codes that it gives."""
    seen, unseen, labels, unseen_labels = split_digits()
    few = np.ma.masked_where(np.arange(len(labels)) % 4 > 0, labels)

    def trial(weight: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
        penalties = {"head": (weight, dimred.nn.Supervised())}
        fit = dimred.autoencoder(
            jax.random.key(0), seen, 2, y=few, hidden=hidden, penalties=penalties, epochs=epochs, learning_rate=3e-3
        )
        accuracy = (fit.predict_index(unseen) == unseen_labels).mean()
        return accuracy, dimred.nn.reconstruction_loss(unseen, fit.reconstruct(unseen)), fit.transform(unseen)

    accuracies, errors, codes = jax.vmap(trial)(WEIGHTS)
    best = int(accuracies.argmax())

    panels = figure.subplot_mosaic("ac;bc")
    for name, values, label in (("a", accuracies, "held-out accuracy"), ("b", errors, "held-out squared error")):
        panels[name].semilogx(WEIGHTS, values, "o-")
        panels[name].axvline(WEIGHTS[best], color="grey", linewidth=1)
        panels[name].set_ylabel(label)
    panels["b"].set_xlabel("weight of the supervised penalty")
    dimred.plot.embedding(codes[best], unseen_labels, ax=panels["c"])
    panels["c"].set_title(f"Held-out codes at {WEIGHTS[best]:.3g}")


if __name__ == "__main__":
    run(draw)
