"""A network trained through an LDA layer: each step fits LDA to half a batch, and scores it on the other half."""

from typing import Any

import jax
import optax
from matplotlib.figure import Figure
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import dimred
from examples.drawing import run


def draw(figure: Figure, n_steps: int = 1500) -> None:
    """Held-out digits in the two best directions of plain LDA, and in the two outputs of the network."""
    images, labels = load_digits(return_X_y=True)
    x, new, y, truth = map(jax.numpy.asarray, train_test_split(images / 16, labels, random_state=0))
    network, optimizer = dimred.nn.MLP(2, hidden=(128, 64)), optax.adamw(3e-3, weight_decay=0.1)

    def loss(params: Any, key: jax.Array) -> jax.Array:
        known, asked = jax.random.choice(key, len(x), (2, 256), replace=False)
        noisy = x + 0.15 * jax.random.normal(jax.random.fold_in(key, 1), x.shape)
        fit = dimred.lda(network.apply(params, noisy[known]), y[known], n_classes=10)
        return -fit.predict_log_proba(network.apply(params, noisy[asked]))[jax.numpy.arange(256), y[asked]].mean()

    def step(carry: Any, key: jax.Array) -> tuple[Any, None]:
        params, state = carry
        change, state = optimizer.update(jax.grad(loss)(params, key), state, params)
        return (optax.apply_updates(params, change), state), None

    params = network.init(jax.random.key(0), x)
    (params, _), _ = jax.lax.scan(step, (params, optimizer.init(params)), jax.random.split(jax.random.key(1), n_steps))

    features = {"LDA of the pixels": lambda rows: rows, "LDA of the network": lambda rows: network.apply(params, rows)}
    for axes, (title, encode) in zip(figure.subplots(1, 2), features.items(), strict=True):
        fit = dimred.lda(encode(x), y, 2)
        z = fit.transform(encode(new))
        accuracy = dimred.lda(fit.transform(encode(x)), y).score(z, truth)
        dimred.plot.embedding(z, truth, ax=axes)
        axes.set_title(f"{title}: {accuracy:.0%} right in two dimensions")


if __name__ == "__main__":
    run(draw)
