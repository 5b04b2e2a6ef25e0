"""Feature weights learned by gradient descent through Laplacian eigenmaps, which silence the columns of noise."""

import jax
import numpy as np
import optax
from matplotlib.figure import Figure

import dimred
from examples.drawing import run


def draw(figure: Figure, n_steps: int = 60) -> None:
    """A ring lies in 2 of 8 columns. The loss asks only that the embedding predict the angle of one row in ten."""
    random = np.random.default_rng(0)
    angles = random.uniform(0, 2 * np.pi, 300)
    ring = np.c_[np.cos(angles), np.sin(angles)]
    x = np.c_[ring + 0.05 * random.standard_normal((300, 2)), 0.9 * random.standard_normal((300, 6))]

    def embed(logits: jax.Array) -> jax.Array:
        return dimred.laplacian_eigenmaps(x * jax.nn.softmax(logits)[None], 2).embedding

    def loss(logits: jax.Array) -> jax.Array:
        return dimred.linalg.procrustes(embed(logits)[::10], ring[::10], scale=True).disparity

    logits, optimizer, slope = np.zeros(8, np.float32), optax.adam(0.1), jax.jit(jax.grad(loss))
    state, path = optimizer.init(logits), [logits]
    for _ in range(n_steps):
        change, state = optimizer.update(slope(path[-1]), state)
        path.append(path[-1] + change)

    figure.set_size_inches(11, 3.8)
    before, curves, after = figure.subplots(1, 3)
    for axes, logits, title in ((before, path[0], "Equal weights"), (after, path[-1], "Learned weights")):
        axes.scatter(*embed(logits).T, c=angles, cmap="twilight", s=14)
        axes.set(title=title, aspect="equal", xticks=[], yticks=[])
    weights = jax.nn.softmax(np.stack(path))
    lines = curves.plot(weights[:, :2], "C0")[0], curves.plot(weights[:, 2:], "0.6")[0]
    curves.legend(lines, ["the ring's columns", "noise"])
    curves.set(xlabel="step", ylabel="weight")


if __name__ == "__main__":
    run(draw)
