"""What the shared suite knows of a public function: a call on the rows `x`, and the mathematics of its output."""

import dataclasses
from collections.abc import Callable

import jax.numpy as jnp
import numpy as np

from tests.oracles import normal

N = 24
ROWS = normal(N, 4) * np.float32([3, 2, 1, 0.5])
LABELS = np.arange(N) % 3


@dataclasses.dataclass(frozen=True)
class Case:
    """
    Attributes:
        name: The public function, and after a slash the variant.
        call: Maps the rows to one float array.
        argument: The argument that the rows reach, which an error must name.
        raw: Whether the rows are passed as they are, so that lists and frames can stand in.
        power: The output grows as this power of the rows' scale, and ignores a shift; `None` if it does neither.
        order: The axes of the output that follow the order of the rows; `None` if the call depends on that order.
        derivative: "smooth", "zero" or "refused".
        weighted: Maps rows, labels and weights to an output in which weights are frequencies.
        chaotic: Whether rounding decides the output, so that it can be compared only roughly.
    """

    name: str
    call: Callable
    argument: str = "x"
    raw: bool = True
    power: int | None = None
    order: tuple[int, ...] | None = None
    derivative: str = "smooth"
    weighted: Callable | None = None
    chaotic: bool = False


def flat(*arrays):
    return jnp.concatenate([jnp.ravel(array) for array in arrays])


def product(a, b):
    return jnp.matmul(a, b, precision="highest")
