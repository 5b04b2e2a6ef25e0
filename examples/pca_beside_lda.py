"""PCA keeps the directions in which wines vary most; LDA keeps those that tell their cultivars apart."""

from matplotlib.figure import Figure
from sklearn.datasets import load_wine

import dimred
from examples.drawing import run


def draw(figure: Figure) -> None:
    """Project the wines, in their raw units, both ways."""
    x, y = load_wine(return_X_y=True)
    fits = {"PCA": dimred.pca(x, 2), "LDA": dimred.lda(x, y, 2)}
    for axes, (name, fit) in zip(figure.subplots(1, 2), fits.items(), strict=True):
        z = fit.transform(x)
        dimred.plot.embedding(z / z.std(0, keepdims=True), y, names="nowhere", ax=axes)
        axes.set_title(f"{name}: 10-neighbour accuracy {dimred.quality.knn_accuracy(z, y):.2f}")


if __name__ == "__main__":
    run(draw)
