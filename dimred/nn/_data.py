"""Where the training rows are: on the devices, in a memory-mapped file, or in a source of batches."""

import functools
import itertools
import math
from collections.abc import Iterable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from dimred._core import column_names, is_concrete
from dimred.nn._batches import Chunk, shuffled_batches
from dimred.nn._samples import Rows, Schema, as_samples
from dimred.nn._sharding import jit_on_mesh
from dimred.nn._survey import Survey, Surveyor

_WINDOW = 2**23  # numbers: how much of a file or a source is on the device at a time
_SAMPLE_ROWS = 2048


class Data:
    """Rows that are on the devices already. Subclasses bring theirs a window at a time."""

    in_memory = True

    def __init__(self, schema: Schema, rows: Rows) -> None:
        self.schema, self.rows, self.n_rows = schema, rows, len(rows.x)

    def windows(self) -> Iterator[tuple[Rows, Array | None]]:
        """All rows in order, in parts of one shape, each with the mask of its rows that are not padding."""
        yield self.rows, None

    def survey(self, bernoulli: bool) -> Survey:
        """One pass over the rows."""
        surveyor = Surveyor(len(self.schema.classes or ()), bernoulli)
        return functools.reduce(Survey.merge, itertools.starmap(surveyor, self.windows()))

    def sample(self) -> tuple[Rows, Any]:
        """A couple of thousand rows at most, to start from, and their numbers."""
        numbers = _evenly(self.n_rows)
        return _take(self.rows, numbers), numbers

    def epoch(self, key: Array, size: int) -> Iterator[Chunk]:
        """Every row, in random batches of that size."""
        yield Chunk(self.rows, shuffled_batches(key, self.n_rows, size, -(-self.n_rows // size)))


class _Mapped(Data):
    """A memory-mapped array, whose batches are those of the same array in memory."""

    in_memory = False

    def __init__(self, schema: Schema, x: np.memmap, y: Any) -> None:
        self.schema, self.x, self.n_rows = schema, x, len(x)
        self.labels = jax.tree.map(np.asarray, _concrete(schema.labels("y", y, len(x))))

    def windows(self) -> Iterator[tuple[Rows, Array | None]]:
        size = min(window_rows(self.schema), self.n_rows)
        for first in range(0, self.n_rows, size):
            numbers = first + np.arange(size)
            yield self._read(np.minimum(numbers, self.n_rows - 1)), jnp.asarray(numbers < self.n_rows)

    def sample(self) -> tuple[Rows, Any]:
        numbers = _evenly(self.n_rows)
        return self._read(numbers), numbers

    def epoch(self, key: Array, size: int) -> Iterator[Chunk]:
        total = -(-self.n_rows // size)
        n_steps = min(total, max(1, window_rows(self.schema) // size))
        for first in range(0, total, n_steps):
            wanted = np.asarray(shuffled_batches(key, self.n_rows, size, n_steps, first)).ravel()
            forwards = np.argsort(wanted)  # a disk reads faster in one direction
            numbers, order = wanted[forwards], np.argsort(forwards).astype(np.int32).reshape(n_steps, size)
            yield Chunk(self._read(numbers), *jax.device_put((order, numbers, np.int32(min(n_steps, total - first)))))

    def _read(self, numbers: np.ndarray) -> Rows:
        labels = jax.tree.map(lambda leaf: jnp.asarray(leaf[numbers]), self.labels)
        return Rows(self.schema.samples("x", self.x[numbers]), *labels)


class _Streamed(Data):
    """A source of batches of any sizes. They are regrouped, and shuffled within a window. `survey` counts them."""

    in_memory = False

    def __init__(self, schema: Schema, source: Any) -> None:
        self.schema, self.source, self.n_rows = schema, source, 0

    def windows(self) -> Iterator[tuple[Rows, Array | None]]:
        size = min(window_rows(self.schema), self.n_rows or math.inf)
        for rows, _, count in self._regrouped(int(size)):
            yield rows, jnp.arange(size) < count

    def sample(self) -> tuple[Rows, Any]:
        return next(self._regrouped(min(self.n_rows, _SAMPLE_ROWS)))[:2]

    def epoch(self, key: Array, size: int) -> Iterator[Chunk]:
        n_steps = -(-min(window_rows(self.schema), self.n_rows) // size)
        for index, (rows, numbers, count) in enumerate(self._regrouped(n_steps * size)):
            if count < size and not index:
                raise ValueError(f"`x` gave {self.n_rows} rows on its first pass, but only {count} on a later one.")
            # A last window shorter than a batch is filled up by the rows that the one before it left behind.
            order = shuffled_batches(jax.random.fold_in(key, index) if index else key, max(count, size), size, n_steps)
            yield Chunk(rows, order, numbers, jnp.int32(-(-count // size)))

    def _regrouped(self, size: int) -> Iterator[Any]:
        """Windows of one size, as `(rows, their numbers, how many of them are new)`."""
        window: Any = None
        seen = 0
        for x, y in _batches(self.source):
            if (y is not None) != self.schema.has_labels:
                raise ValueError("Either every batch of `x` is a pair `(rows, labels)`, or none is.")
            rows = jax.tree.map(np.asarray, _concrete(self.schema.rows("x", x, y)))
            batch, done = (rows, seen + np.arange(len(rows.x), dtype=np.int32)), 0
            window = window or jax.tree.map(lambda leaf: np.zeros((size, *leaf.shape[1:]), leaf.dtype), batch)
            while done < len(rows.x):
                place = seen % size
                count = min(size - place, len(rows.x) - done)
                for target, leaf in zip(jax.tree.leaves(window), jax.tree.leaves(batch), strict=True):
                    target[place : place + count] = leaf[done : done + count]
                seen, done = seen + count, done + count
                if seen % size == 0:
                    yield *jax.device_put(jax.tree.map(np.copy, window)), size
        if not seen:
            raise ValueError("`x` gave no batches on a later pass. It must start afresh each time that it is read.")
        self.n_rows = self.n_rows or seen
        if seen % size:
            yield *jax.device_put(window), seen % size


def as_data_source(x: Any, y: Any, n_classes: int | None, flat: bool) -> Data:
    """Convert the data of a new fit. With `flat`, the samples must be rows."""
    if not flat and _lists_batches(x, 2) and hasattr(x[0], "shape"):
        raise ValueError("`x` is a list of arrays. If they are samples pass `np.stack(x)`, and if batches `lambda: x`.")
    first, labels = x, y
    if _is_source(x, y, 2):
        first, labels = next(_batches(x), (None, None))
        if first is None:
            raise ValueError("`x` is empty: it gave no batches.")
    mapped = isinstance(first, np.memmap) and first.ndim > 1
    samples = as_samples("x", first[_evenly(len(first))] if mapped else first, flat)
    schema = Schema(samples.shape[1:], samples.dtype.name, column_names(first))
    schema = schema.with_labels(labels, len(first), n_classes)
    if first is not x and schema.classes and n_classes is None:
        raise ValueError("One batch does not show all the classes. Give the labels as codes, with `n_classes`.")
    return like(schema, samples if first is x and not mapped else x, y)


def like(schema: Schema, x: Any, y: Any) -> Data:
    """Convert data that must match a schema."""
    if _is_source(x, y, len(schema.shape) + 1):
        return _Streamed(schema, x)
    if y is None and schema.has_labels:
        raise ValueError("The fit was made with labels, so it needs `y` again.")
    return _Mapped(schema, x, y) if isinstance(x, np.memmap) else Data(schema, schema.rows("x", x, y))


def window_rows(schema: Schema) -> int:
    """How many rows of a file or a source are read at a time."""
    return max(1, _WINDOW // math.prod(schema.shape))


def _lists_batches(x: Any, ndim: int) -> bool:
    """Whether `x` is a list of arrays with that many axes or more, or of pairs that start with one."""
    first = x[0] if isinstance(x, list | tuple) and x else None
    return getattr(first[0] if isinstance(first, tuple) and first else first, "ndim", 0) >= ndim


def _is_source(x: Any, y: Any, ndim: int) -> bool:
    rows = hasattr(x, "shape") or (isinstance(x, list | tuple | str) and not _lists_batches(x, ndim))
    if rows or not (callable(x) or isinstance(x, Iterable)):
        return False
    if isinstance(x, Iterator):
        raise ValueError("`x` is an iterator, which lasts for one pass only. Pass a function that returns a new one.")
    if y is not None:
        raise ValueError("A source of batches brings its own labels, as pairs `(rows, labels)`. Leave `y` out.")
    return True


def _batches(source: Any) -> Iterator[tuple[Any, Any]]:
    for batch in source if isinstance(source, Iterable) else source():
        paired = isinstance(batch, tuple | list) and len(batch) == 2 and np.ndim(batch[0]) > 1
        x, y = batch if paired else (batch, None)
        if np.shape(x)[:1] != (0,):
            yield x, y


def _concrete(tree: Any) -> Any:
    if not is_concrete(tree):
        raise ValueError(EAGER_ONLY)
    return tree


def _evenly(n: int) -> np.ndarray:
    return np.linspace(0, n - 1, min(n, _SAMPLE_ROWS)).round().astype(np.int32)


EAGER_ONLY = (
    "A file or a source of batches is read from Python, so it cannot be trained on under `jit`, `vmap` or `grad`."
)
_take = jit_on_mesh(Rows.take)
