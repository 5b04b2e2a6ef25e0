"""The user's own code, of which a file holds only the name."""

import dataclasses
import enum
from typing import Any, NoReturn, Self


@dataclasses.dataclass(frozen=True)
class Absent:
    """Stands for a function or an optimiser that only training needs, in a fit that was loaded without it."""

    name: str

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        """Refuse."""
        raise ValueError(
            f"This fit was loaded without your `{self.name}`, which a file cannot hold. Load it with `like=`, a fit "
            "made with the same code."
        )

    @property
    def init(self) -> Self:
        """As an optimiser it refuses too."""
        return self

    update = init


def is_optimizer(value: Any) -> bool:
    """Whether `value` is an optax optimiser, whose class and functions tell nothing of which one it is."""
    return hasattr(value, "init") and hasattr(value, "update") and not dataclasses.is_dataclass(value)


def is_partial(value: Any) -> bool:
    """Whether `value` is a `functools.partial`, a `jax.tree_util.Partial`, or the box that JAX puts one in."""
    return all(hasattr(value, name) for name in ("func", "args", "keywords"))


def code_name(value: Any) -> str:
    """The name by which a template's code is recognised. It leaves out the module, which may be `__main__`."""
    if isinstance(value, Absent):
        return value.name
    if isinstance(value, enum.Enum):
        return f"{type(value).__name__}.{value.name}"
    return "optimizer" if is_optimizer(value) else getattr(value, "__name__", type(value).__name__)
