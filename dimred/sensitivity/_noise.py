"""Noise in the rows, carried to the map."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array

from dimred._core import (
    Faults,
    Names,
    Result,
    Status,
    as_array,
    checked,
    column_names,
    column_order,
    fault,
    matmul,
    non_finite,
    safe_sqrt,
    within,
)
from dimred.linalg._dense import asymmetry, standard
from dimred.sensitivity._jacobian import codes_and_jacobian


class Ellipses(Result):
    """To first order, the spread of each row's codes under noise in that row.

    Attributes:
        centers: n×d, the codes without noise.
        covariances: n×d×d, JΣJᵀ.
        radii: n×d, the standard deviations along the principal axes, the longest first.
        axes: n×d×d, those axes as columns.
    """

    centers: Array
    covariances: Array
    radii: Array
    axes: Array


def propagate(fit: Any, x: Any, deviation: Any = None, *, covariance: Any = None) -> Ellipses:
    """Carry noise in the rows `x` through `fit.transform`, to an ellipse around each row's codes.

    Args:
        fit: As for `jacobian`.
        x: n×p.
        deviation: The standard deviation of independent noise: one number, one a column, or one an entry of `x`.
        covariance: Or the p×p covariance of the noise in a row. The labels of a series or a frame are matched by name.

    >>> import dimred
    >>> propagate(dimred.pca([[0.0, 1.0], [2.0, 1.0]], 1), [[5.0, 5.0]], [0.5, 9.0]).radii.tolist()
    [[0.5]]
    """
    if (deviation is None) == (covariance is None):
        raise ValueError("Give the noise as either `deviation` or `covariance`.")
    names = getattr(fit, "feature_names", None) or column_names(x)
    codes, slopes = codes_and_jacobian(fit, x)
    shape, width = (len(codes), *slopes.shape[2:]), slopes[0, 0].size
    if covariance is None:
        deviation = _by_name("deviation", deviation, names, codes.dtype)
        if deviation.shape not in ((), shape[1:], shape):
            raise ValueError(f"`deviation` must have shape (), {shape[1:]} or {shape}, but has {deviation.shape}.")
        deviation = jnp.broadcast_to(deviation, shape).reshape(len(codes), 1, width)
    else:
        covariance = _by_name("covariance", covariance, names, codes.dtype)
        if covariance.shape != (width, width):
            raise ValueError(f"`covariance` must have shape {(width, width)}, but has shape {covariance.shape}.")
    return _ellipses(codes, slopes.reshape(*codes.shape, width), deviation, covariance)


def _by_name(name: str, value: Any, names: Names, dtype: Any) -> Array:
    array = as_array(name, value, dtype)
    if names is None or not hasattr(value, "axes"):
        return array
    order = column_order(name, tuple(value.axes[-1]), names)
    return array[order][:, order] if name == "covariance" and array.ndim == 2 else array[..., order]


@checked()
def _ellipses(
    codes: Array, slopes: Array, deviation: Array | None, covariance: Array | None
) -> tuple[Ellipses, Faults]:
    faults = [*within(0, jnp.inf, deviation=deviation), *non_finite(covariance=covariance)]
    if covariance is None:
        spread = slopes * deviation**2  # type: ignore[operator]
    else:
        spread = matmul(slopes, covariance[None])
        faults.append(asymmetry("covariance", covariance, covariance.T))
    covariances = matmul(spread, slopes.mT)
    pairs = jax.vmap(lambda one: standard((one + one.T) / 2, len(one)))(covariances)
    indefinite = pairs.values < -1e-3 * jnp.abs(pairs.values).max()
    faults.append(fault(Status.NOT_POSITIVE_DEFINITE, indefinite, "`covariance` is indefinite."))
    return Ellipses(codes, covariances, safe_sqrt(pairs.values), pairs.vectors), faults
