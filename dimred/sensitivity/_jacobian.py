"""The Jacobian of a fit's `transform`, row by row."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array

from dimred._core import as_array, as_new_rows, column_names


def jacobian(fit: Any, x: Any) -> Array:
    """∂z_i/∂x_i for each row: n×d×p, or n×d×(the shape of a row) for images. It costs d backward passes.

    A frame's columns are matched by name, and the last axis follows `fit.feature_names`.

    Args:
        fit: A result with `transform`, or any function that maps each row on its own to d codes.
        x: The rows at which to differentiate.

    >>> import dimred
    >>> jacobian(dimred.pca([[0.0, 1.0], [2.0, 1.0]], 1), [[5.0, 5.0]]).tolist()
    [[[1.0, 0.0]]]
    """
    return codes_and_jacobian(fit, x)[1]


def codes_and_jacobian(fit: Any, x: Any) -> tuple[Array, Array]:
    """The codes of the rows `x`, and their Jacobians."""
    transform, names = getattr(fit, "transform", fit), getattr(fit, "feature_names", None)
    if not callable(transform):
        raise ValueError(f"`fit` must have `transform`, or be a function of rows, but is a {type(fit).__name__}.")
    rows = as_new_rows("x", x, len(names), None, names) if names and column_names(x) else as_array("x", x)
    codes, pull_back = jax.vjp(transform, rows)
    if codes.ndim != 2 or len(codes) != len(rows):
        raise ValueError(f"`fit` must give a vector of codes for each row, but gives shape {codes.shape}.")
    # No row affects another, so one backward pass gives the slope of one code in every row.
    axes = jnp.eye(codes.shape[1], dtype=codes.dtype)
    return codes, jax.vmap(lambda axis: pull_back(jnp.broadcast_to(axis, codes.shape))[0], out_axes=1)(axes)
