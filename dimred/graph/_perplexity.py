"""Gaussian affinities whose bandwidths give every row the same perplexity."""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from dimred._core import (
    Faults,
    Record,
    Solver,
    Status,
    as_array,
    as_count,
    block_size,
    checked,
    eps,
    fault,
    implicit,
    inherited,
    is_concrete,
    iterate,
    map_blocks,
    safe_divide,
    safe_sqrt,
    solve_elementwise,
)
from dimred.graph._data import as_searched, coincident, nearest
from dimred.graph._graph import Graph
from dimred.pairwise import Neighbors
from dimred.pairwise._knn import Metric

DEFAULT_PERPLEXITY = 30.0

_ALL_PAIRS = 300  # rows, up to which every other row is a neighbour
_LOG_PRECISIONS = (-40.0, 12.0)  # in units that put the neighbour at the perplexity's rank at 1
_MAX_STEPS = 100
_MISSED = 1e-3  # in the entropy, and so relative to the perplexity


def perplexity_graph(
    data: Any,
    perplexity: Any = DEFAULT_PERPLEXITY,
    *,
    n_neighbors: int | None = None,
    metric: Metric = "euclidean",
    key: Array | None = None,
) -> Graph:
    """The conditionals p(j|i) ∝ exp(−d_ij² / 2σ_i²) over each row's neighbours, as a directed graph.

    Each σ_i makes exp(entropy) of its row equal the perplexity. A row that cannot reach it, because more neighbours
    than that tie for nearest or because it has too few, is uniform over those and sets `Status.PERPLEXITY_MISSED`.
    Differentiable in the data and the perplexity, with the neighbours held fixed.

    Args:
        data: n×p rows, or their `pairwise.Neighbors`.
        perplexity: The effective number of neighbours, or a tuple of them whose conditionals are averaged.
        n_neighbors: The neighbours of each row: by default three times the perplexity, or all up to 300 rows. For
            rows it must be given if the perplexity is traced.
        metric: As for `pairwise.knn`. The search is approximate where that is quicker.
        key: For the approximate search; a fixed draw by default.

    >>> graph = perplexity_graph([[0.0], [1.0], [3.0], [7.0]], 2.0)
    >>> [round(p, 2) for p in graph.to_dense()[0].tolist()]
    [0.0, 0.66, 0.33, 0.01]
    """
    return calibrate(*_arguments(data, perplexity, n_neighbors, metric, key), "graph")


def perplexity_bandwidths(
    data: Any,
    perplexity: Any = DEFAULT_PERPLEXITY,
    *,
    n_neighbors: int | None = None,
    metric: Metric = "euclidean",
    key: Array | None = None,
) -> Array:
    """The σ_i behind `perplexity_graph` of the same arguments: n of them, or n×s for s perplexities.

    >>> perplexity_bandwidths([[0.0], [1.0], [3.0], [7.0]], 2.0).shape
    (4,)
    """
    return calibrate(*_arguments(data, perplexity, n_neighbors, metric, key), "bandwidths")


def _arguments(
    data: Any, perplexity: Any, n_neighbors: int | None, metric: Metric, key: Array | None
) -> tuple[Neighbors, Array]:
    data, available, limit = as_searched(data, metric)
    listed = isinstance(data, Neighbors)
    if listed and n_neighbors is None and not is_concrete(perplexity):
        n_neighbors = available
    k = _count(perplexity, n_neighbors, len(data.indices if listed else data), available, limit)
    neighbors = nearest(data, k, metric, key)
    return neighbors, as_array("perplexity", perplexity, neighbors.distances.dtype)


def _count(perplexity: Any, n_neighbors: int | None, n: int, available: int, limit: str) -> int:
    """The number of neighbours to use, after checking the perplexity against it where that is possible."""
    shape = as_array("perplexity", perplexity).shape
    if len(shape) > 1 or 0 in shape:
        raise ValueError(f"`perplexity` must be a number or a tuple of numbers, but has shape {shape}.")
    if n_neighbors is not None:
        available, limit = as_count("n_neighbors", n_neighbors, available, limit), "`n_neighbors`"
    if not is_concrete(perplexity):
        if n_neighbors is None:
            raise ValueError("`perplexity` is traced, so it cannot set the number of neighbours. Give `n_neighbors`.")
        return available
    values = np.asarray(perplexity, np.float64).ravel()
    for value in values:
        if not 1 <= value < available:
            raise ValueError(_out_of_range(available, limit).format(value))
    return available if n_neighbors or n <= _ALL_PAIRS else min(available, math.ceil(3 * values.max()))


def _out_of_range(available: int, limit: str) -> str:
    return f"`perplexity` is {{:g}}, but must be at least 1 and below {available} ({limit})."


