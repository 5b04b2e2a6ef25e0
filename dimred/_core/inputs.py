"""The one conversion that every argument goes through, and the checks that need no values."""

import operator
from collections.abc import Hashable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

Names = tuple[Hashable, ...] | None

_ALIGNMENT = 64  # bytes
_SMALL = 2**17  # bytes
_SAMPLE_ROWS = 256
_TOLERATED_ROUNDING = 0.01  # of a column's standard deviation


def as_array(name: str, value: Any, dtype: Any = None) -> Array:
    """Convert to a float array: float64 if it is enabled and the input needs it, otherwise float32."""
    array = _numeric(name, value)
    if dtype is None:
        needs_double = array.dtype.itemsize > (4 if jnp.issubdtype(array.dtype, jnp.floating) else 2)
        dtype = jax.dtypes.canonicalize_dtype(np.float64 if needs_double else np.float32)
    if isinstance(array, jax.Array):
        return array if array.dtype == dtype and not array.weak_type else array.astype(dtype)
    # On a CPU, JAX adopts an aligned buffer as it is. Its own copy of any other takes six times as long as this one.
    n_bytes = array.size * np.dtype(dtype).itemsize
    buffer = np.empty(n_bytes + _ALIGNMENT, np.uint8)
    aligned = buffer[-buffer.ctypes.data % _ALIGNMENT :][:n_bytes].view(dtype).reshape(array.shape)
    with np.errstate(over="ignore"):  # the infinities are reported with the other non-finite values
        aligned[...] = array
    return on_device(aligned)


def on_device(array: np.ndarray) -> Array:
    """`jax.device_put`, whose own cost would be much of a small call's time: several times that of a jitted copy."""
    return jax.device_put(array) if array.nbytes > _SMALL else _copy(array)


@jax.jit
def _copy(array: np.ndarray) -> Array:
    return jnp.asarray(array)


def as_rows(name: str, value: Any, dtype: Any = None) -> Array:
    """Convert to a matrix with at least one row and one column."""
    array = as_array(name, value, dtype)
    if array.size == 0:
        raise ValueError(f"`{name}` is empty: its shape is {array.shape}.")
    if array.ndim != 2:
        advice = "`reshape(-1, 1)` for one column, `reshape(1, -1)` for one row"
        advice = "`reshape(n, -1)` to flatten each row" if array.ndim > 2 else advice
        raise ValueError(
            f"`{name}` must be two-dimensional, one sample a row, but has shape {array.shape}. Use {advice}."
        )
    return array


def as_data(name: str, value: Any, names: Names = None) -> Array:
    """Convert rows whose spread matters, refusing a column whose variation float32 would round away."""
    source = _numeric(name, value)
    rows = as_rows(name, source)
    if isinstance(source, np.ndarray) and not np.can_cast(source.dtype, rows.dtype):
        column = _rounded_away(source, rows.dtype)
        if column is not None:
            label = (names or column_names(value) or range(rows.shape[1]))[column]
            raise ValueError(
                f"Column {label!r} of `{name}` varies too little beside its size ({source[0, column]:.6g}) to survive "
                f"conversion to {rows.dtype}. Subtract its mean first, or enable float64 with `JAX_ENABLE_X64=1`."
            )
    return rows


def as_columns(name: str, value: Any) -> Array:
    """Like `as_data`, for an argument that may also be a single column of numbers."""
    source = _numeric(name, value)
    return as_data(name, source[:, None] if source.ndim == 1 else value)


def as_new_rows(name: str, value: Any, width: int, dtype: Any, names: Names = None) -> Array:
    """Convert rows that must match earlier ones: by name if both are frames, otherwise by position."""
    rows = as_rows(name, in_column_order(name, value, names), dtype)
    if rows.shape[1] != width:
        raise ValueError(f"`{name}` has {rows.shape[1]} columns, but {width} were expected.")
    return rows


def in_column_order(name: str, value: Any, names: Names) -> Any:
    """A frame with the columns `names`, in that order. Anything else is left as it is."""
    given = column_names(value)
    if names is None or given is None or given == names:
        return value
    if missing := [column for column in names if column not in set(given)]:
        raise ValueError(f"`{name}` lacks the columns {missing}.")
    if len(set(names)) < len(names):
        raise ValueError(f"The columns of `{name}` cannot be matched by name, because some names are repeated.")
    return value[list(names)]


def is_sparse(value: Any) -> bool:
    """Whether `value` is a SciPy sparse matrix or array."""
    return hasattr(value, "tocoo")


def column_names(value: Any) -> Names:
    """The column labels of a data frame, or `None` for anything else."""
    return tuple(value.columns) if hasattr(value, "columns") else None


