"""A kernel's bandwidth tuned by gradient descent through kernel LDA, on a held-out loss."""

import jax
import jax.numpy as jnp
import numpy as np
from matplotlib.figure import Figure

import dimred
from examples.drawing import run


def draw(figure: Figure, n_steps: int = 15) -> None:
    """Two spiral arms need a much narrower kernel than the median distance. The descent starts from half of that."""
    random = np.random.default_rng(0)
    turn, y = np.sqrt(random.uniform(0.5, 200, 800)), np.arange(800) % 2
    x = (2 * y - 1)[:, None] * turn[:, None] * np.c_[np.cos(turn), np.sin(turn)] + 0.5 * random.standard_normal(
        (800, 2)
    )

    def codes(log_bandwidth: jax.Array) -> jax.Array:
        kernel = dimred.kernels.RBF(jnp.exp(log_bandwidth))
        return dimred.kernel_lda(x[:400], y[:400], kernel=kernel, ridge=1e-5).transform(x[400:])

    def loss(log_bandwidth: jax.Array) -> jax.Array:
        return dimred.losses.fisher(codes(log_bandwidth), y[400:])

    path, slope = [jnp.log(dimred.kernels.median_bandwidth(x[:400]) / 2)], jax.jit(jax.grad(loss))
    for _ in range(n_steps):
        path.append(path[-1] - 0.2 * jnp.tanh(10 * slope(path[-1])))

    figure.set_size_inches(11, 3.8)
    before, curve, after = figure.subplots(1, 3)
    for axes, point in ((before, path[0]), (after, path[-1])):
        axes.scatter(*x[400:].T, c=codes(point)[:, 0], cmap="coolwarm", s=12)
        axes.set(title=f"Held-out codes, bandwidth {jnp.exp(point):.1f}", aspect="equal", xticks=[], yticks=[])
    sweep, losses = jnp.linspace(-1, 2.2, n_steps), jax.jit(lambda points: jax.lax.map(loss, points))
    curve.semilogx(np.exp(sweep), losses(sweep), "0.6", label="a sweep")
    curve.plot(np.exp(path), losses(jnp.stack(path)), "o", label="the descent")
    curve.set(xlabel="bandwidth", ylabel="held-out Fisher loss")
    curve.legend()


if __name__ == "__main__":
    run(draw)