@checked("wanted", brief=True)
def calibrate(neighbors: Neighbors, perplexity: Array, wanted: str) -> tuple[Any, Faults]:
    """The `"graph"` or the `"bandwidths"` of converted arguments."""
    n, k = neighbors.indices.shape
    scales = perplexity.ravel()
    valid = (scales >= 1) & (scales < k)

    def block(distances: Array) -> list[Array]:
        each = [_calibrate_rows(distances, scale) for scale in jnp.where(valid, scales, 1)]
        return [jnp.stack(part, -1) for part in zip(*each, strict=True)]

    conditionals, bandwidths, missed = map_blocks(block, neighbors.distances, block_size(k, 2**16))
    faults = [
        *inherited("data", neighbors),
        fault(Status.INVALID_OPTION, ~valid, _out_of_range(k, "`n_neighbors`"), scales[jnp.argmin(valid)]),
        fault(Status.PERPLEXITY_MISSED, missed),
        coincident(neighbors),
    ]
    if wanted == "bandwidths":
        return bandwidths.reshape(n, *perplexity.shape), faults
    return Graph(neighbors.indices, conditionals.mean(2), None, n, False), faults


def _calibrate_rows(distances: Float[Array, "b k"], perplexity: Array) -> tuple[Array, Array, Array]:
    """The conditionals, the bandwidths, and whether the perplexity was missed."""
    listed = distances != jnp.inf
    distances = jnp.where(listed, distances, 0)
    # Less the nearest, no row underflows. In units of the gap at the perplexity's rank, every root lies near 1.
    gaps = jnp.where(listed, (distances - distances[:, :1]) * (distances + distances[:, :1]), 0)
    ranked = lax.stop_gradient(gaps)
    smallest = jnp.where(ranked > 0, ranked, ranked.max(1, keepdims=True)).min(1)
    unit = jnp.maximum(ranked[:, perplexity.astype(jnp.int32)], smallest)
    rows = _Rows(jnp.minimum(safe_divide(gaps, unit[:, None]), 1e18), listed, jnp.log(perplexity))

    low, high = (jnp.full(len(gaps), bound, gaps.dtype) for bound in _LOG_PRECISIONS)
    start = _Bracket(jnp.full_like(low, 1.3), low, high, jnp.zeros(len(gaps), bool), jnp.int32(0))
    root = iterate(rows, start, _MAX_STEPS).guess
    missed = jnp.abs(lax.stop_gradient(rows).excess(root)[0]) > _MISSED
    moving = implicit(lambda root, rows: rows.excess(root)[0], root, rows, solve_elementwise)
    root = jnp.where(missed, root, moving)
    weights = rows.weights(root)
    return safe_divide(weights, weights.sum(1, keepdims=True)), safe_sqrt(unit * jnp.exp(-root) / 2), missed


class _Bracket(Record):
    guess: Array
    low: Array
    high: Array
    settled: Array
    n_steps: Array


class _Rows(Solver):
    """Newton's method on each row's log precision, which bisects wherever Newton would leave the bracket."""

    gaps: Array
    listed: Array
    entropy: Array

    def weights(self, log_precision: Array) -> Array:
        return jnp.where(self.listed, jnp.exp(-jnp.exp(log_precision)[:, None] * self.gaps), 0)

    def excess(self, log_precision: Array) -> tuple[Array, Array]:
        """The entropy less its target, and the rate at which it falls with the log precision."""
        weights, energies = self.weights(log_precision), jnp.exp(log_precision)[:, None] * self.gaps
        total = jnp.where(self.listed[:, 0], weights.sum(1), 1)
        mean = (weights * energies).sum(1) / total
        return jnp.log(total) + mean - self.entropy, (weights * energies * energies).sum(1) / total - mean**2

    def step(self, state: _Bracket, stage: int) -> _Bracket:
        excess, slope = self.excess(state.guess)
        low, high = jnp.where(excess > 0, state.guess, state.low), jnp.where(excess > 0, state.high, state.guess)
        newton = state.guess + jnp.clip(excess / jnp.maximum(slope, 1e-9), -2, 2)
        guess = jnp.where((newton >= low) & (newton <= high), newton, (low + high) / 2)
        # Newton's method squares the error, so the step from within √ε of the target is the last.
        settled = ~(jnp.abs(excess) > eps(excess) ** 0.5) | (high - low < 1e-6)
        guess = jnp.where(state.settled | (settled & (jnp.abs(guess - state.guess) > 0.1)), state.guess, guess)
        return _Bracket(guess, low, high, state.settled | settled, state.n_steps + 1)

    def done(self, state: _Bracket) -> Array:
        return state.settled.all()
