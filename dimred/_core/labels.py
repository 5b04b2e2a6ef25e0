"""Class labels, from what users hold to integer codes."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from dimred._core.faults import Fault, fault
from dimred._core.inputs import as_count, on_device
from dimred._core.numerics import is_concrete
from dimred._core.shards import on_host, partitioned
from dimred._core.status import Status

Classes = tuple[Any, ...]


def as_labels(name: str, labels: Any, n_rows: int, n_classes: int | None = None) -> tuple[Array, Classes]:
    """Integer codes, and the sorted classes that they stand for.

    With `n_classes` the labels are the codes already and may be traced. Without it they are concrete strings or
    whole numbers.
    """
    if np.shape(labels) != (n_rows,):
        raise ValueError(f"`{name}` must have one label a row, shape {(n_rows,)}, but has shape {np.shape(labels)}.")
    if n_classes is None:
        if not is_concrete(labels):
            raise ValueError(f"`{name}` is traced, so its classes cannot be counted. Give codes and `n_classes`.")
        classes, codes = _encode(
            name, np.asarray(labels, object) if isinstance(labels, list | tuple) else on_host(labels)
        )
        return on_device(codes.astype(np.int32)), classes
    given = labels if isinstance(labels, jax.Array) else np.asarray(labels)
    if given.dtype.kind not in "biuf":
        raise ValueError(f"With `n_classes`, `{name}` must hold integer codes. Leave it out for other labels.")
    with np.errstate(invalid="ignore"):
        whole = given.astype(np.int32)
    return jnp.where(whole == given, whole, -1), tuple(range(as_count("n_classes", n_classes)))


def as_known_labels(name: str, labels: Any, n_rows: int, classes: Classes, n_classes: int | None = None) -> Array:
    """The codes of further labels among `classes`, or −1, which equals no prediction, for a class not among them."""
    codes, own = as_labels(name, labels, n_rows, n_classes)
    if own == classes:
        return codes
    if isinstance(own[0], str) != isinstance(classes[0], str):
        raise ValueError(f"`{name}` holds labels like {own[0]!r}, but the classes are like {classes[0]!r}.")
    place = {label: code for code, label in enumerate(classes)}
    return look_up(jnp.array([place.get(label, -1) for label in own], jnp.int32), codes)


@jax.jit
@functools.partial(partitioned, per_row=True)
def look_up(table: Array, codes: Array) -> Array:
    """`table[codes]`, for codes that may be sharded."""
    return table[codes]


def is_text(labels: Any) -> bool:
    """Whether `labels` is a vector of strings."""
    if isinstance(labels, jax.Array) or np.ndim(labels) != 1:
        return False
    values = np.asarray(labels)
    return values.dtype.kind in "USOT" and any(isinstance(value, str | bytes) for value in values)


def label_fault(name: str, codes: Array, n_classes: int) -> Fault:
    """Check that codes lie in `[0, n_classes)`."""
    message = f"With `n_classes={n_classes}`, `{name}` must hold whole numbers from 0 to {n_classes - 1}."
    return fault(Status.INVALID_LABELS, (codes < 0) | (codes >= n_classes), message)


def _encode(name: str, labels: np.ndarray) -> tuple[Classes, np.ndarray]:
    try:
        unique, codes = np.unique(labels, return_inverse=True)
    except TypeError as error:
        raise ValueError(f"`{name}` has missing labels, or mixes strings and numbers.") from error
    classes = tuple(unique.tolist())
    for label in classes:
        if label is None or (isinstance(label, float) and not label.is_integer()):
            raise ValueError(f"`{name}` must hold strings or whole numbers, with none missing, but contains {label}.")
    return classes, codes
