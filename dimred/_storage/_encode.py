"""From a result to a tree of JSON values and a list of arrays."""

import dataclasses
import enum
import math
from collections import OrderedDict
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from dimred._core import on_host
from dimred._storage._catalogue import FUNCTIONS, name_of, saved_fields
from dimred._storage._code import Absent, code_name, is_optimizer, is_partial
from dimred._storage._scalars import SCALARS, scalar_name
from dimred._storage._versions import Node

_CONTAINERS: dict[type, str] = {tuple: "tuple", list: "list", dict: "dict", OrderedDict: "ordered_dict"}


def encode(result: Any) -> tuple[Any, list[Any]]:
    """The tree, and the arrays that it refers to by their place. They stay on their device until they are written."""
    encoder = _Encoder()
    return encoder.node(result, "result", False), encoder.arrays


def as_stored(array: Any) -> np.ndarray:
    """An array as the `.npy` format can hold it. A type that NumPy lacks, such as bfloat16, goes as its bits."""
    host = np.asarray(on_host(array))
    return host.view(f"u{host.itemsize}") if _is_extended(host.dtype) else host


def _is_extended(dtype: np.dtype) -> bool:
    return dtype.type.__module__ == "ml_dtypes"


class _Encoder:
    def __init__(self) -> None:
        self.arrays: list[Any] = []
        self.places: dict[int, int] = {}  # fits often share their rows or their graph

    def node(self, value: Any, path: str, inside: bool) -> Any:
        """`inside` one of our classes, anything unknown is the user's code. Outside, it is a mistake."""
        kind = type(value)
        if value is None or kind in (bool, int, str) or (kind is float and math.isfinite(value)):
            return value
        if isinstance(value, jax.core.Tracer | jax.ShapeDtypeStruct):
            raise ValueError(f"`{path}` is traced, so it has no value to save. Call `save` outside `jit` and `vmap`.")
        if isinstance(value, jax.Array):
            return self.device_array(value)
        if isinstance(value, np.ndarray | np.generic) and not isinstance(value, np.ma.MaskedArray):
            return self.host_array(value, path)
        if kind in (tuple, list):
            return {"type": _CONTAINERS[kind], "items": self.items(value, path, inside)}
        if kind in _CONTAINERS:
            values = [self.node(item, f"{path}[{key!r}]", inside) for key, item in value.items()]
            return {"type": _CONTAINERS[kind], "keys": self.items(value, path, inside), "items": values}
        if (name := scalar_name(value)) in SCALARS:
            return {"type": "scalar", "name": name, "items": self.items(SCALARS[name].parts(value), path, inside)}
        if isinstance(value, enum.Enum) and isinstance(value, int | str):  # it equals its value, and hashes alike
            return value.value
        if ours := name_of(kind):
            return {"type": "record", "name": ours, "fields": self.fields(value, path)}
        if hasattr(value, "result_"):
            raise TypeError(f"`{path}` is a scikit-learn estimator. Save its `result_`, or pickle the estimator.")
        if not inside or (kind.__module__.startswith("dimred.") and kind is not Absent):
            raise TypeError(
                f"`{path}` is a {kind.__name__}, which cannot be saved. `save` takes dimred's results, arrays and "
                "plain values, and tuples, lists and dictionaries of them."
            )
        return self.foreign(value, path)

    def items(self, values: Any, path: str, inside: bool = True) -> list[Any]:
        return [self.node(value, f"{path}[{place}]", inside) for place, value in enumerate(values)]

    def fields(self, value: Any, path: str) -> dict[str, Any]:
        return {name: self.node(getattr(value, name), f"{path}.{name}", True) for name in saved_fields(value)}

    def foreign(self, value: Any, path: str) -> Node:
        """The user's own object: all of its data that can be reached, and the name of its code."""
        for name, function in FUNCTIONS.items():
            if value is function:
                return {"type": "function", "name": name}
        if is_partial(value):
            kind = "traced_partial" if isinstance(value, jax.tree_util.Partial) else "partial"
            return {"type": kind, "items": self.items((value.func, value.args, value.keywords), path)}
        if not (isinstance(value, type | Absent) or is_optimizer(value)):
            if dataclasses.is_dataclass(value):
                return {"type": "own_class", "name": code_name(value), "fields": self.fields(value, path)}
            if not jax.tree_util.all_leaves([value]):
                return {"type": "own_tree", "name": code_name(value), "items": self.items(jax.tree.leaves(value), path)}
            if hasattr(value, "__array__"):  # a frame, as the lists of `Neighbors`
                return self.host_array(np.asarray(value), path)
        return {"type": "own_code", "name": code_name(value)}

    def device_array(self, array: Any) -> Node:
        if jnp.issubdtype(array.dtype, jax.dtypes.prng_key):
            return {"type": "key", "name": str(jax.random.key_impl(array)), **self.stored(jax.random.key_data(array))}
        return {"type": "array", "weak": bool(array.weak_type), **self.stored(array)}

    def host_array(self, array: Any, path: str) -> Node:
        if array.dtype.hasobject:
            return {"type": "objects", "shape": list(array.shape), "items": self.items(array.ravel(), path, False)}
        return {"type": "numpy_scalar" if isinstance(array, np.generic) else "numpy_array", **self.stored(array)}

    def stored(self, array: Any) -> Node:
        if id(array) not in self.places:
            self.places[id(array)] = len(self.arrays)
            self.arrays.append(array)
        return {"array": self.places[id(array)]} | ({"bits_of": array.dtype.name} if _is_extended(array.dtype) else {})