def column_order(name: str, given: tuple[Hashable, ...], names: tuple[Hashable, ...]) -> np.ndarray:
    """The place of each of `names` among the columns `given` of the argument `name`."""
    if len(set(names)) < len(names) or set(names) != set(given):
        raise ValueError(f"The columns of `{name}`, {list(given)}, do not match {list(names)}.")
    place = {column: index for index, column in enumerate(given)}
    return np.array([place[column] for column in names])


def as_weights(weights: Any, rows: Array, name: str = "weights") -> Array | None:
    """Convert optional weights, one for each of `rows`."""
    if weights is None:
        return None
    array = as_array(name, weights, rows.dtype)
    if array.shape != rows.shape[:1]:
        raise ValueError(f"`{name}` must have one entry a row, shape {rows.shape[:1]}, but has shape {array.shape}.")
    return array


def or_ones(weights: Array | None, rows: Array) -> Array:
    """The weights, or a weight of 1 for each of `rows`."""
    return jnp.ones(len(rows), rows.dtype) if weights is None else weights


def as_option(name: str, value: Any, dtype: Any) -> Array:
    """Convert a continuous option, which is traced so that a new value does not compile again."""
    array = as_array(name, value, dtype)
    if array.ndim:
        raise ValueError(f"`{name}` must be one number, but has shape {array.shape}. Use `jax.vmap` for a sweep.")
    return array


def as_count(name: str, value: Any, most: int | None = None, limit: str = "", *, least: int = 1) -> int:
    """Check a static size. `limit` says in words where `most` comes from."""
    if isinstance(value, jax.core.Tracer):
        raise ValueError(f"`{name}` sets a size, so it cannot be traced. Pass it as a static argument.")
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise ValueError(f"`{name}` must be a whole number, but is {value!r}.")
    count = operator.index(value)
    if count < least:
        raise ValueError(f"`{name}` must be at least {least}, but is {count}.")
    if most is not None and count > most:
        raise ValueError(f"`{name}` is {count}, but can be at most {most} ({limit}).")
    return count


def is_key(value: Any) -> bool:
    """Whether `value` is a JAX random key, typed or raw."""
    if not isinstance(value, jax.Array):
        return False
    return jnp.issubdtype(value.dtype, jax.dtypes.prng_key) or (value.dtype == jnp.uint32 and value.ndim == 1)


def as_key(key: Any) -> Array:
    """Check a random key. `None` stands for the fixed draw, that of `jax.random.key(0)`."""
    if key is not None and not is_key(key):
        raise ValueError("`key` must be a JAX random key, such as `jax.random.key(0)`.")
    return jax.random.key(0) if key is None else key


def one_of(name: str, value: Any, *choices: str) -> str:
    """Check a static mode."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"`{name}` must be one of {', '.join(map(repr, choices))}, but is {value!r}.")
    return value


def _numeric(name: str, value: Any) -> Any:
    """A NumPy or JAX array of real numbers, in the precision that it came in."""
    if is_sparse(value):
        remedy = f"Reduce it with `pca` first, or use `{name}.toarray()`."
        raise ValueError(f"`{name}` is a sparse matrix, but dense rows are needed. {remedy}")
    if isinstance(value, Iterator):
        remedy = "`pca` and the other fits that need only moments take batches; for this one, join them first."
        raise ValueError(f"`{name}` is an iterator, but all its rows are needed at once. {remedy}")
    if isinstance(value, np.ma.MaskedArray):
        value = np.ma.filled(value.astype(np.result_type(value.dtype, np.float32)), np.nan)
    try:
        array = value if isinstance(value, jax.Array) else np.asarray(value)
        if array.dtype == object:
            array = array.astype(np.float64)
    except jax.errors.TracerArrayConversionError:
        array = jnp.asarray(value)
    except (TypeError, ValueError) as error:
        raise ValueError(f"`{name}` must be a rectangular array of numbers, with none missing: {error}.") from error
    if not any(jnp.issubdtype(array.dtype, kind) for kind in (jnp.floating, jnp.integer, jnp.bool_)):
        raise ValueError(f"`{name}` must hold real numbers, but its type is {array.dtype}.")
    return array


def _rounded_away(source: np.ndarray, dtype: Any) -> int | None:
    """The first column that rounding to `dtype` visibly changes. A sample clears most columns without a full pass."""
    with np.errstate(all="ignore"):
        sample = source[:: -(-len(source) // _SAMPLE_ROWS)].astype(np.float64)
        suspect = np.finfo(dtype).eps * np.abs(sample).max(0) > _TOLERATED_ROUNDING * sample.std(0)
        columns = source[:, suspect].astype(np.float64)
        # Variation in the last bits of a float64 is itself rounding, so such a column counts as constant.
        varies = np.ptp(columns, axis=0) > 1e-14 * np.abs(columns).max(0)
        lost = varies & ((columns.astype(dtype) - columns).std(0) > _TOLERATED_ROUNDING * columns.std(0))
    return int(np.flatnonzero(suspect)[lost][0]) if lost.any() else None
