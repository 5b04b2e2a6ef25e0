"""What every picture needs: somewhere to draw, arrays on the host, and text that stays text."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from dimred._core import Result

PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}  # or "$5 to $10" would be set as a formula


def axes_or_new(ax: Axes | None) -> Axes:
    """The axes that were given, or those of a new figure."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def field(name: str, fit: Any, attribute: str) -> Any:
    """An attribute of a result, or the argument itself if it is no result."""
    if not isinstance(fit, Result):
        return fit
    if np.ndim(fit.status):
        raise ValueError(f"`{name}` is a batch of fits. Pick one with `jax.tree.map(lambda leaf: leaf[0], {name})`.")
    if not hasattr(fit, attribute):
        raise ValueError(f"`{name}` is a {type(fit).__name__}, which has no `{attribute}`.")
    return getattr(fit, attribute)


def add_legend(ax: Axes, handles: list[Any], names: Iterable[Any], **options: Any) -> None:
    """A legend whose names stand as they are, even those that begin with an underscore."""
    legend = ax.legend(handles, [" "] * len(handles), frameon=False, **options)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=str(name), **PLAIN)
