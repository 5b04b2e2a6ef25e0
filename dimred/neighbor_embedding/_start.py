"""Where a descent starts."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array

from dimred._core import (
    Faults,
    as_count,
    as_key,
    as_rows,
    checked,
    is_key,
    matmul,
    non_finite,
    safe_divide,
    safe_sqrt,
)
from dimred.graph import Graph
from dimred.graph._spectrum import lowest_modes
from dimred.neighbor_embedding._descent import START_DEVIATION, State, at_rest
from dimred.pairwise import Neighbors
from dimred.pairwise._knn import Metric, as_searchable, unit_rows
from dimred.projection._principal_axes import axes_of_rows, choose_route
from dimred.spectral._eigenmaps import as_graph_and_source

_JITTER = 0.01  # of the deviation: it parts equal rows, and opens the axes that the start leaves flat


def start(
    data: Any, n_components: int = 2, *, init: Any = None, metric: Metric = "euclidean", key: Array | None = None
) -> State:
    """The state that `dimred.tsne` starts from: a centred map whose widest axis has deviation 1e-4.

    Args:
        data: Rows, `pairwise.Neighbors` or a `Graph`.
        n_components: The dimension of the map.
        init: `"pca"`, the default for rows; `"spectral"`, the default otherwise; a key, for a random one; or an array.
        metric: As for `pairwise.knn`. With `"cosine"` the principal components are those of the unit rows.
        key: Draws a little jitter; a fixed draw by default.

    >>> start([[0.0, 1.0, 5.0], [2.0, 0.0, 1.0], [4.0, 4.0, 0.0]]).embedding.shape
    (3, 2)
    """
    n, dtype, rows = _describe(data, metric)
    d = as_count("n_components", n_components, n, "the number of rows")
    key = as_key(key)
    if is_key(init):
        return _start(jnp.zeros((n, d), dtype), init, d, "given")
    if init is None or isinstance(init, str):
        if init not in (None, "pca", "spectral"):
            raise ValueError(
                f'`init` must be "pca", "spectral", a key for a random start, or an array, but is {init!r}.'
            )
        if starts_spectrally(data, init, metric):
            return _start(_eigenmap(data, n, d, metric, key), key, d, "given")
        if rows is None:
            raise ValueError('`init="pca"` needs rows. Pass "spectral", a key or an array as `init`.')
        return _start(rows, key, d, "cosine" if metric == "cosine" else "pca")
    return _start(_as_map(init, n, d, dtype), key, d, "given")


def is_map(init: Any) -> bool:
    """Whether `init` is an array of places."""
    return not (init is None or isinstance(init, str) or is_key(init))


def start_in_place(data: Any, n_components: int, init: Any, metric: Metric, loose: Array | None, key: Any) -> State:
    """The map `init` as it is, but for a little jitter that parts the `loose` rows if they start in one place."""
    n, dtype, _ = _describe(data, metric)
    z = _as_map(init, n, as_count("n_components", n_components, n, "the number of rows"), dtype)
    return _in_place(z, loose, as_key(key))


def as_free(fixed: Any, init: Any) -> Array | None:
    """Convert the mask of the rows that stay, to that of the rows that move."""
    if fixed is None:
        return None
    if not is_map(init):
        raise ValueError("`fixed` needs an array as `init`, to say where those rows stay.")
    mask = fixed if isinstance(fixed, jax.Array) else np.asarray(fixed)
    if mask.dtype != bool or mask.shape != (len(init),):
        raise ValueError(f"`fixed` must be {len(init)} booleans, one a row, but is {mask.dtype} of shape {mask.shape}.")
    return ~jnp.asarray(mask)


def _as_map(init: Any, n: int, d: int, dtype: Any) -> Array:
    given = as_rows("init", init, dtype)
    if given.shape != (n, d):
        raise ValueError(f"`init` must have shape {(n, d)}, a row for each of `data`, but has shape {given.shape}.")
    return given


@checked(brief=True)
def _in_place(z: Array, loose: Array | None, key: Array) -> tuple[State, Faults]:
    jitter = 0 if loose is None else _JITTER * loose[:, None] * jax.random.normal(key, z.shape, z.dtype)
    return at_rest(z + jitter), non_finite(init=z)


def starts_spectrally(data: Any, init: Any, metric: Metric) -> bool:
    """Whether `init` asks for the spectral start, which is the default where there are no rows."""
    without_rows = isinstance(data, Graph | Neighbors) or metric == "precomputed"
    return without_rows if init is None else isinstance(init, str) and init == "spectral"


def _eigenmap(data: Any, n: int, d: int, metric: Metric, key: Array) -> Array:
    """A rough one is enough, so falling short of the tolerance is no fault here."""
    graph = data if isinstance(data, Graph) else as_graph_and_source(data, None, metric, key)[0]
    modes = lowest_modes(lax.stop_gradient(graph), min(d + 1, n), tolerance=0.05, max_steps=500, key=key, warn=False)
    return jnp.pad(modes.vectors[:, 1:], ((0, 0), (0, d + 1 - len(modes.values))))


def _describe(data: Any, metric: Metric) -> tuple[int, Any, Array | None]:
    """The number of points, their float type, and their rows if they have any."""
    if isinstance(data, Graph):
        return data.n_nodes, data.weights.dtype, None
    if isinstance(data, Neighbors):
        distances = as_rows("distances", data.distances)
        return len(distances), distances.dtype, None
    rows = as_searchable("data", data, metric)
    return len(rows), rows.dtype, None if metric == "precomputed" else rows


@checked("d", "source", brief=True)
def _start(z: Array, key: Array, d: int, source: str) -> tuple[State, Faults]:
    faults = non_finite(**{"init" if source == "given" else "data": z})
    if source != "given":
        rows, k = unit_rows(z) if source == "cosine" else z, min(d, *z.shape)
        axes, _ = axes_of_rows(rows, None, k, False, choose_route(rows, k))
        z = jnp.pad(matmul(rows - axes.mean[None], axes.pairs.vectors), ((0, 0), (0, d - k)))
    z = _standard(_standard(z) + _JITTER * jax.random.normal(key, z.shape, z.dtype))
    return at_rest(START_DEVIATION * z), faults


def _standard(z: Array) -> Array:
    z = z - z[:1]
    z = safe_divide(z, lax.stop_gradient(jnp.abs(z).max()))
    z = z - z.mean(0, keepdims=True)
    return safe_divide(z, safe_sqrt((z * z).mean(0).max()))
