"""Divergences between distributions."""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array

from dimred._core import Faults, Status, as_array, checked, fault, non_finite


def kl(p: Any, q: Any) -> Array:
    """The Kullback–Leibler divergence ∑ p log(p/q), summed over all entries, with 0 log 0 = 0.

    It is infinite if q is 0 where p is not. An entry where p is 0 contributes nothing to the derivative.

    Args:
        p: Probabilities, of any shape. They are not normalised here.
        q: Probabilities of the same shape.

    >>> round(float(kl([0.0, 0.5, 0.5], [0.5, 0.25, 0.25])), 4)
    0.6931
    """
    p = as_array("p", p)
    q = as_array("q", q, p.dtype)
    if p.shape != q.shape:
        raise ValueError(f"`p` and `q` must have one shape, but have {p.shape} and {q.shape}.")
    return _kl(p, q)


@checked()
def _kl(p: Array, q: Array) -> tuple[Array, Faults]:
    negative = [
        fault(Status.INVALID_WEIGHTS, value < 0, f"`{name}` has negative entries, so it is not a distribution.")
        for name, value in (("p", p), ("q", q))
    ]
    return (p_log_q(p, p) - p_log_q(p, q)).sum(), [*non_finite(p=p, q=q), *negative]


def p_log_q(p: Array, q: Array) -> Array:
    """`p * log(q)`, with value and derivative 0 where `p` is 0."""
    return p * jnp.log(jnp.where(p == 0, 1, q))
