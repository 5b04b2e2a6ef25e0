"""Draw a t-SNE map of the 1,797 handwritten digits that scikit-learn ships."""

import argparse
from pathlib import Path

from matplotlib.figure import Figure
from sklearn.datasets import load_digits

import dimred
from examples.drawing import save


def main(arguments: list[str] | None = None) -> None:
    """Fit the map, score it and draw it."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=Path("digits.png"))
    options = parser.parse_args(arguments)

    x, y = load_digits(return_X_y=True)
    fit = dimred.tsne(x)
    print(f"KL {fit.kl:.3f}, trustworthiness {dimred.quality.trustworthiness(x, fit.embedding):.3f}")
    figure = Figure((7, 7), layout="constrained")
    dimred.plot.embedding(fit, y, ax=figure.subplots()).set_title("t-SNE of 1,797 handwritten digits")
    save(figure, options.output)


if __name__ == "__main__":
    main()
