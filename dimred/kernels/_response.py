"""What is to be predicted, classes or real targets, as features whose products are its Gram matrix."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from dimred._core import Faults, Record, as_labels, is_concrete, is_text, label_fault, static
from dimred.kernels._features import nystrom, pivots
from dimred.kernels._gram import as_variable, kernel_faults, unbounded
from dimred.kernels._kernels import Delta, Kernel

_RANK = 128


class Response(Record):
    """Class codes, or rows of targets with their kernel."""

    values: Array
    kernel: Kernel | None
    n_classes: int | None = static()

    def features(self, counts: Float[Array, " n"], centering: bool) -> tuple[Float[Array, "n r"], Faults]:
        """Ψ with ΨΨᵀ = K_y: exactly for classes, and up to rank 128 for targets. Say if it is meant for `centering`."""
        if self.kernel is None:
            assert self.n_classes is not None
            indicators = jax.nn.one_hot(self.values, self.n_classes, dtype=counts.dtype)
            return indicators, [label_fault("y", self.values, self.n_classes)]
        kernel = (self.kernel.for_centering if centering else self.kernel.resolved)(self.values, counts)
        if len(counts) <= _RANK:
            features = nystrom(kernel, self.values, jnp.arange(len(counts)), counts).features
        else:
            chosen = pivots(kernel, self.values, counts, _RANK)
            features = nystrom(kernel, self.values, chosen, jnp.ones(_RANK, counts.dtype)).features
        return features, [*kernel_faults(self.kernel, "y", self.values), *unbounded("kernel_y", features)]


def as_response(y: Any, rows: Array, n_classes: int | None, kernel_y: Any) -> Response:
    """Read `y`, which has an entry or a row for each of `rows`, as classes or as real targets."""
    if y is None:
        raise ValueError("`y` is missing. Give a label or a target for each row.")
    if (kernel_y is None or isinstance(kernel_y, Delta)) and (n_classes is not None or has_classes(y, kernel_y)):
        codes, classes = as_labels("y", y, len(rows), n_classes)
        return Response(codes, None, len(classes))
    kernel, targets = as_variable("kernel_y", kernel_y, "y", y, rows.dtype)
    if len(targets) != len(rows):
        raise ValueError(f"`y` must have an entry for each of {len(rows)} rows, but has {len(targets)}.")
    return Response(targets, kernel, None)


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
