"""From a file's tree to the result, with the user's own code taken from a template."""

import functools
from collections import OrderedDict
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from dimred._core import Record
from dimred._storage._catalogue import CLASSES, FOR_TRAINING, FUNCTIONS, class_named, saved_fields
from dimred._storage._code import Absent, code_name, is_partial
from dimred._storage._precision import blurred, narrowed
from dimred._storage._scalars import SCALARS
from dimred._storage._versions import Node

_NOTHING: Any = object()  # where the template has no counterpart


class Unusable(Exception):
    """The file is sound, but cannot be loaded in this process as it stands."""


class Decoder:
    """Builds the values of one file. Each method `_of_<type>` reads one type of node.

    Attributes:
        read: Gives the file's array of that number.
        rounded: Whether any float64 array has been rounded to float32.
    """

    def __init__(self, read: Callable[[int], np.ndarray]) -> None:
        self.read, self.rounded = read, False
        self._on_device: dict[int, jax.Array] = {}

    def decode(self, tree: Any, like: Any) -> Any:
        """The value of the whole tree."""
        return self._value(tree, _NOTHING if like is None else like, "result", False)

    def _value(self, node: Any, like: Any, path: str, optional: bool) -> Any:
        """`like` is the template's value at `path`. Code that is `optional` may be missing from it."""
        return getattr(self, f"_of_{node['type']}")(node, like, path, optional) if isinstance(node, dict) else node

    def _of_list(self, node: Node, like: Any, path: str, optional: bool) -> list[Any]:
        likes = dict(enumerate(like)) if isinstance(like, tuple | list) else {}
        return [
            self._value(item, likes.get(place, _NOTHING), f"{path}[{place}]", optional)
            for place, item in enumerate(node["items"])
        ]

    def _of_tuple(self, node: Node, *context: Any) -> tuple[Any, ...]:
        return tuple(self._of_list(node, *context))

    def _of_dict(self, node: Node, like: Any, path: str, optional: bool) -> dict[Any, Any]:
        likes = like if isinstance(like, dict) else {}
        keys = self._of_list({"items": node["keys"]}, list(likes), path, optional)
        return {
            key: self._value(item, likes.get(key, _NOTHING), f"{path}[{key!r}]", optional)
            for key, item in zip(keys, node["items"], strict=True)
        }

    def _of_ordered_dict(self, node: Node, *context: Any) -> OrderedDict[Any, Any]:
        return OrderedDict(self._of_dict(node, *context))

    def _of_scalar(self, node: Node, *context: Any) -> Any:
        return SCALARS[node["name"]].build(*self._of_list(node, *context))

    def _of_objects(self, node: Node, *context: Any) -> np.ndarray:
        return np.fromiter(self._of_list(node, *context), object).reshape(node["shape"])

    def _of_numpy_array(self, node: Node, *_: Any) -> np.ndarray:
        array = self.read(node["array"])
        return array.view(jnp.dtype(node["bits_of"])) if "bits_of" in node else array

    def _of_numpy_scalar(self, node: Node, *_: Any) -> Any:
        return self._of_numpy_array(node)[()]

    def _of_key(self, node: Node, *_: Any) -> jax.Array:
        return jax.random.wrap_key_data(jax.device_put(self._of_numpy_array(node)), impl=node["name"])

    def _of_array(self, node: Node, like: Any, path: str, optional: bool) -> jax.Array:
        if node["array"] not in self._on_device:
            stored = self._of_numpy_array(node)
            if (array := narrowed(stored)) is None:
                raise _needs_float64(f"`{path}` has values beyond the range of 32 bits")
            self.rounded |= array.dtype != stored.dtype and stored.dtype.kind == "f" and not node["weak"]
            self._on_device[node["array"]] = _weakly_typed(array) if node["weak"] else jax.device_put(array)
        return self._on_device[node["array"]]

    def _of_record(self, node: Node, like: Any, path: str, optional: bool) -> Any:
        name = node["name"]
        if name not in CLASSES:
            raise ValueError(f"{name!r} is not one of dimred's classes")
        kind = class_named(name)
        if set(node["fields"]) != set(saved_fields(kind)):
            raise ValueError(f"its {name} has the fields {sorted(node['fields'])}, not {sorted(saved_fields(kind))}")
        fields = self._fields(node, like, path, optional)
        if name == "training/Schema":
            fields["dtype"] = jax.dtypes.canonicalize_dtype(fields["dtype"]).name
        if self.rounded and blurred(name, fields):
            raise _needs_float64(f"the data of `{path}` varies too little beside its size to survive in float32")
        return _built(kind, fields)

    def _fields(self, node: Node, like: Any, path: str, optional: bool) -> dict[str, Any]:
        return {
            name: self._value(
                value, getattr(like, name, _NOTHING), f"{path}.{name}", optional or (node["name"], name) in FOR_TRAINING
            )
            for name, value in node["fields"].items()
        }

    def _of_function(self, node: Node, *_: Any) -> Any:
        return FUNCTIONS[node["name"]]

    def _of_partial(self, node: Node, like: Any, *context: Any, kind: Any = functools.partial) -> Any:
        likes = (like.func, like.args, like.keywords) if is_partial(like) else (like,)
        function, args, keywords = self._of_list(node, likes, *context)
        return kind(function, *args, **keywords)

    def _of_traced_partial(self, node: Node, *context: Any) -> Any:
        return self._of_partial(node, *context, kind=jax.tree_util.Partial)

    def _of_own_code(self, node: Node, like: Any, path: str, optional: bool) -> Any:
        return Absent(node["name"]) if optional and like is _NOTHING else _own(node, like, path)

    def _of_own_class(self, node: Node, like: Any, path: str, optional: bool) -> Any:
        kind = type(_own(node, like, path))
        if set(node["fields"]) != set(saved_fields(kind)):
            raise Unusable(
                f"its `{node['name']}` has the fields {list(node['fields'])}, but that of `like` has others."
            )
        return _built(kind, self._fields(node, like, path, optional))

    def _of_own_tree(self, node: Node, like: Any, path: str, optional: bool) -> Any:
        leaves, structure = jax.tree.flatten(_own(node, like, path))
        if len(leaves) != len(node["items"]):
            raise Unusable(f"`{path}` has {len(node['items'])} leaves, but in `like` it has {len(leaves)}.")
        return jax.tree.unflatten(structure, self._of_list(node, leaves, path, optional))


