"""A document whose every value knows where it was written, and how two of them merge.

The schema marks each node with its rule, so that merging needs no table of keys:
maps merge by key, lists are appended, and anything else is replaced.
"""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

from roost.formats.compose.project import Place
from roost.model.problem import DocumentPath


@dataclass(frozen=True, slots=True)
class Node:
    value: Any
    """A scalar, a list of nodes, or a dict of them."""
    place: Place
    spelling: str = ""
    """How a scalar was written."""
    resets: bool = False
    """`!reset`: it stands for no value, and removes an earlier one."""
    overrides: bool = False
    """It replaces an earlier value instead of merging with it."""
    identity: Hashable = None
    """In a list, it replaces an earlier item of the same identity."""
    omit_empty: bool = False
    """Empty, zero and false are this setting's default, and are left out of the model."""

    def holding(self, value: Any) -> "Node":
        """This node with another value. Plain values within that take this node's place."""
        if isinstance(value, dict):
            value = {key: self.child(each) for key, each in value.items()}
        elif isinstance(value, list):
            value = [self.child(each) for each in value]
        return replace(self, value=value)

    def child(self, value: Any) -> "Node":
        return value if isinstance(value, Node) else Node(None, self.place).holding(value)

    def entries(self, *keys: str) -> dict[str, "Node"]:
        """The map at this path, or an empty one."""
        found = self.at(*keys)
        return found.value if found and isinstance(found.value, dict) else {}

    def items(self, *keys: str) -> list["Node"]:
        """The list at this path, or an empty one."""
        found = self.at(*keys)
        return found.value if found and isinstance(found.value, list) else []

    def get(self, *keys: str) -> Any:
        found = self.at(*keys)
        return found.value if found else None

    def at(self, *keys: str) -> "Node | None":
        node = self
        for key in keys:
            if not isinstance(node.value, dict) or key not in node.value:
                return None
            node = node.value[key]
        return node

    def updated(self, /, **values: Any) -> "Node":
        return self.holding((self.value or {}) | values)

    def with_defaults(self, **values: Any) -> "Node":
        return self.updated(**{k: v for k, v in values.items() if k not in (self.value or {})})

    def without(self, *keys: str) -> "Node":
        return self.holding({key: each for key, each in self.value.items() if key not in keys})


def merged(earlier: Node | None, later: Node) -> Node:
    if earlier is None or later.resets or later.overrides:
        return later
    if earlier.resets:
        return replace(later, overrides=True)
    if isinstance(earlier.value, dict) and isinstance(later.value, dict | None):
        if _changes_log_driver(earlier, later):
            return later
        changes = {k: merged(earlier.value.get(k), v) for k, v in (later.value or {}).items()}
        return replace(later, value=earlier.value | changes)
    if isinstance(earlier.value, list) and isinstance(later.value, list):
        return replace(later, value=distinct([*earlier.value, *later.value]))
    return later


def _changes_log_driver(earlier: Node, later: Node) -> bool:
    """One driver's options mean nothing to another."""
    drivers = earlier.get("driver"), later.get("driver")
    return later.identity == "logging" and all(drivers) and drivers[0] != drivers[1]


def distinct(items: list[Node]) -> list[Node]:
    """Of items with one identity, the last, in the position of the first."""
    return list({item.identity or object(): item for item in items}.values())


def settled(node: Node) -> Node:
    """The result of all merging: without what was reset, or is empty by default."""
    if isinstance(node.value, list):
        return replace(node, value=[settled(item) for item in node.value if not item.resets])
    if isinstance(node.value, dict):
        entries = ((key, settled(each)) for key, each in node.value.items() if not each.resets)
        return replace(node, value={k: v for k, v in entries if v.value or not v.omit_empty})
    return node


def plain(node: Node) -> Any:
    if isinstance(node.value, dict):
        return {key: plain(each) for key, each in node.value.items()}
    if isinstance(node.value, list):
        return [plain(each) for each in node.value]
    return node.value


def size(node: Node) -> tuple[int, int]:
    """How many values and characters it has."""
    if not isinstance(node.value, dict | list):
        return 1, len(str(node.value))
    sizes = [size(each) for each in (*node.entries().values(), *node.items())]
    key_characters = sum(map(len, node.entries()))
    return 1 + sum(each[0] for each in sizes), key_characters + sum(each[1] for each in sizes)


def places(node: Node, path: DocumentPath = ()) -> dict[DocumentPath, Place]:
    found = {path: node.place}
    if isinstance(node.value, dict | list):
        children = node.value.items() if isinstance(node.value, dict) else enumerate(node.value)
        for step, child in children:
            found |= places(child, (*path, step))
    return found
