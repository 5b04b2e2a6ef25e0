"""Take all 70,000 Fashion-MNIST images through PCA to 50 and t-SNE, and draw the map."""

import argparse
import time
from pathlib import Path

from matplotlib.figure import Figure

import dimred
from examples.drawing import save
from examples.fashion_data import CLASSES, DEBIAN_FOLDER, read_fashion


def main(arguments: list[str] | None = None) -> None:
    """Fit the map, score it and draw it."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help=f"holds the four .gz files; Debian installs them in {DEBIAN_FOLDER}")
    parser.add_argument("--output", type=Path, default=Path("fashion.png"))
    options = parser.parse_args(arguments)
    try:
        x, y = read_fashion(options.folder)
    except FileNotFoundError as error:
        parser.error(f"{error.filename} does not exist. Debian's package dataset-fashion-mnist has the files.")

    started = time.perf_counter()
    fit = dimred.tsne(dimred.pca(x, 50).transform(x))
    print(f"KL {fit.kl:.3f} after {time.perf_counter() - started:.1f} s, compilation included")
    print(f"10-neighbour accuracy on the map: {dimred.quality.knn_accuracy(fit.embedding, y):.3f}")
    figure, names = Figure((7, 7), layout="constrained"), [CLASSES[label] for label in y]
    dimred.plot.embedding(fit, names, ax=figure.subplots()).set_title(f"t-SNE of {len(x):,} Fashion-MNIST images")
    save(figure, options.output)


if __name__ == "__main__":
    main()
