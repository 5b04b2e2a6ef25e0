"""The nearest-neighbour search that users call: metrics, checks and the choice of route."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from dimred._core import (
    Faults,
    Status,
    as_count,
    as_data,
    as_key,
    as_new_rows,
    block_size,
    checked,
    column_names,
    fault,
    map_blocks,
    map_shards,
    non_finite,
    one_of,
    row_numbers,
    safe_divide,
    safe_sqrt,
    with_derivative_of,
)
from dimred.pairwise._approximate import is_worthwhile, search_approximately
from dimred.pairwise._distances import as_function_of_rows, listed_sq_distances, row_faults
from dimred.pairwise._exact import own_rows, search_by
from dimred.pairwise._neighbors import Neighbors
from dimred.pairwise._pruned import search_exactly
from dimred.pairwise._sharded import Lists, listed_in_shards, search_shards

Metric = str | Callable[[Array, Array], Array]

_MANY_ROWS = 16_000  # from which a search is long enough to repay a slower compilation
_ROUNDING = 1e-4  # of the largest distance: a matrix made elsewhere may have slightly negative entries


def knn(
    x: Any,
    k: int,
    *,
    queries: Any = None,
    metric: Metric = "euclidean",
    method: str = "exact",
    key: Array | None = None,
) -> Neighbors:
    """The k nearest rows of `x` to each of its rows, or to each query, in memory linear in their number.

    The distances are computed from differences, so they are right in float32 on either route. They are
    differentiable in `x` and `queries`, with the choice of neighbours held fixed.

    Args:
        x: n×p rows, or the n×n distances between them with `metric="precomputed"`.
        k: The number of neighbours. Without `queries` a row is not its own neighbour, but its duplicates are.
        queries: m×p other rows, or their m×n distances to the rows with `metric="precomputed"`.
        metric: `"euclidean"`, `"cosine"` (1 − cos), `"precomputed"`, or a function of two rows.
        method: `"exact"` takes at most O(nmp) time. `"approximate"`, for the first two metrics, searches as
            widely as a sample of the queries needs for a recall of at least 0.9, and reports that sample's `recall`.
            `"auto"` takes it where it is quicker, as the fits do.
        key: Draws that sample; a fixed draw by default.

    >>> found = knn([[0.0], [1.0], [3.0]], 1)
    >>> found.indices.tolist(), found.distances.tolist()
    ([[1], [0], [1]], [[1.0], [1.0], [2.0]])
    """
    rows = as_searchable("x", x, metric)
    if queries is None:
        k = as_count("k", k, len(rows) - 1, "the other rows of `x`")
    else:
        k = as_count("k", k, len(rows), "the rows of `x`")
        queries = as_new_rows("queries", queries, rows.shape[1], rows.dtype, column_names(x))
    return search("x", rows, k, queries, metric, one_of("method", method, "exact", "approximate", "auto"), key)


def as_searchable(name: str, x: Any, metric: Metric) -> Array:
    """Convert the rows to search, and check that the metric suits them."""
    rows = as_data(name, x)
    if not callable(metric):
        one_of("metric", metric, "euclidean", "cosine", "precomputed")
    if metric == "precomputed" and len(rows) != rows.shape[1]:
        raise ValueError(f'With `metric="precomputed"`, `{name}` must be square, but has shape {rows.shape}.')
    return rows


def search(
    name: str, x: Array, k: int, queries: Array | None, metric: Metric, method: str, key: Array | None = None
) -> Neighbors:
    """`knn` of converted arguments, of which the rows are called `name`."""
    geometric = metric in ("euclidean", "cosine")
    if method == "approximate" and not geometric:
        raise ValueError('`method="approximate"` needs `metric="euclidean"` or `"cosine"`.')
    if method == "auto":
        pairs = len(x) * len(x if queries is None else queries)
        method = "approximate" if geometric and pairs > (5e7 if jax.default_backend() == "cpu" else 2e10) else "exact"
    approximate = method == "approximate" and is_worthwhile(len(x), k)
    if callable(metric):
        return _search_many(x, queries, as_function_of_rows("metric", metric, x), key, k, "function", approximate, name)
    core = _search_few if len(x) < _MANY_ROWS else _search_many
    return core(x, queries, None, key, k, metric, approximate, name)


def unit_rows(x: Array) -> Array:
    """The rows scaled to length 1, between which the squared distance is twice the cosine distance."""
    x = safe_divide(x, lax.stop_gradient(jnp.abs(x).max(1, keepdims=True)))
    return safe_divide(x, safe_sqrt((x * x).sum(1, keepdims=True)))


def _search(
    x: Array, queries: Array | None, function: Any, key: Array | None, k: int, metric: str, approximate: bool, name: str
) -> tuple[Neighbors, Faults]:
    # After a fit, `name` is that of the new rows, since the fitted ones were checked then.
    arguments = {name: x} if queries is None else {name: x, "queries": queries} if name == "x" else {name: queries}
    own, source = own_rows(x, queries), "rows" if queries is None else "queries"
    asking = x if queries is None else queries
    recall = jnp.ones((), x.dtype)
    if metric == "precomputed":
        distances, indices = map_shards(lambda rows: _by_matrix(rows[0], rows[1], k), (asking, own))
        message = f"`{list(arguments)[-1]}` has negative entries, so it does not hold distances."
        faults = [*non_finite(**arguments), fault(Status.INVALID_GRAPH, asking < -_ROUNDING * asking.max(), message)]
        message = f"`{name}` has a large diagonal, so it holds similarities rather than distances."
        faults.append(fault(Status.INVALID_GRAPH, _diagonal(x).mean() > 0.5 * x.mean(), message))
    elif metric == "function":
        distances, indices = _by_function(function, x, queries, own, k)
        message = "`metric` gave a distance that is negative, NaN or infinite."
        invalid = ~jnp.isfinite(distances) | (distances < -_ROUNDING * distances.max())
        faults = [*non_finite(**arguments), fault(Status.INVALID_GRAPH, invalid, message)]
    else:
        faults = row_faults(**arguments) if metric == "euclidean" else _direction_faults(arguments)
        x, queries = jax.tree.map(unit_rows, (x, queries)) if metric == "cosine" else (x, queries)
        squares, indices, recall = _by_geometry(x, queries, own, k, approximate, key)
        distances = squares / 2 if metric == "cosine" else safe_sqrt(squares)
    found = Neighbors(indices, jnp.where(distances < 0, 0, distances), recall, source)
    return found, [*faults, fault(Status.APPROXIMATE, approximate)]


_search_few, _search_many = (
    checked("k", "metric", "approximate", "name", per_row=("indices", "distances"), brief=brief)(_search)
    for brief in (True, False)
)


def _by_geometry(x: Array, queries: Array | None, own: Array, k: int, approximate: bool, key: Array | None) -> Lists:
    def among(x: Array, queries: Array | None, own: Array, k: int, key: Array | None) -> Lists:
        if approximate and is_worthwhile(len(x), k):
            found, recall = search_approximately(x, queries, own, k, as_key(key))
            return *found, recall
        return *search_exactly(x, queries, own, k), jnp.ones((), x.dtype)

    squares, indices, recall = search_shards(among, *lax.stop_gradient((x, queries)), own, k, key)
    measure = functools.partial(listed_in_shards, listed_sq_distances)
    return with_derivative_of(measure, squares, x, x if queries is None else queries, indices), indices, recall


def _by_matrix(distances: Array, own: Array, k: int) -> tuple[Array, Array]:
    _, indices = search_by(lambda rows: rows, lax.stop_gradient(distances), own, k, distances.shape[1])
    return jnp.take_along_axis(distances, indices, 1), indices


def _diagonal(x: Array) -> Array:
    return map_shards(lambda rows: jnp.take_along_axis(rows[0], rows[1][:, None], 1), (x, row_numbers(x)))


def _by_function(function: Any, x: Array, queries: Array | None, own: Array, k: int) -> tuple[Array, Array]:
    def among(x: Array, queries: Array | None, own: Array, k: int, function: Any) -> Lists:
        def to_all(queries: Array) -> Array:
            distances = jax.vmap(jax.vmap(function, (None, 0)), (0, None))(queries, x).astype(x.dtype)
            # A NaN comes first, so that it is listed and then reported.
            return lax.stop_gradient(jnp.where(jnp.isnan(distances), -jnp.inf, distances))

        return *search_by(to_all, x if queries is None else queries, own, k, x.size), jnp.ones((), x.dtype)

    def to_listed(x: Array, queries: Array, indices: Array, function: Any) -> Array:
        def block(rows: tuple[Array, Array]) -> Array:
            return jax.vmap(jax.vmap(function, (None, 0)))(rows[0], x[rows[1]]).astype(x.dtype)

        return map_blocks(block, (queries, indices), block_size(k * x.shape[1]))

    _, indices, _ = search_shards(among, x, queries, own, k, function)
    return listed_in_shards(to_listed, x, x if queries is None else queries, indices, function), indices


def _direction_faults(arguments: dict[str, Array]) -> Faults:
    message = "`{}` has a row of zeros, whose cosine distance to any other is undefined. Remove such rows."
    zeros = [fault(Status.INVALID_GRAPH, ~rows.any(1), message.format(name)) for name, rows in arguments.items()]
    return [*non_finite(**arguments), *zeros]
