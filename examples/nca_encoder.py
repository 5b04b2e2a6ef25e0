"""A Flax encoder learns two-dimensional codes of the digits on the NCA loss. The maps show held-out digits."""

from typing import Any

import flax.linen as nn
import jax
import optax
from matplotlib.figure import Figure
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import dimred
from examples.drawing import run


def draw(figure: Figure, n_steps: int = 1500) -> None:
    """Train on batches of 256, and draw the codes before and after."""
    images, labels = load_digits(return_X_y=True)
    x, new, y, truth = map(jax.numpy.asarray, train_test_split(images / 16, labels, test_size=0.3, random_state=0))
    encoder = nn.Sequential([nn.Dense(128), nn.relu, nn.Dense(64), nn.relu, nn.Dense(2)])
    optimizer = optax.adamw(optax.cosine_decay_schedule(5e-3, n_steps), weight_decay=0.1)

    def loss(params: Any, key: jax.Array) -> jax.Array:
        batch = jax.random.choice(key, len(x), (256,), replace=False)
        return dimred.losses.nca(encoder.apply(params, x[batch]), y[batch], n_classes=10, objective="likelihood")

    @jax.jit
    def step(params: Any, state: Any, key: jax.Array) -> tuple[Any, Any]:
        updates, state = optimizer.update(jax.grad(loss)(params, key), state, params)
        return optax.apply_updates(params, updates), state

    params = start = encoder.init(jax.random.key(0), x)
    state = optimizer.init(params)
    for key in jax.random.split(jax.random.key(1), n_steps):
        params, state = step(params, state, key)

    for axes, (name, weights) in zip(figure.subplots(1, 2), {"Before": start, "After": params}.items(), strict=True):
        z = encoder.apply(weights, new)
        accuracy = dimred.quality.knn_accuracy(encoder.apply(weights, x), y, 3, queries=z, query_labels=truth)
        dimred.plot.embedding(z, truth, ax=axes)
        axes.set_title(f"{name}: 3-neighbour accuracy {accuracy:.2f}")


if __name__ == "__main__":
    run(draw)
