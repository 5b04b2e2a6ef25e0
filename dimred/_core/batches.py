"""Rows that are read a window at a time: from a source of batches, a memory-mapped file or a sparse matrix."""

import mmap
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from dimred._core.inputs import Names, column_names, in_column_order, is_sparse
from dimred._core.labels import is_text
from dimred._core.numerics import is_concrete

WINDOW = 2**23  # numbers: how much of a file or a source is on the device at a time


class Batch(NamedTuple):
    """Rows, with their labels and weights if they have any."""

    x: Any
    y: Any = None
    weights: Any = None

    def part(self, rows: Any) -> "Batch":
        """The rows that a slice or a mask selects."""
        return Batch(*(None if field is None else field[rows] for field in self))


def is_source(x: Any) -> bool:
    """Whether `x` gives batches: an iterable of them, or a function that returns one. A nested list is rows."""
    if isinstance(x, list | tuple):
        first = x[0] if x else None
        return getattr(first[0] if isinstance(first, tuple) and first else first, "ndim", 0) >= 2
    is_array = hasattr(x, "shape") or hasattr(x, "__array__") or isinstance(x, range | str | Mapping)
    return not is_array and (callable(x) or isinstance(x, Iterable))


def is_large_file(x: Any) -> bool:
    """Whether `x` is memory-mapped rows that fill more than one window."""
    return isinstance(x, np.memmap) and x.ndim == 2 and x.size > WINDOW


def is_windowed(x: Any) -> bool:
    """Whether `x` is for `windows`, not for converting whole."""
    return is_source(x) or is_large_file(x) or is_sparse(x)


def each_batch(source: Any) -> Iterator[Batch]:
    """One pass over a source of `rows`, `(rows, labels)` or `(rows, labels, weights)`, without its empty batches."""
    for item in source if isinstance(source, Iterable) else source():
        grouped = isinstance(item, tuple | list) and 1 <= len(item) <= 3 and np.ndim(item[0]) > 1
        batch = Batch(*item) if grouped or isinstance(item, Batch) else Batch(item)
        if np.shape(batch.x)[:1] != (0,):
            yield batch


def windows(
    name: str, x: Any, y: Any = None, weights: Any = None, *, least: float = 0, sparse: bool = False
) -> Iterator[tuple[Batch, Names]]:
    """The rows in order, in dense windows, each with the column names of the first frame if there is one.

    Batches on the host are regrouped, so that all windows but the last have one shape and share a compiled program.
    A window has at least `least` rows for each column. Batches that are on a device already are left as they are,
    and so are `sparse` ones if the caller can take them.
    """
    if is_source(x) and (y is not None or weights is not None):
        raise ValueError(
            "A source of batches brings its own labels and weights, as `(rows, labels)` or `(rows, labels, weights)`. "
            "Leave `y` and `weights` out."
        )
    held: list[Batch] = []
    names, n_held, empty = None, 0, True
    for batch, names in _matched(name, each_batch(x) if is_source(x) else [Batch(x, y, weights)]):
        empty, (n, width) = False, batch.x.shape
        if isinstance(batch.x, jax.Array) or (
            sparse if is_sparse(batch.x) else is_source(x) and not is_concrete(batch)
        ):
            yield from [(_joined(held), names)] if held else []
            yield batch, names
            held, n_held = [], 0
            continue
        size, done = max(1, WINDOW // max(width, 1), int(least * width)), 0
        while done < n:
            count = min(size - n_held, n - done)
            part = batch.part(slice(done, done + count))
            n_held, done = n_held + count, done + count
            # A source may fill the same buffer again, so what waits for later batches is copied.
            held.append(part if n_held == size else Batch(*(_copied(field) for field in part)))
            if n_held == size:
                yield _joined(held), names
                held, n_held = [], 0
            _release(batch.x)
    if held:
        yield _joined(held), names
    if empty:
        raise ValueError(f"`{name}` is empty: it gave no rows. An iterator lasts for one pass only.")


def map_windows(function: Callable[[Any], Array], name: str, x: Any, names: Names, sparse: bool = False) -> Array:
    """`function(x)` for a function that treats each row on its own, without loading all of `x`."""
    if not is_windowed(x):
        return function(x)
    if is_source(x):
        x = (in_column_order(name, batch.x, names) for batch in each_batch(x))
    return jnp.concatenate([function(window.x) for window, _ in windows(name, x, sparse=sparse)])


def _matched(name: str, given: Iterable[Batch]) -> Iterator[tuple[Batch, Names]]:
    """The batches as arrays that can be sliced, each checked against the first."""
    first, names = None, None
    for x, y, weights in given:
        names = names or column_names(x)
        x = in_column_order(name, x, names)
        y = np.asarray(y, object) if isinstance(y, list | tuple) and any(isinstance(v, str) for v in y) else y
        batch = Batch(x.tocsr() if is_sparse(x) else _array(x), _array(y), _array(weights))
        first = first or (batch.x.shape[1:], y is None, is_text(batch.y))
        if batch.x.ndim != 2 or batch.x.shape[1:] != first[0]:
            expected = f"two-dimensional, with {first[0][0]} columns" if len(first[0]) == 1 else "two-dimensional"
            raise ValueError(f"Each batch of `{name}` must be {expected}, but one has shape {batch.x.shape}.")
        if (y is None) != first[1]:
            raise ValueError(f"Either every batch of `{name}` has labels, or none has.")
        if is_text(batch.y) != first[2]:
            raise ValueError("`y` mixes strings and numbers.")
        for label, field in (("y", batch.y), ("weights", batch.weights)):
            if field is not None and field.shape != batch.x.shape[:1]:
                raise ValueError(
                    f"`{label}` must have one entry a row, shape {batch.x.shape[:1]}, but has shape {field.shape}."
                )
        if batch.x.shape[0]:
            yield batch, names


def _array(value: Any) -> Any:
    return value if value is None or isinstance(value, jax.Array | np.ndarray) else np.asarray(value)


def _copied(field: Any) -> Any:
    return field.copy() if isinstance(field, np.ndarray) else field  # a slice of anything else is a copy already


def _joined(parts: list[Batch]) -> Batch:
    rows = [part.x.toarray() if is_sparse(part.x) else part.x for part in parts]
    if len(parts) == 1:
        return parts[0]._replace(x=rows[0])
    labels = None if parts[0].y is None else np.concatenate([part.y for part in parts])
    weights = [np.ones(len(x)) if part.weights is None else part.weights for x, part in zip(rows, parts, strict=True)]
    weighted = any(part.weights is not None for part in parts)
    join = np.ma.concatenate if any(isinstance(x, np.ma.MaskedArray) for x in rows) else np.concatenate
    return Batch(join(rows), labels, np.concatenate(weights) if weighted else None)


def _release(x: Any) -> None:
    """Unmap the pages of a file that have been read, or they would count as this process's memory."""
    if isinstance(x, np.memmap) and x.mode != "c" and hasattr(mmap, "MADV_DONTNEED"):  # "c" keeps changes in them
        while isinstance(x, np.ndarray):
            x = x.base
        if isinstance(x, mmap.mmap):
            x.madvise(mmap.MADV_DONTNEED)
