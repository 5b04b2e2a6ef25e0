"""Each point is joined to its three nearest neighbours, before and after a metric is learned. Red joins two classes."""

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

import dimred
from examples.drawing import run


def draw(figure: Figure) -> None:
    """Three thin, slanted stripes, in which the nearest points often lie across a boundary."""
    random, y = np.random.default_rng(0), np.arange(90) % 3
    x = np.c_[random.uniform(-8, 8, 90), 0.3 * y + 0.06 * random.standard_normal(90)] @ [[0.8, 0.6], [-0.6, 0.8]]
    views = {"Euclidean": x, "NCA": dimred.nca(x, y).transform(x), "LMNN": dimred.lmnn(x, y).transform(x)}
    for axes, (name, z) in zip(figure.subplots(1, 3), views.items(), strict=True):
        z, nearest = np.asarray(z), np.asarray(dimred.pairwise.knn(z, 3).indices).ravel()
        same = y.repeat(3) == y[nearest]
        edges = np.stack([z.repeat(3, 0), z[nearest]], axis=1)
        axes.add_collection(LineCollection(edges, colors=np.where(same, "0.7", "red"), linewidths=0.8, zorder=0))
        dimred.plot.embedding(z, y, names="nowhere", ax=axes)
        axes.set_title(f"{name}: same class {same.mean():.2f}")
        axes.set_aspect("equal", adjustable="datalim")


if __name__ == "__main__":
    run(draw)
