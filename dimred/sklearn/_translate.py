"""scikit-learn's ways to name a seed, a kernel and a metric, in dimred's terms."""

import numbers
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array
from sklearn.utils import check_random_state

from dimred import kernels
from dimred._core import is_key, one_of
from dimred.pairwise._knn import unit_rows

KERNELS = ("linear", "rbf", "poly", "polynomial", "sigmoid", "cosine", "laplacian", "precomputed")


def key_of(random_state: Any) -> Array:
    """A key for a fit whose purpose is random. `None` draws it from NumPy's global generator, as scikit-learn does."""
    if is_key(random_state):
        return random_state
    generator = check_random_state(random_state)
    return jax.random.key(
        int(random_state) if isinstance(random_state, numbers.Integral) else generator.randint(2**31 - 1)
    )


def optional_key(random_state: Any) -> Array | None:
    """A key for a fit that merely needs a draw. `None` leaves it the fixed one."""
    return None if random_state is None else key_of(random_state)


def kernel_of(kernel: Any, gamma: Any, degree: Any = 3, coef0: Any = 1) -> Any:
    """The kernel that scikit-learn means by a name and its parameters. Anything but a name is dimred's already."""
    if not isinstance(kernel, str):
        return kernel
    name = one_of("kernel", kernel, *KERNELS)
    if not isinstance(gamma, numbers.Real) or not 0 < float(gamma) < float("inf"):
        raise ValueError(f"`gamma` must be a positive number, but is {gamma!r}.")
    gamma = float(gamma)
    if name in ("poly", "polynomial"):
        whole = isinstance(degree, float) and degree.is_integer()
        return kernels.Polynomial(int(degree) if whole else degree, gamma, coef0)
    if name == "sigmoid":
        return jax.tree_util.Partial(sigmoid, gamma, float(coef0))
    return {
        "linear": kernels.Linear(),
        "rbf": kernels.RBF((2 * gamma) ** -0.5),
        "cosine": cosine,
        "laplacian": jax.tree_util.Partial(laplacian, gamma),
        "precomputed": kernels.Precomputed(),
    }[name]


def metric_of(metric: Any) -> Any:
    """The metric that scikit-learn means by a name. Anything but a name is dimred's already."""
    if not isinstance(metric, str):
        return metric
    others = {
        "l2": "euclidean",
        "l1": manhattan,
        "cityblock": manhattan,
        "manhattan": manhattan,
        "chebyshev": chebyshev,
    }
    return others.get(one_of("metric", metric, "euclidean", "cosine", "precomputed", *others), metric)


def sigmoid(gamma: Any, offset: Any, u: Array, v: Array) -> Array:
    """tanh(γ uᵀv + offset)."""
    return jnp.tanh(gamma * (u * v).sum() + offset)


def cosine(u: Array, v: Array) -> Array:
    """The cosine of the angle between two rows, and 0 if either is 0."""
    return (unit_rows(u[None]) * unit_rows(v[None])).sum()


def laplacian(gamma: Any, u: Array, v: Array) -> Array:
    """exp(−γ‖u − v‖₁). `kernels.Laplace` has the Euclidean norm instead."""
    return jnp.exp(-gamma * manhattan(u, v))


def manhattan(u: Array, v: Array) -> Array:
    """‖u − v‖₁."""
    return jnp.abs(u - v).sum()


def chebyshev(u: Array, v: Array) -> Array:
    """‖u − v‖∞."""
    return jnp.abs(u - v).max()
