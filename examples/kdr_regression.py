"""A target depends on one quiet direction of ten, and not linearly. PCA keeps a loud one; KDR finds the right one."""

import numpy as np
from matplotlib.figure import Figure

import dimred
from examples.drawing import run


def draw(figure: Figure, n_rows: int = 500) -> None:
    """Plot the target against each method's single code."""
    random = np.random.default_rng(0)
    axes_of_data = np.linalg.qr(random.standard_normal((10, 10)))[0]
    factors = random.standard_normal((n_rows, 10)) * np.linspace(1, 2, 10)
    x, y = factors @ axes_of_data, np.cos(1.5 * factors[:, 0]) + 0.1 * random.standard_normal(n_rows)
    fits = {"PCA": dimred.pca(x, 1), "KDR": dimred.kdr(x, y, 1)}
    for axes, (name, fit) in zip(figure.subplots(1, 2, sharey=True), fits.items(), strict=True):
        angle = np.degrees(np.arccos(min(1, abs(np.asarray(fit.components[0]) @ axes_of_data[0]))))
        axes.scatter(fit.transform(x)[:, 0], y, s=10, linewidths=0)
        axes.set(title=f"{name}, degrees from the true direction: {angle:.0f}", xlabel="code", ylabel="target")


if __name__ == "__main__":
    run(draw)
