"""Held-out digits through four codes, by architecture. The U-Net is exact because its skips bypass the codes."""

import jax
from matplotlib.figure import Figure

import dimred
from dimred import nn
from examples.digit_images import SIDE, split_digits
from examples.drawing import run

ENCODERS = {
    "linear": nn.Linear(4),
    "shallow": nn.Shallow(4),
    "MLP": nn.MLP(4),
    "residual": nn.Residual(4),
    "convolutional": nn.ConvEncoder(4),
    "U-Net": nn.UNetEncoder(4),
}


def draw(figure: Figure, epochs: int = 150, names: tuple[str, ...] = tuple(ENCODERS)) -> None:
    """Fit each encoder with its mirror, and draw its reconstructions beside its held-out error."""
    seen, unseen = (rows.reshape(-1, SIDE, SIDE) for rows in split_digits()[:2])
    rows = {"held-out digits": unseen[:14]}
    for name in names:
        fit = dimred.autoencoder(jax.random.key(0), seen, 4, encoder=ENCODERS[name], epochs=epochs, learning_rate=5e-3)
        restored = fit.reconstruct(unseen)
        rows[f"{name}: {nn.reconstruction_loss(unseen, restored):.0f}"] = restored[:14]
    axes = dimred.plot.images(rows, ax=figure.subplots())
    axes.set_title("Reconstructions from four codes, and the held-out squared error")


if __name__ == "__main__":
    run(draw)
