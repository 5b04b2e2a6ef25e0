"""What is to be predicted, classes or real targets, as features whose products are its Gram matrix."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from dimred._core import (
    Faults,
    Result,
    as_labels,
    checked,
    fixed_at_zero,
    is_concrete,
    is_text,
    label_fault,
    or_ones,
    weight_faults,
)
from dimred.kernels._features import nystrom, pivots
from dimred.kernels._gram import as_variable, kernel_faults, unbounded
from dimred.kernels._kernels import Delta, Kernel, Linear

_RANK = 128


class Response(Result):
    """Ψ, n×r, with ΨΨᵀ = K_y: exactly for classes, and up to rank 128 for real targets."""

    features: Array


def as_response(
    y: Any, rows: Array, weights: Array | None, n_classes: int | None, kernel_y: Any, centering: bool
) -> Response:
    """Read `y` as classes or as real targets. With `centering`, only the centred ΨΨᵀ need equal the centred K_y."""
    if y is None:
        raise ValueError("`y` is missing. Give a label or a target for each row.")
    if (kernel_y is None or isinstance(kernel_y, Delta)) and (n_classes is not None or has_classes(y, kernel_y)):
        codes, classes = as_labels("y", y, len(rows), n_classes)
        return _of_classes(codes, len(classes), rows.dtype)
    kernel, targets = as_variable("kernel_y", kernel_y, "y", y, rows.dtype)
    if len(targets) != len(rows):
        raise ValueError(f"`y` must have an entry for each of {len(rows)} rows, but has {len(targets)}.")
    return _of_targets(targets, kernel, weights, centering and isinstance(kernel, Linear))


def has_classes(y: Any, kernel_y: Any) -> bool:
    """Whether `y` holds classes: strings and integers do, floats do not, and whole floats must be declared."""
    values = y if isinstance(y, jax.Array) else np.asarray(y)
    if is_text(values):
        return True
    if not jnp.issubdtype(values.dtype, jnp.floating):
        return values.ndim == 1 and (kernel_y is None or is_concrete(values))
    whole = values.ndim == 1 and is_concrete(values) and np.array_equal(values, np.round(np.asarray(values)))
    if whole and kernel_y is None:
        raise ValueError(
            "`y` holds floats that are all whole numbers, so it may be classes or a real target. Say which with "
            "`kernel_y=kernels.Delta()` or `kernel_y=kernels.RBF()`."
        )
    return whole and isinstance(kernel_y, Delta)


@checked("n_classes", "dtype", brief=True)
def _of_classes(codes: Array, n_classes: int, dtype: Any) -> tuple[Response, Faults]:
    return Response(jax.nn.one_hot(codes, n_classes, dtype=dtype)), [label_fault("y", codes, n_classes)]


@checked("centering", brief=True)
def _of_targets(y: Array, kernel: Kernel, weights: Array | None, centering: bool) -> tuple[Response, Faults]:
    counts, faults = fixed_at_zero(or_ones(weights, y)), [*kernel_faults(kernel, "y", y), *weight_faults(weights)]
    kernel = kernel.for_centering(y, counts) if centering else kernel.resolved(y, counts)
    if len(y) <= _RANK:
        factor = nystrom(kernel, y, jnp.arange(len(y)), counts)
    else:
        factor = nystrom(kernel, y, pivots(kernel, y, counts, _RANK), jnp.ones(_RANK, y.dtype))
    return Response(factor.features), [*faults, *unbounded("kernel_y", factor.features)]
