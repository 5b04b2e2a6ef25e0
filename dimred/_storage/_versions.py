"""The format's version, and the steps that bring an older file up to it.

A change to the fields of a class in the catalogue, or to their meaning, needs a new step; so does a new class or kind
of node, whose step changes nothing. docs/saving.md has the procedure.
"""

from collections.abc import Callable
from typing import Any

Node = dict[str, Any]

# The step at place i takes a node of version i + 1 to the next version. It meets a node after the nodes inside it.
MIGRATIONS: list[Callable[[Node], Node]] = []


def current_version() -> int:
    """The version that `save` writes."""
    return len(MIGRATIONS) + 1


def migrated(tree: Any, version: int) -> Any:
    """A tree of that version in the current one."""
    for step in MIGRATIONS[version - 1 :]:
        tree = _each_node(step, tree)
    return tree


def _each_node(step: Callable[[Node], Node], tree: Any) -> Any:
    if isinstance(tree, list):
        return [_each_node(step, item) for item in tree]
    if not isinstance(tree, dict):
        return tree
    node = {key: _each_node(step, value) for key, value in tree.items() if key != "fields"}
    if "fields" in tree:
        node["fields"] = {name: _each_node(step, value) for name, value in tree["fields"].items()}
    return step(node)
