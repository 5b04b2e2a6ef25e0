"""From a map to a stationary point of its cost, which has a derivative."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from dimred._core import Record, matmul, safe_divide, safe_sqrt
from dimred._core.newton import Iterate, differentiable, minimum
from dimred.graph import Graph
from dimred.losses._attraction import Springs, affinities, attraction, edge_squares, pull, springs
from dimred.losses._costs import Cost
from dimred.losses._exact_repulsion import log_normalizer, push

_MOST_ROWS = 10_000
_MAX_STEPS = 20_000
_SHIFT = 3e-5


class Objective(Record):
    """The cost as a function of u, where the map is `origin` + `basis` u, with its gauge fixed.

    The cost ignores rigid motions. Two terms that vanish exactly when the map is aligned to `reference`, in the sense
    of Procrustes, make its minimum unique without moving it. Fixed rows do that themselves.

    Without the `ridge` on its size there is often no minimum: separate clusters drift apart, and a small data set that
    fits the plane well gains from expanding without end.
    """

    origin: Array
    basis: Array
    reference: Array
    free: Array
    edges: Graph
    springs: Springs
    rows: Array
    cost: Cost
    exaggeration: Array
    ridge: Array

    def embedding(self, u: Array) -> Float[Array, "n d"]:
        """The map at u. Fixed rows follow `reference`."""
        origin, basis = lax.stop_gradient((self.origin, self.basis))
        return jnp.where(self.free[:, None], origin + matmul(basis, u.reshape(origin.shape)), self.reference)

    def value(self, u: Array) -> Array:
        """The cost, up to a constant."""
        z = self.embedding(u)
        together = self.exaggeration * attraction(z, self.edges, self.cost)
        return together + log_normalizer(z, self.cost, self.rows) + self._ties(z)

    def gradient(self, u: Array) -> Array:
        """Its gradient in u."""
        z = self.embedding(u)
        slope = sum(self._forces(z)) + jax.grad(self._ties)(z)
        return matmul(slope.T, lax.stop_gradient(self.basis)).T.reshape(u.shape)

    def residual(self, z: Array) -> Array:
        """‖attraction + repulsion‖ / ‖attraction‖ on the free rows."""
        together, away = (force * self.free[:, None] for force in lax.stop_gradient(self)._forces(lax.stop_gradient(z)))
        return safe_sqrt(safe_divide(((together + away) ** 2).sum(), (together**2).sum()))

    def size(self, z: Array) -> Array:
        """The map's variance over n, which is near 1 for a usual t-SNE map of any n."""
        return z.var(0).sum() / len(z)

    def _forces(self, z: Array) -> tuple[Array, Array]:
        return self.exaggeration * pull(z, self.springs, self.cost), push(z, self.cost, self.rows)

    def _ties(self, z: Array) -> Array:
        centered, moves = self.reference - self.reference.mean(0, keepdims=True), z - self.reference
        turns = safe_divide(matmul(moves.T, centered), (centered**2).sum())
        gauge = self.free.all() * ((moves.mean(0) ** 2).sum() + ((turns - turns.T) ** 2).sum()) / 2
        return gauge + self.ridge * self.size(z)


def require_polishable(n_rows: int) -> None:
    """Refuse a map whose polish would take too long."""
    if n_rows > _MOST_ROWS:
        raise ValueError(
            f"`converge=True` takes quadratic time and memory, and so at most {_MOST_ROWS:,} rows, but `data` has "
            f"{n_rows:,}. Fit a sample and `transform` the rest, or train an encoder with `nn.parametric_tsne`."
        )


def polish(
    z: Array, free: Array, graph: Graph, cost: Cost, exaggeration: Array, ridge: Array
) -> tuple[Objective, Iterate]:
    """Descend from `z` to the stationary point of its basin, in the frame of `z`."""
    objective = _objective(z, free, graph, cost, exaggeration, ridge)
    return objective, minimum(objective, jnp.zeros((z.size, 1), z.dtype), _MAX_STEPS, "converging")


def stationary_map(objective: Objective, u: Array, converged: Array, reference: Any) -> Float[Array, "n d"]:
    """The map at `u`, differentiable in the frame of `reference`, or in its own if that is `None`."""
    z = lax.stop_gradient(objective.embedding(u))
    objective = objective.replace(origin=z, reference=z if reference is None else reference)
    return objective.embedding(differentiable(objective, jnp.zeros_like(u), converged))


@jax.jit
def _objective(z: Array, free: Array, graph: Graph, cost: Cost, exaggeration: Array, ridge: Array) -> Objective:
    """The basis whitens the springs' Laplacian, so that clusters move as readily as points: a tenth of the steps."""
    p = affinities(graph, cost)
    stiffness = 2 * exaggeration * p.edges.weights * cost.stiffness(edge_squares(z, p.edges))
    w = lax.stop_gradient(p.edges.replace(weights=stiffness)).to_dense()
    degrees, both = w.sum(1), free[:, None] & free[None]
    diagonal = degrees + _SHIFT * (degrees + degrees.mean())
    factor = jnp.linalg.cholesky(jnp.diag(diagonal) + both * (free.all() / len(z) ** 2 - w))
    basis = lax.linalg.triangular_solve(factor, jnp.diag(free.astype(z.dtype)), left_side=True, lower=True).T
    return Objective(z, basis, z, free, p.edges, springs(p.edges), p.rows, cost, exaggeration, ridge)
