"""Spectra and training curves."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from dimred._core import as_array
from dimred.plot._axes import add_legend, axes_or_new, field


def spectrum(fit: Any, *, cumulative: bool = False, ax: Axes | None = None) -> Axes:
    """The eigenvalues in order, on a log scale if they are positive and span more than two orders of magnitude.

    Args:
        fit: A result with `eigenvalues`, or the values.
        cumulative: Whether to show their running share instead: of the total variance for PCA, otherwise of their sum.
        ax: Where to draw.
    """
    values = np.asarray(as_array("fit", field("fit", fit, "eigenvalues")))
    if values.ndim != 1 or not len(values):
        raise ValueError(f"`fit` must be a result or a vector of eigenvalues, but has shape {values.shape}.")
    if cumulative:
        values = values.cumsum() / float(getattr(fit, "total_variance", values.sum()))
    ax = axes_or_new(ax)
    ax.plot(np.arange(1, len(values) + 1), values, marker="o" if len(values) <= 60 else "", markersize=4)
    ax.set(xlabel="component", ylabel="share so far" if cumulative else "eigenvalue")
    _finish(ax, values)
    return ax


def history(fit: Any, terms: Sequence[str] | None = None, *, ax: Axes | None = None) -> Axes:
    """The training curves of a neural fit. Held-out curves are dashed, in the colour of their term.

    Args:
        fit: A result with `history`, or that dictionary.
        terms: Which to draw; by default all, or only the loss if it has a single term.
        ax: Where to draw.
    """
    curves = {name: np.asarray(curve) for name, curve in field("fit", fit, "history").items()}
    known = [name for name in curves if name.partition("/")[0] != "validation"]
    if terms is None:
        terms = known if len(known) > 2 else ["loss"]
    if unknown := [name for name in terms if name not in known]:
        raise ValueError(f"`terms` has {unknown}, but the history has only {known}.")
    ax, lines = axes_or_new(ax), {}
    for number, name in enumerate(terms):
        held_out = curves.get("validation" if name == "loss" else f"validation/{name}")
        for label, curve, style in ((name, curves[name], "-"), (f"{name}, held out", held_out, "--")):
            if curve is not None:
                (lines[label],) = ax.plot(np.arange(1, len(curve) + 1), curve, style, color=f"C{number}")
    add_legend(ax, list(lines.values()), lines)
    ax.set_xlabel("epoch")
    _finish(ax, np.concatenate([np.asarray(line.get_ydata()) for line in lines.values()]))
    return ax


def _finish(ax: Axes, values: np.ndarray) -> None:
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    values = values[np.isfinite(values)]
    if len(values) and 0 < 100 * values.min() < values.max():
        ax.set_yscale("log")
