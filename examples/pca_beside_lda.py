"""PCA keeps the directions in which the digits vary most; LDA keeps those that tell them apart."""

from matplotlib.figure import Figure
from sklearn.datasets import load_digits

import dimred
from examples.drawing import draw_map, run


def draw(figure: Figure) -> None:
    """Project the digits both ways."""
    x, y = load_digits(return_X_y=True)
    for axes, (name, fit) in zip(
        figure.subplots(1, 2), {"PCA": dimred.pca(x, 2), "LDA": dimred.lda(x, y, 2)}.items(), strict=True
    ):
        z = fit.transform(x)
        draw_map(axes, z, y, "0123456789", f"{name}: 10-neighbour accuracy {dimred.quality.knn_accuracy(z, y):.2f}")


if __name__ == "__main__":
    run(draw)
