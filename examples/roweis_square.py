"""The Roweis square on wine, as one `vmap`: PCA, supervised PCA, LDA and double supervised analysis at its corners."""

import jax
import jax.numpy as jnp
from matplotlib.figure import Figure
from sklearn.datasets import load_wine

import dimred
from examples.drawing import run


def draw(figure: Figure) -> None:
    """Fit nine projections at once."""
    x, y = load_wine(return_X_y=True)
    # The scatters are undivided sums, so a little supervision goes a long way.
    r2, r1 = (axis.ravel() for axis in jnp.meshgrid(*[jnp.array([0, 0.01, 1])] * 2, indexing="ij"))
    codes = jax.vmap(lambda r1, r2: dimred.roweis(x, y, 2, r1=r1, r2=r2).transform(x))(r1, r2)
    figure.set_size_inches(9, 8)
    for axes, z, first, second in zip(figure.subplots(3, 3).flat, codes, r1, r2, strict=True):
        dimred.plot.embedding(z / z.std(0, keepdims=True), y, names="nowhere", ax=axes)
        axes.set_title(f"r1 = {first:g}, r2 = {second:g}")


if __name__ == "__main__":
    run(draw)
