"""Samples shown as images: in rows, beside their reconstructions, and over a grid of codes."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from dimred._core import as_array, as_count
from dimred.plot._axes import PLAIN, axes_or_new, field


def images(
    rows: Any,
    *,
    shape: tuple[int, ...] | None = None,
    limits: tuple[float, float] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Rows of images as one picture.

    Args:
        rows: A sequence of rows, each of equally many samples, or a dictionary of them by name.
        shape: Of one image, (height, width) or (height, width, 3). By default the samples' own, or a square.
        limits: The values at the two ends of the colour scale; by default those of the first row.
        ax: Where to draw.
    """
    names = [str(name) for name in rows] if isinstance(rows, Mapping) else []
    tiles = np.stack([_as_images(row, shape) for row in (rows.values() if names else rows)])
    low, high = limits or (tiles[0].min(), tiles[0].max())
    tiles = ((tiles - low) / (high - low or 1)).clip(0, 1)
    tiles = np.repeat(1 - tiles, 3, -1) if tiles.shape[-1] == 1 else tiles
    tiles = np.pad(tiles, ((0, 0), (0, 0), (0, 1), (0, 1), (0, 0)), constant_values=1)
    ax = axes_or_new(ax)
    ax.imshow(np.vstack([np.hstack(row) for row in tiles]))
    ax.set_yticks(tiles.shape[2] * (np.arange(len(names)) + 0.5) - 1, names, **PLAIN)
    ax.set(xticks=[], frame_on=False)
    ax.tick_params(length=0)
    return ax


def reconstructions(
    fit: Any, x: Any, *, n: int = 12, shape: tuple[int, ...] | None = None, ax: Axes | None = None
) -> Axes:
    """The first `n` samples of `x`, above what a fit makes of them.

    Args:
        fit: A PCA or an autoencoder, or a dictionary of them by name.
        x: The samples.
        n: How many to show.
        shape: As for `images`.
        ax: Where to draw.
    """
    fits, x = fit if isinstance(fit, Mapping) else {"restored": fit}, x[: as_count("n", n)]
    first = next(iter(fits.values()))
    if hasattr(x, "columns") and getattr(first, "feature_names", None):
        x = x[list(first.feature_names)]
    rows = {"original": x}
    for name, one in fits.items():
        decode = field("fit", one, "inverse_transform")
        rows[name] = one.reconstruct(x) if hasattr(one, "reconstruct") else decode(one.transform(x))
    return images(rows, shape=shape, ax=ax)


def latent_grid(fit: Any, x: Any, *, n: int = 12, shape: tuple[int, ...] | None = None, ax: Axes | None = None) -> Axes:
    """What a fit decodes over an n×n grid in its first two codes, with any others at their median.

    Args:
        fit: A PCA or an autoencoder.
        x: Samples. The grid follows the quantiles of their codes.
        n: The images along each side.
        shape: As for `images`.
        ax: Where to draw.
    """
    decode, n = field("fit", fit, "inverse_transform"), as_count("n", n)
    codes = np.asarray(fit.transform(x))
    if codes.shape[1] < 2:
        raise ValueError("`fit` must have at least two codes.")
    across, up = np.quantile(codes[:, :2], (np.arange(n) + 0.5) / n, axis=0).T
    grid = np.tile(np.median(codes, axis=0), (n * n, 1))
    grid[:, 0], grid[:, 1] = np.tile(across, n), np.repeat(up[::-1], n)
    samples = as_array("x", x)
    limits = float(samples.min()), float(samples.max())
    return images(np.split(np.asarray(decode(grid)), n), shape=shape, limits=limits, ax=ax)


def _as_images(samples: Any, shape: tuple[int, ...] | None) -> np.ndarray:
    """m × height × width × channels."""
    array = np.asarray(as_array("rows", samples))
    size = array[0].size
    shape = shape or (array.shape[1:] if array.ndim > 2 else (math.isqrt(size),) * 2)
    if math.prod(shape) != size or len(shape) < 2 or tuple(shape[2:]) not in ((), (1,), (3,)):
        raise ValueError(f"Samples of {size} numbers are not images of shape {shape}. Give their `shape`.")
    return array.reshape(len(array), *shape[:2], -1)
