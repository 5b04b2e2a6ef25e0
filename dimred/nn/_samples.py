"""Samples of any shape and their labels, of which some may be missing."""

import numbers
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from dimred._core import (
    Classes,
    Names,
    Record,
    as_array,
    as_data,
    as_known_labels,
    as_labels,
    as_new_rows,
    is_concrete,
    static,
)


class Rows(Record):
    """Samples in the data's own units. `y` holds class codes or n×t targets, with 0 where `labeled` is false."""

    x: Array
    y: Array | None = None
    labeled: Array | None = None

    def take(self, indices: Array) -> "Rows":
        """Some of the rows."""
        return jax.tree.map(lambda leaf: leaf.at[indices].get(mode="promise_in_bounds"), self)


class Schema(Record):
    """What the data of a fit looks like, so that later data can be converted alike.

    Attributes:
        shape: That of one sample.
        dtype: The name of its float type.
        feature_names: The columns of a frame, or `None`.
        classes: The sorted classes, if the labels are classes.
        target_shape: That of one row's label, if the labels are real targets.
    """

    shape: tuple[int, ...] = static()
    dtype: str = static()
    feature_names: Names = static()
    classes: Classes | None = static(default=None)
    target_shape: tuple[int, ...] | None = static(default=None)

    @property
    def has_labels(self) -> bool:
        """Whether the fit was given `y`."""
        return self.classes is not None or self.target_shape is not None

    def samples(self, name: str, x: Any) -> Array:
        """Convert further samples."""
        return as_new_samples(name, x, self.shape, self.dtype, self.feature_names)

    def rows(self, name: str, x: Any, y: Any = None) -> Rows:
        """Convert further samples with their labels."""
        x = self.samples(name, x)
        return Rows(x, *self.labels("y" if name == "x" else f"{name}[1]", y, len(x)))

    def held_out(self, validation: Any) -> Rows:
        """Convert the argument `validation`."""
        paired = isinstance(validation, tuple) and len(validation) == 2 and np.ndim(validation[0]) > len(self.shape)
        if isinstance(validation, numbers.Number):
            raise ValueError("`validation` must hold the held-out rows themselves, or the pair `(rows, labels)`.")
        return self.rows("validation", *(validation if paired else (validation,)))

    def with_labels(self, y: Any, n: int, n_classes: int | None) -> "Schema":
        """The schema that the labels `y` call for: floats and matrices are real targets, and the rest are classes."""
        if y is None:
            if n_classes is not None:
                raise ValueError("`n_classes` needs the labels `y`.")
            return self
        values, labeled = _split("y", y, n)
        floats = n_classes is None and values.dtype.kind == "f"
        if floats and values.ndim == 1 and is_concrete(values) and not np.any(values[labeled] % 1):
            raise ValueError(
                "`y` holds floats that are all whole numbers, so it may be classes or a real target. For classes "
                "give integers, or codes and `n_classes`. For a target give a column, `y[:, None]`."
            )
        if floats or (n_classes is None and values.ndim == 2):
            return self.replace(target_shape=values.shape[1:])
        return self.replace(classes=as_labels("y", values, n, n_classes)[1])

    def labels(self, name: str, y: Any, n: int) -> tuple[Array | None, Array | None]:
        """The codes or the n×t targets of `y`, and which rows have one. A class that is not known gets the code −1."""
        if y is None:
            return None, None
        if not self.has_labels:
            raise ValueError(f"`{name}` holds labels, but the fit was made without `y`.")
        values, labeled = _split(name, y, n)
        if self.classes is None:
            if values.shape[1:] != self.target_shape:
                raise ValueError(f"`{name}` must have shape {(n, *(self.target_shape or ()))}, not {values.shape}.")
            targets = as_array(name, values, self.dtype).reshape(n, -1)
            return jnp.where(labeled[:, None], targets, 0), jnp.asarray(labeled)
        are_codes = self.classes == tuple(range(len(self.classes))) and values.dtype.kind in "biuf"
        codes = as_known_labels(name, values, n, self.classes, len(self.classes) if are_codes else None)
        return jnp.where(labeled, codes, 0), jnp.asarray(labeled)


def as_samples(name: str, value: Any, flat: bool = False) -> Array:
    """Convert n samples of any shape, or with `flat` only rows."""
    if not hasattr(value, "shape") and not flat:
        value = as_array(name, value)
    if flat or value.ndim <= 2 or not value.size:
        return as_data(name, value)
    return as_data(name, value.reshape(len(value), -1)).reshape(value.shape)


def as_new_samples(name: str, value: Any, shape: tuple[int, ...], dtype: Any, names: Names = None) -> Array:
    """Convert samples that must have the shape of earlier ones."""
    if len(shape) == 1:
        return as_new_rows(name, value, shape[0], dtype, names)
    array = as_array(name, value, dtype)
    if array.shape[1:] != shape or not len(array):
        raise ValueError(f"`{name}` must hold samples of shape {shape}, but has shape {array.shape}.")
    return array


def _split(name: str, y: Any, n: int) -> tuple[Any, Any]:
    """The labels with the missing ones filled in, and which were present. NaN, `None` and masks mean missing."""
    if np.ndim(y) not in (1, 2) or len(y) != n:
        raise ValueError(f"`{name}` must have one label or target a row, {n} in all, but has shape {np.shape(y)}.")
    if not is_concrete(y):
        return jnp.where(jnp.isnan(y), 0, y), ~jnp.isnan(y).reshape(n, -1).any(1)
    plain = isinstance(getattr(y, "dtype", None), np.dtype)
    values = np.array(y if plain or not hasattr(y, "to_numpy") else y.to_numpy(object), None if plain else object)
    missing = np.vectorize(_is_missing, [bool])(values) if values.dtype == object else values != values
    missing = (missing | np.ma.getmask(y)).reshape(n, -1).any(1)
    values[missing] = 0 if missing.all() else values[missing.argmin()]
    if values.dtype == object and not any(isinstance(value, str | bytes) for value in values.flat):
        values = np.array(values.tolist())
    return values, ~missing


def _is_missing(label: Any) -> bool:
    return not isinstance(label, str | bytes | numbers.Number | np.bool_) or label != label
