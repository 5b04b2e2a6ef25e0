"""The rigid motion that brings one set of points closest to another."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from dimred._core import (
    Faults,
    Result,
    as_data,
    as_new_rows,
    as_weights,
    checked,
    eps,
    inherited,
    matmul,
    non_finite,
    or_ones,
    safe_divide,
    weight_faults,
)


class Alignment(Result):
    """The map z ↦ `scale` (z − `center`) `rotation` + `target`.

    Attributes:
        embedding: The points, aligned.
        disparity: Their squared distance from the reference, as a share of the reference's sum of squares.
    """

    embedding: Array
    disparity: Array
    rotation: Array
    scale: Array
    center: Array
    target: Array

    def transform(self, z: Any) -> Array:
        """Move other points in the same way."""
        self._require_single("transform")
        return _transform(self, as_new_rows("z", z, len(self.center), self.center.dtype))


def procrustes(z: Any, reference: Any, *, weights: Any = None, scale: bool = False, reflect: bool = True) -> Alignment:
    """Shift and rotate the points `z` to the least squared distance from the same points in `reference`.

    Differentiable in both and in the weights. Unlike one through an SVD, the derivative is right where singular values
    tie, as they do for any round map. A rotation that the points leave open, as when they lie on a line, is held fixed.

    Args:
        z: n×d.
        reference: n×d.
        weights: A frequency for each row.
        scale: Whether to resize `z` as well.
        reflect: Whether a mirror image is allowed.

    >>> procrustes([[0.0, 0.0], [0.0, 2.0]], [[5.0, 1.0], [7.0, 1.0]]).embedding.round().tolist()
    [[5.0, 1.0], [7.0, 1.0]]
    """
    z, reference = as_data("z", z), as_data("reference", reference)
    if z.shape != reference.shape:
        raise ValueError(f"`reference` must have the shape of `z`, {z.shape}, but has shape {reference.shape}.")
    return _procrustes(z, reference.astype(z.dtype), as_weights(weights, z), bool(scale), bool(reflect))


@checked("resize", "reflect")
def _procrustes(
    z: Array, reference: Array, weights: Array | None, resize: bool, reflect: bool
) -> tuple[Alignment, Faults]:
    shares = or_ones(weights, z)[:, None] / or_ones(weights, z).sum()

    def centered(points: Array) -> tuple[Array, Array]:
        rough = lax.stop_gradient((shares * points).sum(0, keepdims=True))
        rest = (shares * (points - rough)).sum(0, keepdims=True)
        return (rough + rest)[0], points - rough - rest

    (center, ours), (target, theirs) = centered(z), centered(reference)
    cross = matmul((shares * ours).T, theirs)
    rotation = nearest_rotation(safe_divide(cross, lax.stop_gradient(jnp.abs(cross).max())), reflect)
    scale = safe_divide((rotation * cross).sum(), (shares * ours**2).sum()) if resize else jnp.ones((), z.dtype)
    moved = scale * matmul(ours, rotation)
    disparity = safe_divide((shares * (moved - theirs) ** 2).sum(), (shares * theirs**2).sum())
    fit = Alignment(moved + target[None], disparity, rotation, scale, center, target)
    return fit, [*non_finite(z=z, reference=reference), *weight_faults(weights)]


@functools.partial(jax.custom_jvp, nondiff_argnums=(1,))
def nearest_rotation(m: Float[Array, "d d"], reflect: bool) -> Float[Array, "d d"]:
    """The orthogonal matrix R with the largest Tr(RᵀM), of determinant 1 unless it may `reflect`."""
    left, _, right = jnp.linalg.svd(m)
    if not reflect:
        left = left.at[:, -1].multiply(jnp.sign(jnp.linalg.det(matmul(left, right))))
    return matmul(left, right)


@nearest_rotation.defjvp
def _rotation_tangent(reflect: bool, primals: Any, tangents: Any) -> tuple[Array, Array]:
    """S = RᵀM stays symmetric, so Ṙ = RΩ with SΩ + ΩS = RᵀṀ − ṀᵀR. That divides by sums of singular values."""
    rotation = nearest_rotation(primals[0], reflect)
    s, change = matmul(rotation.T, primals[0]), matmul(rotation.T, tangents[0])
    values, vectors = jnp.linalg.eigh(lax.stop_gradient(s))
    sums = values[:, None] + values[None]
    inverse = safe_divide(1, jnp.where(sums > 16 * eps(s) * values[-1], sums, 0))

    def solve(_: Any, rhs: Array) -> Array:
        return matmul(vectors, matmul(inverse * matmul(vectors.T, matmul(rhs, vectors)), vectors.T))

    turn = lax.custom_linear_solve(lambda t: matmul(s, t) + matmul(t, s), change - change.T, solve, symmetric=True)
    return rotation, matmul(rotation, turn)


@checked()
def _transform(fit: Alignment, z: Array) -> tuple[Array, Faults]:
    moved = fit.scale * matmul(z - fit.center[None], fit.rotation) + fit.target[None]
    return moved, [*inherited("fit", fit), *non_finite(z=z)]
