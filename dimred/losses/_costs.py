"""The three costs of the SNE family, which differ in their kernel and in how it is normalised."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from dimred._core import Faults, Record, as_option, is_concrete, one_of, positive, static


class Cost(Record):
    """KL(P‖Q) with q_ij ∝ k(‖z_i − z_j‖²).

    Attributes:
        name: `"sne"` (Gaussian, normalised by row), `"symmetric_sne"` (Gaussian) or `"tsne"` (Student's t).
        dof: ν of the kernel (1 + r²/ν)^(−(ν+1)/2). `None` stands for 1, which needs no power, and for a Gaussian.
    """

    name: str = static()
    dof: Array | None = None

    @property
    def by_row(self) -> bool:
        """Whether each row of Q sums to 1, rather than all of Q."""
        return self.name == "sne"

    @property
    def gaussian(self) -> bool:
        """Whether the kernel is exp(−r²)."""
        return self.name != "tsne"

    @property
    def cauchy(self) -> bool:
        """Whether the kernel is known to be 1 / (1 + r²)."""
        return not self.gaussian and self.dof is None

    def log_kernel(self, squares: Array) -> Array:
        """log k(r²)."""
        if self.gaussian:
            return -squares
        return -jnp.log1p(squares) if self.dof is None else -(self.dof + 1) / 2 * jnp.log1p(squares / self.dof)

    def kernel(self, squares: Array) -> Array:
        """k(r²)."""
        return 1 / (1 + squares) if self.cauchy else jnp.exp(self.log_kernel(squares))

    def stiffness(self, squares: Array) -> Array:
        """−d log k / d r²: the force between two points over their distance."""
        if self.gaussian:
            return jnp.ones_like(squares)
        return 1 / (1 + squares) if self.dof is None else (self.dof + 1) / (2 * (self.dof + squares))

    def width(self) -> Any:
        """The scale of the kernel's finest detail, relative to that of 1 / (1 + r²)."""
        if self.gaussian:
            return 0.5
        return 1.0 if self.dof is None else jnp.sqrt(jnp.minimum(self.dof, 1))

    def faults(self) -> Faults:
        """Check the degrees of freedom."""
        return positive(dof=self.dof)


def as_cost(name: str, dof: Any, dtype: Any) -> Cost:
    """Convert the options that choose a cost."""
    usual = is_concrete(dof) and np.array_equal(dof, 1)
    if one_of("cost", name, "sne", "symmetric_sne", "tsne") != "tsne" and not usual:
        raise ValueError('`dof` belongs to `cost="tsne"` only.')
    return Cost(name, None if usual else as_option("dof", dof, dtype))
