"""Making a covariance safe to invert."""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Float

from dimred._core import Faults, Record, as_option, one_of, safe_divide, safe_sqrt, static, within
from dimred.linalg._floor import floored

DEFAULT_FLOOR = 1e-4


class Repaired(Record):
    """A covariance with its columns multiplied by `factors`, which makes them comparable, and then repaired.

    A constant column has the factor 0, and a row and column of the identity in `matrix`.
    """

    matrix: Array
    factors: Array
    shrinkage: Array

    def scaled(self, other: Float[Array, "p p"]) -> Float[Array, "p p"]:
        """Another matrix in the same units."""
        return other * self.factors[:, None] * self.factors[None]

    def unscaled(self) -> Float[Array, "p p"]:
        """The repaired covariance in the data's units, with zeros for the constant columns."""
        units = safe_divide(1, self.factors)
        return self.matrix * units[:, None] * units[None]


class Repair(Record):
    """Shrinkage, then the floors, on columns divided by their total deviation.

    Attributes:
        floor: The least eigenvalue.
        keep: The share of the trace beyond which eigenvalues are averaged, or `None`.
        shrinkage: The weight of the multiple of the identity with the same trace, or `None` to estimate it.
        standardize: Whether each column has its own unit, or all share the root of their mean variance.
    """

    floor: Array
    keep: Array | None
    shrinkage: Array | None
    standardize: bool = static()

    def __call__(self, covariance: Float[Array, "p p"], variances: Float[Array, " p"], count: Array) -> Repaired:
        """Repair the covariance of `count` rows, whose columns have the total `variances`, 0 if they are constant."""
        live = variances > 0
        n_live = live.sum(dtype=variances.dtype)
        variances = variances if self.standardize else jnp.where(live, safe_divide(variances.sum(), n_live), 0)
        factors = safe_divide(1, safe_sqrt(variances))
        matrix = covariance * factors[:, None] * factors[None]
        shrinkage = estimated_shrinkage(matrix, n_live, count) if self.shrinkage is None else self.shrinkage
        matrix = shrunk(matrix, shrinkage, live)
        empty = jnp.diag((~live).astype(matrix.dtype))
        # Filled in first, the constant columns do not make the floor look needed; but they would change a mean.
        matrix = floored(matrix + empty if self.keep is None else matrix, self.floor, self.keep, len(live) - n_live)
        return Repaired(jnp.where(live[:, None] & live[None], matrix, empty), factors, shrinkage)

    def faults(self) -> Faults:
        """Check the options."""
        return [*within(0, jnp.inf, floor=self.floor), *within(0, 1, keep=self.keep, shrinkage=self.shrinkage)]


def as_repair(dtype: Any, floor: Any, keep: Any = None, shrinkage: Any = 0.0, standardize: bool = True) -> Repair:
    """Convert the options of a fit."""
    keep = None if keep is None else as_option("keep", keep, dtype)
    return Repair(
        as_option("floor", floor, dtype), keep, as_estimable("shrinkage", shrinkage, dtype), bool(standardize)
    )


def as_estimable(name: str, value: Any, dtype: Any) -> Array | None:
    """Convert an option that is a number, or `"auto"`, which becomes `None`."""
    if isinstance(value, str):
        one_of(name, value, "auto")
        return None
    return as_option(name, value, dtype)


def shrunk(matrix: Float[Array, "p p"], shrinkage: Array, live: Array) -> Float[Array, "p p"]:
    """(1 − s)Σ + s·(Tr Σ / p)·I, over the `live` columns."""
    mean = safe_divide(jnp.trace(matrix), live.sum(dtype=matrix.dtype))
    return (1 - shrinkage) * matrix + jnp.diag(jnp.where(live, shrinkage * mean, 0))


def estimated_shrinkage(matrix: Float[Array, "p p"], width: Any, count: Array) -> Array:
    """The oracle approximating shrinkage of Chen, Wiesel, Eldar and Hero, which needs only second moments."""
    squares = (safe_divide(matrix, jnp.trace(matrix)) ** 2).sum()
    spread = (count + 1) * (squares - safe_divide(1, width))
    return jnp.where(spread > squares + 1, safe_divide(squares + 1, spread), 1)
