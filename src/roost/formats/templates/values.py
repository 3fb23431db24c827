"""The values of a template, and Go's view of them.

They are None, bool, int, float, str, list, dict with text keys, and `Struct`. A Go string is bytes:
those that are not UTF-8 travel as lone surrogates, and come out as they went in.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from roost.formats.templates.context import TemplateError

MOST_BYTES = 8 * 2**20  # Of one value, and of a template's output.
ITEM_BYTES = 16  # What an item of a list or map counts for, besides its text.
_MOST_NESTING = 64


@dataclass(frozen=True)
class Struct:
    """A value with a fixed set of fields. With a `text`, that is what it prints as."""

    kind: str
    fields: dict[str, Any]
    methods: dict[str, Callable[..., Any]] = field(default_factory=dict, compare=False)
    text: str | None = None


class TextMap(dict[str, str]):
    """Go's `map[string]string`, which has "" for a key that is not there."""


class Item(str):
    """An item of a variable: text that also has `.Key` and `.Value`."""

    key = ""

    def __bool__(self) -> bool:
        return True  # In Nomad it is a struct, which is true even when it is empty.


class Items(dict[str, Any]):
    """A variable's items, which also have methods such as `.Keys`."""

    methods: dict[str, Callable[..., Any]]


def lookup(mapping: dict[str, Any], key: str) -> Any:
    """A key that is not there gives the zero value of the map's items."""
    zero = Item() if isinstance(mapping, Items) else "" if isinstance(mapping, TextMap) else None
    return mapping.get(key, zero)


def to_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def from_bytes(content: bytes) -> str:
    return content.decode(errors="surrogateescape")


def wrapped(number: int) -> int:
    """As 64 bits hold it."""
    return (number + 2**63) % 2**64 - 2**63


def kind_of(value: Any) -> str:
    if isinstance(value, Struct):
        return value.kind
    kinds = {bool: "bool", int: "int", float: "float64", str: "string", list: "list", dict: "map"}
    return next((name for kind, name in kinds.items() if isinstance(value, kind)), "nil")


def require_room(size: int) -> None:
    if size > MOST_BYTES:
        raise TemplateError(f"this makes more than {MOST_BYTES // 2**20} MiB")


def weigh(value: Any) -> int:
    """About how many bytes a value prints as. Refuses one that is too large, deep or circular."""
    return _weigh(value, 0, {})


def _weigh(value: Any, depth: int, known: dict[int, int]) -> int:
    """A part that is shared counts each time, but is walked once."""
    if isinstance(value, Struct):
        value = value.fields
    if isinstance(value, str):
        require_room(len(value))
        return len(value)
    if not isinstance(value, list | dict):
        return 0
    if id(value) not in known:
        if depth > _MOST_NESTING:
            raise TemplateError(f"this value is nested more than {_MOST_NESTING} deep")
        items = [*value, *value.values()] if isinstance(value, dict) else value
        size = ITEM_BYTES * len(value) + sum(_weigh(item, depth + 1, known) for item in items)
        require_room(size)
        known[id(value)] = size
    return known[id(value)]
