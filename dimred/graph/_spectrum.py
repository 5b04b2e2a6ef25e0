"""The lowest solutions of Ly = λDy."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from dimred._core import (
    Faults,
    Record,
    Result,
    Status,
    add_up,
    as_count,
    as_key,
    as_option,
    batch_max,
    checked,
    eps,
    fault,
    inherited,
    matmul,
    one_of,
    positive,
    require_memory,
    safe_divide,
    safe_sqrt,
    take,
)
from dimred.graph._components import components
from dimred.graph._graph import Graph, graph_faults, multiply, undirected
from dimred.graph._laplacian import roughness
from dimred.graph._transpose import transposed
from dimred.linalg._chebyshev import Subspace, block_width, lowest
from dimred.linalg._eigenpairs import ROUNDING, Spectrum, eigenpairs, negated, signs

MAX_STEPS = 20_000

_DENSE_NODES = 400


class Modes(Result):
    """The lowest solutions of Ly = λDy with YᵀDY = I. The first is constant; then come any other null ones."""

    values: Array
    vectors: Array
    n_connected: Array
    n_steps: Array
    residual: Array


class _Normalized(Record):
    """D^(−1/2) L D^(−1/2) as a callable, with the degrees folded into the weights."""

    parts: tuple[Graph, ...]
    attached: Array

    def __call__(self, vectors: Array) -> Array:
        return self.attached[:, None] * vectors - add_up(multiply(part, vectors) for part in self.parts)


class _Problem(Result):
    graph: Graph
    operator: _Normalized
    roots: Array
    null: Array
    n_connected: Array
    n_wanted: Array
    tolerance: Array


def lowest_modes(
    graph: Graph,
    k: int,
    method: str = "auto",
    tolerance: Any = None,
    max_steps: int = MAX_STEPS,
    key: Array | None = None,
    warn: bool = True,
) -> Modes:
    """The k lowest modes, differentiable in the weights.

    The null space comes from the connected components, in closed form, so no solver has to tell it from eigenvalues
    that are merely small.
    """
    n, dtype = graph.n_nodes, graph.weights.dtype
    method = one_of("method", method, "auto", "dense", "iterative")
    dense = method == "dense" or n <= (max(_DENSE_NODES, 10 * k) if method == "auto" else block_width(k) + k)
    if dense:
        require_memory(n, n, graph.weights, 'Use `method="iterative"`.', copies=4)
    default = 5e-3 if dtype == jnp.float32 else 1e-9
    problem = _problem(graph, as_option("tolerance", default if tolerance is None else tolerance, dtype), k, dense)
    if dense:
        return _modes(problem, None, warn)
    limit = as_count("max_steps", max_steps)
    return _modes(
        problem, lowest(problem.operator, problem.null, problem.n_wanted, problem.tolerance, limit, as_key(key)), warn
    )


@checked("k", "dense", brief=True)
def _problem(graph: Graph, tolerance: Array, k: int, dense: bool) -> tuple[_Problem, Faults]:
    faults, graph = [*graph_faults("data", graph), *positive(tolerance=tolerance)], undirected(graph)
    degrees = graph.row_sums()
    # An isolated node has no degree to normalise by, so it gets the mean one.
    roots = jnp.sqrt(jnp.where(degrees > 0, degrees, jnp.where(degrees.any(), degrees.mean(), 1)))
    weights = graph.weights / graph.at_sources(roots)[:, None] / take(roots, graph.indices)
    count, labels = components(graph)
    parts: tuple[Graph, ...] = (graph.replace(weights=weights),)
    if not dense and jax.default_backend() == "cpu":  # there the scatter of A + Aᵀ takes four times as long
        parts = parts[0].replace(symmetric=False), transposed(parts[0])
    operator = _Normalized(parts, (degrees > 0).astype(roots.dtype))
    null = _null_space(roots, labels, count, k)
    return _Problem(graph, operator, roots, null, count, jnp.maximum(k - count, 0), tolerance), faults


def _null_space(roots: Array, labels: Array, count: Array, k: int) -> Float[Array, "n k"]:
    """Orthonormal null vectors: the constant one, then each component, largest first, against all smaller ones."""
    volumes = jax.ops.segment_sum(roots**2, labels, len(roots))
    _, largest = lax.top_k(lax.stop_gradient(volumes), k)
    inside = (labels[:, None] == largest[None, :-1]).astype(roots.dtype)
    later = 1 - jnp.cumsum(inside, 1)

    def mean_one(members: Array) -> Array:
        return safe_divide(members, matmul(roots[None] ** 2, members))

    vectors = roots[:, None] * jnp.hstack([jnp.ones_like(roots)[:, None], mean_one(inside) - mean_one(later)])
    vectors = safe_divide(vectors, lax.stop_gradient(jnp.abs(vectors).max(0, keepdims=True)))
    vectors = safe_divide(vectors, safe_sqrt((vectors**2).sum(0, keepdims=True)))
    return jnp.where(jnp.arange(k)[None] < count, vectors, 0)


@checked("warn", brief=True)
def _modes(problem: _Problem, found: Subspace | None, warn: bool) -> tuple[Modes, Faults]:
    k, fixed = problem.null.shape[1], lax.stop_gradient(problem)
    rest = "none" if found is None else "smaller"
    if found is None:  # lifted above the spectrum, the known vectors come last, and the roll brings them back
        matrix = jnp.diag(fixed.operator.attached) - fixed.operator.parts[0].to_dense()
        values, vectors = jnp.linalg.eigh(matrix + 3 * matmul(fixed.null, fixed.null.T))
        found = Subspace(vectors, values, jnp.zeros_like(values[0]), jnp.int32(0))
    n_null, m = jnp.minimum(problem.n_connected, k), len(found.values)
    null = jnp.arange(m) < n_null
    values = jnp.where(null, 0, jnp.roll(found.values, n_null))
    vectors = jnp.where(null[None], jnp.pad(fixed.null, ((0, 0), (0, m - k))), jnp.roll(found.vectors, n_null, 1))
    spectrum = Spectrum(-values, vectors, jnp.full_like(values, ROUNDING * eps(values)), rest)
    pairs = eigenpairs(jax.tree_util.Partial(negated, problem.operator), None, spectrum, k)

    y = jnp.where(null[None, :k], problem.null, pairs.vectors) / problem.roots[:, None]
    y = _mended(problem, y, -pairs.values)
    values = lax.stop_gradient(roughness(problem.graph, y) + pairs.values) - pairs.values
    modes = Modes(
        jnp.where(null[:k], 0, values), y * signs(y)[None], problem.n_connected, found.n_steps, found.residual
    )
    message = "The eigenvectors did not converge in {} products: the residual is {:.2g}. Raise `max_steps`."
    missed = fault(
        Status.NOT_CONVERGED, (found.residual > problem.tolerance) & warn, message, found.n_steps, found.residual
    )
    return modes, [*inherited("data", problem), *inherited("data", pairs), missed]


def _mended(problem: _Problem, y: Array, values: Array) -> Array:
    """Take the rows of nodes with tiny degrees from their neighbours: dividing by the root magnified their error."""
    degrees = problem.roots[:, None] ** 2
    weak = (degrees < 1e-3 * degrees.mean()) & (problem.operator.attached[:, None] > 0) & (values[None] < 0.5)

    def mended() -> Array:
        return jnp.where(weak, multiply(problem.graph, y) / degrees / (1 - jnp.minimum(values, 0.5))[None], y)

    return lax.cond(batch_max(weak.any()), mended, lambda: y)
