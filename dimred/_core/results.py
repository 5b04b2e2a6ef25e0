"""Frozen dataclasses that are pytrees."""

import dataclasses
import reprlib
from collections.abc import Iterable
from typing import Any, Self, dataclass_transform

import jax
import jax.numpy as jnp
from jaxtyping import Array

from dimred._core.numerics import is_concrete
from dimred._core.status import NOT_OK, Status


def static(**options: Any) -> Any:
    """Declare a field that is part of a record's structure, not one of its leaves."""
    return dataclasses.field(metadata={"static": True}, **options)


@dataclass_transform(frozen_default=True, field_specifiers=(static, dataclasses.field))
class Record:
    """Every subclass is a frozen dataclass, registered as a pytree, whose `repr` shows shapes rather than data."""

    def __init_subclass__(cls) -> None:
        record: Any = dataclasses.dataclass(frozen=True, repr=False, eq=False)(cls)
        fixed = [field.name for field in dataclasses.fields(record) if field.metadata.get("static")]
        leaves = [field.name for field in dataclasses.fields(record) if field.name not in fixed]

        def flatten(self: Any) -> tuple[list[Any], tuple[Any, ...]]:
            children = [(jax.tree_util.GetAttrKey(name), getattr(self, name)) for name in leaves]
            return children, tuple(getattr(self, name) for name in fixed)

        def unflatten(structure: tuple[Any, ...], children: Iterable[Any]) -> Any:
            # Not through __init__: JAX rebuilds trees around placeholders, which no check of the fields would pass.
            self = object.__new__(cls)
            vars(self).update(zip(leaves + fixed, (*children, *structure), strict=True))
            return self

        jax.tree_util.register_pytree_with_keys(cls, flatten, unflatten)

    def replace(self, **changes: Any) -> Self:
        """A copy with some fields changed."""
        return dataclasses.replace(self, **changes)  # type: ignore[type-var]

    def __repr__(self) -> str:
        fields = dataclasses.fields(self)  # type: ignore[arg-type]
        shown = (f"{field.name}={_describe(field.name, getattr(self, field.name))}" for field in fields if field.repr)
        return f"{type(self).__name__}({', '.join(shown)})"


class Result(Record):
    """A record that says whether it can be trusted. `status` is an int32 mask of the flags in `dimred.Status`."""

    status: Any = dataclasses.field(default=0, kw_only=True)

    @property
    def ok(self) -> Array:
        """Whether no flag is set, other than advisory ones."""
        return jnp.asarray(self.status) & NOT_OK == 0

    def _require_single(self, method: str) -> None:
        if jnp.ndim(self.status):
            raise ValueError(
                f"This {type(self).__name__} is a batch of shape {jnp.shape(self.status)}, and `{method}` works on "
                f"one. Use `jax.vmap(lambda one: one.{method}(...))(batch)`."
            )


def _describe(name: str, value: Any) -> str:
    if isinstance(value, Record):
        return repr(value)
    if not isinstance(value, int | float) and not hasattr(value, "shape"):
        return reprlib.repr(value)
    if jnp.ndim(value) or not is_concrete(value):
        return f"{value.dtype}[{','.join(map(str, value.shape))}]"
    if name == "status":
        return str(Status(int(value)).name)
    return f"{value:.6g}" if jnp.issubdtype(jnp.result_type(value), jnp.floating) else str(value)
