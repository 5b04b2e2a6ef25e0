"""The lowest eigenpairs of a cheap operator, by subspace iteration with Chebyshev filters."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from dimred._core import Record, Solver, brief_jit, eps, iterate, matmul
from dimred.linalg._dense import orthonormal

_DEGREE = 24
_MOST_GAIN = 9.0  # the log of how much a filter may favour one vector of the block over another
_TOP = 2.0


class Subspace(Record):
    """The state of the iteration: Ritz pairs, lowest first. `n_steps` counts products with the operator."""

    vectors: Array
    values: Array
    residual: Array
    n_steps: Array


def lowest(
    operator: Any, known: Float[Array, "n k"], n_wanted: Array, tolerance: Array, max_steps: Any, key: Array
) -> Subspace:
    """The lowest `n_wanted` of k pairs orthogonal to the eigenvectors `known`, of a spectrum within [0, 2].

    The filter needs only products, so where those are cheap it is several times as fast as `eigh_operator`, which
    orthogonalises after each. The residual is the largest ‖Av − λv‖ over the largest wanted λ.
    """
    solver = _Filtering(operator, known, n_wanted, tolerance)
    return iterate(solver, _start(solver, key), max_steps, "eigenvectors")


def block_width(k: int) -> int:
    """The wanted vectors and some spare ones, in whole vector registers."""
    return 8 * -(-(k + max(4, k // 4)) // 8)


class _Filtering(Solver):
    operator: Any
    known: Array
    n_wanted: Array
    tolerance: Array

    def step(self, state: Subspace, stage: int) -> Subspace:
        """Damp the spectrum above the block's last Ritz value, with the polynomial that is smallest there."""
        # Held a little above the wanted values, the edge still separates them when the whole block ties with them.
        edge = jnp.clip(jnp.maximum(state.values[-1], 1.2 * self._last_wanted(state.values)), 1e-5, 0.95 * _TOP)
        center, radius = (_TOP + edge) / 2, (_TOP - edge) / 2
        degree = jnp.clip(_MOST_GAIN / jnp.arccosh(center / radius), 2, jnp.maximum(_DEGREE, state.n_steps // 4))

        def recur(_: Array, pair: tuple[Array, Array]) -> tuple[Array, Array]:
            before, now = pair
            return now, 2 / radius * (center * now - self.operator(now)) - before

        first = (center * state.vectors - self.operator(state.vectors)) / radius
        degree = degree.astype(jnp.int32)
        _, filtered = lax.fori_loop(jnp.int32(1), degree, recur, (state.vectors, first))
        # A long recurrence piles up rounding all over the spectrum, which a few plain steps damp.
        filtered = lax.fori_loop(jnp.int32(0), degree // 32, lambda _, v: v - self.operator(v) / _TOP, filtered)
        return self.project(filtered, state.n_steps + degree + degree // 32 + 1)

    def done(self, state: Subspace) -> Array:
        return ~(state.residual > self.tolerance)

    def project(self, vectors: Array, n_steps: Array) -> Subspace:
        """Rayleigh–Ritz on the part of `vectors` that is not known already."""
        basis = lax.fori_loop(0, 2, lambda _, v: orthonormal(v - matmul(self.known, matmul(self.known.T, v))), vectors)
        image = self.operator(basis)
        values, rotation = jnp.linalg.eigh(matmul(basis.T, image))
        vectors = matmul(basis, rotation)
        errors = jnp.linalg.norm(matmul(image, rotation) - vectors * values[None], axis=0)
        error = jnp.where(jnp.arange(len(values)) < self.n_wanted, errors, 0).max()
        # Below this eigenvalue the tolerance would ask for a residual smaller than the rounding of one product.
        scale = jnp.maximum(self._last_wanted(values), 16 * eps(values) / self.tolerance)
        return Subspace(vectors, values, error / scale, n_steps)

    def _last_wanted(self, values: Array) -> Array:
        return values[jnp.maximum(self.n_wanted - 1, 0)]


@brief_jit
def _start(solver: _Filtering, key: Array) -> Subspace:
    n, k = solver.known.shape
    draw = jax.random.uniform(key, (n, block_width(k)), solver.known.dtype, -1, 1)
    return lax.stop_gradient(solver).project(draw, jnp.int32(1))