def _own(node: Node, like: Any, path: str) -> Any:
    """The template's counterpart of the user's own code."""
    wanted = f"`{path}` is your own `{node['name']}`"
    if like is _NOTHING:
        raise Unusable(
            f"{wanted}, and a file holds no code. Pass `like=`, a result made with the same code; its data and its "
            "values do not matter."
        )
    if code_name(like) != node["name"]:
        raise Unusable(f"{wanted}, but `like` has `{code_name(like)}` there.")
    return like


def _built(kind: Any, fields: dict[str, Any]) -> Any:
    if not issubclass(kind, Record):
        return kind(**fields)
    record = object.__new__(kind)  # as JAX rebuilds it: the fields were converted and checked when it was made
    vars(record).update(fields)
    return record


def _weakly_typed(array: np.ndarray) -> jax.Array:
    """An array that takes the type of those that it meets, as a Python number does, if this process can have one."""
    number = jnp.asarray(array.flat[0].item() if array.size else array.dtype.type().item())
    if number.dtype != array.dtype:
        return jax.device_put(array)
    return jnp.broadcast_to(number, array.shape).at[...].set(array) if array.ndim else number


def _needs_float64(cause: str) -> Unusable:
    return Unusable(f"it was saved in float64, and {cause}. Enable float64 with `JAX_ENABLE_X64=1`.")
