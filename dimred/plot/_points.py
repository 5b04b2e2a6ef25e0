"""Maps: points coloured by labels or values, and the ellipses around them."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import EllipseCollection
from matplotlib.colors import Normalize, to_rgb
from matplotlib.lines import Line2D

from dimred._core import as_array, as_labels, as_rows, one_of
from dimred.plot._axes import PLAIN, add_legend, axes_or_new, field

_MOST_DOTS = 20_000
_MOST_NAMES = 40
_MISSING = "0.8"


def embedding(
    z: Any, labels: Any = None, *, values: Any = None, names: str = "on", cmap: Any = "viridis", ax: Axes | None = None
) -> Axes:
    """The first two codes of each row. Above 20,000 rows each pixel shows its rows' mean colour and their density.

    Args:
        z: n×d codes, or a fit that has an `embedding`. A single code is spread out vertically at random.
        labels: A class for each row.
        values: Or a number for each row, shown on a colour bar. NaN is grey.
        names: Where up to 40 classes are named: `"on"` the map, `"beside"` it, or `"nowhere"`.
        cmap: The colour map for `values`.
        ax: Where to draw.
    """
    points = np.asarray(as_rows("z", field("z", z, "embedding")), np.float64)[:, :2]
    if not np.isfinite(points).all():
        raise ValueError("`z` contains NaN or infinity.")
    if labels is not None and values is not None:
        raise ValueError("Give `labels` or `values`, not both.")
    one_of("names", names, "on", "beside", "nowhere")
    random, n = np.random.default_rng(0), len(points)
    if points.shape[1] == 1:
        points = np.c_[points, random.uniform(size=n) * (np.ptp(points) or 1) / 5]
    colors, ax = np.tile(to_rgb("C0"), (n, 1)), axes_or_new(ax)
    if labels is not None:
        codes, classes = as_labels("labels", labels, n)
        palette = _palette(len(classes))
        colors = palette[np.asarray(codes)]
        if len(classes) <= _MOST_NAMES and names != "nowhere":
            _name_classes(ax, points, np.asarray(codes), classes, palette, names)
    elif values is not None:
        colors = _color_bar(ax, values, n, cmap)

    if n > _MOST_DOTS:
        _draw_density(ax, points, colors)
    else:
        order = random.permutation(n)  # so that no class covers the others
        ax.scatter(points[order, 0], points[order, 1], c=colors[order], s=np.clip(20_000 / n, 1.5, 16), linewidths=0)
    ax.set(aspect="equal", xticks=[], yticks=[], frame_on=False)
    return ax


def ellipses(found: Any, *, deviations: float = 2.0, color: Any = "black", ax: Axes | None = None) -> Axes:
    """The ellipses of `sensitivity.propagate` in the first two codes. Draw them over `embedding`.

    Args:
        found: The result of `sensitivity.propagate`.
        deviations: How many standard deviations each ellipse reaches out.
        color: Of their outlines: one, or one for each.
        ax: Where to draw.
    """
    centers, covariances = (np.asarray(field("found", found, name)) for name in ("centers", "covariances"))
    if centers.ndim != 2 or centers.shape[1] < 2:
        raise ValueError("`found` must come from `sensitivity.propagate`, of a fit with at least two codes.")
    centers, covariances, ax = centers[:, :2], covariances[:, :2, :2], axes_or_new(ax)
    variances, axes = np.linalg.eigh(covariances)
    short, long = 2 * deviations * np.sqrt(variances.clip(0)).T
    angles = np.degrees(np.arctan2(axes[:, 1, 1], axes[:, 0, 1]))
    style: dict[str, Any] = {"facecolors": "none", "edgecolors": color, "linewidths": 0.8}
    ax.add_collection(
        EllipseCollection(long, short, angles, units="xy", offsets=centers, offset_transform=ax.transData, **style)
    )
    reach = deviations * np.sqrt(np.diagonal(covariances, axis1=1, axis2=2))
    ax.update_datalim(np.r_[centers - reach, centers + reach])
    ax.autoscale_view()
    ax.set_aspect("equal")
    return ax


def _palette(count: int) -> np.ndarray:
    if count <= 20:
        return colormaps["tab20"](np.r_[0:20:2, 1:20:2][:count])[:, :3]
    return colormaps["turbo"](np.arange(count) * 0.618034 % 1)[:, :3]


def _name_classes(ax: Axes, points: Any, codes: Any, classes: tuple[Any, ...], palette: Any, where: str) -> None:
    if where == "beside":
        dots = [Line2D([], [], color=color, marker="o", linestyle="") for color in palette]
        add_legend(ax, dots, classes, loc="center left", bbox_to_anchor=(1, 0.5), ncols=-(-len(classes) // 20))
        return
    box = {"boxstyle": "round,pad=0.2", "facecolor": "white", "alpha": 0.8}
    for code, name in enumerate(classes):
        members = points[codes == code]
        # The member nearest the median, which for a ring or a split class lies on none of it.
        x, y = members[((members - np.median(members, axis=0)) ** 2).sum(1).argmin()]
        ax.text(x, y, str(name), ha="center", va="center", bbox=box | {"edgecolor": palette[code]}, **PLAIN)


def _color_bar(ax: Axes, values: Any, n: int, cmap: Any) -> np.ndarray:
    """Add the bar for `values`, and return their colours."""
    name = getattr(values, "name", None)
    checked = as_array("values", values)
    if checked.shape != (n,):
        raise ValueError(f"`values` must have one entry a row, shape {(n,)}, but has shape {checked.shape}.")
    numbers = np.ma.masked_invalid(np.ma.asarray(values, np.float64))
    scale = ScalarMappable(Normalize(), colormaps.get_cmap(cmap).with_extremes(bad=_MISSING))
    colors = scale.to_rgba(numbers)[:, :3]
    ax.figure.colorbar(scale, ax=ax, shrink=0.7).set_label("" if name is None else str(name), **PLAIN)
    return colors


def _draw_density(ax: Axes, points: np.ndarray, colors: np.ndarray) -> None:
    """Dots would hide each other, and a million take half a minute."""
    low, side = points.min(0), (np.ptp(points, axis=0).max() or 1) / np.clip(1.5 * len(points) ** 0.5, 300, 700)
    columns, rows = ((points - low) / side).astype(int).T
    height, width = rows.max() + 1, columns.max() + 1
    counts, *sums = (np.bincount(rows * width + columns, part, height * width) for part in (None, *colors.T))
    opacity = np.where(counts > 0, 0.45 + 0.55 * np.log1p(counts) / np.log1p(np.quantile(counts[counts > 0], 0.9)), 0)
    image = np.stack([*(sums / np.maximum(counts, 1)), opacity], 1).clip(0, 1).reshape(height, width, 4)
    ax.imshow(image, origin="lower", extent=(low[0], low[0] + side * width, low[1], low[1] + side * height))
