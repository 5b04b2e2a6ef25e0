"""The linear autoencoder r = BAx: its gauges, its risk and its best decoder."""

from typing import Any

import flax.linen as linen
import jax.numpy as jnp
from jaxtyping import Array

from dimred._core import Faults, Status, as_count, as_new_rows, as_rows, checked, fault, matmul, non_finite
from dimred.linalg._dense import as_square, asymmetry, inverse_root
from dimred.nn._dense import Linear, Mirrored, Shape, flatten


class Orthogonal(Mirrored):
    """z = Ax in the gauge AAᵀ = I, which holds exactly at every step."""

    features: int

    def __call__(self, x: Array) -> Array:
        """Encode a batch of centred samples."""
        return self._project(flatten(x), None)

    @linen.nowrap
    def mirror(self, shape: Shape) -> linen.Module:
        """A free linear decoder."""
        return Linear(shape)

    @linen.compact
    def _project(self, x: Array, metric: Array | None) -> Array:
        as_count("features", self.features, x.shape[1], "the width of the input")
        free = self.param("kernel", linen.initializers.orthogonal(), (x.shape[1], self.features)).astype(x.dtype)
        whitener, _ = inverse_root(matmul(free.T, free if metric is None else matmul(metric, free)))
        return matmul(matmul(x, free), whitener.T)


class Whitened(Orthogonal):
    """z = Ax in the gauge AΣAᵀ = I, so that the training codes have ZᵀZ = nI. The trainer supplies Σ."""

    def __call__(self, x: Array, covariance: Array) -> Array:  # type: ignore[override]
        """Encode a batch of centred samples, given the covariance of all of them."""
        return self._project(flatten(x), covariance)


def best_decoder(a: Any, covariance: Any) -> Array:
    """B* = ΣAᵀ(AΣAᵀ)⁻¹, the p×d least-squares decoder of the d×p linear encoder `a`. Differentiable in both.

    >>> best_decoder([[1.0, 0.0]], [[4.0, 2.0], [2.0, 3.0]]).tolist()
    [[1.0], [0.5]]
    """
    return _best_decoder(*_arguments(a, covariance))


def linear_risk(a: Any, b: Any, covariance: Any) -> Array:
    """E‖x − BAx‖² = Tr Σ − 2Tr(BAΣ) + Tr(BAΣAᵀBᵀ), for a d×p encoder `a` and a p×d decoder `b`.

    >>> float(linear_risk([[1.0, 0.0]], [[1.0], [0.5]], [[4.0, 2.0], [2.0, 3.0]]))
    2.0
    """
    a, covariance = _arguments(a, covariance)
    b = as_rows("b", b, a.dtype)
    if b.shape != a.T.shape:
        raise ValueError(f"`b` must have the shape of the transpose of `a`, {a.T.shape}, but has shape {b.shape}.")
    return _risk(a, b, covariance)


def _arguments(a: Any, covariance: Any) -> tuple[Array, Array]:
    covariance = as_square("covariance", covariance)
    return as_new_rows("a", a, len(covariance), covariance.dtype), covariance


def _faults(a: Array, covariance: Array) -> Faults:
    return [*non_finite(a=a, covariance=covariance), asymmetry("covariance", covariance, covariance.T)]


@checked()
def _best_decoder(a: Array, covariance: Array) -> tuple[Array, Faults]:
    cross = matmul(covariance, a.T)
    whitener, definite = inverse_root(matmul(a, cross))
    message = "The codes of `a` are linearly dependent, so the best decoder is not unique. Drop some of its rows."
    decoder = matmul(matmul(cross, whitener.T), whitener)
    return decoder, [*_faults(a, covariance), fault(Status.NOT_POSITIVE_DEFINITE, ~definite, message)]


@checked()
def _risk(a: Array, b: Array, covariance: Array) -> tuple[Array, Faults]:
    residual = jnp.eye(len(b), dtype=b.dtype) - matmul(b, a)  # the expanded form would cancel at a small risk
    return (matmul(residual, covariance) * residual).sum(), [*_faults(a, covariance), *non_finite(b=b)]
