"""The values of a template, and Go's view of them.

They are None, bool, int, float, str, list, dict with text keys, and `Struct`. A Go string is bytes:
those that are not UTF-8 travel as lone surrogates, and come out as they went in.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from roost.formats.templates.errors import TemplateError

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
    """Go's `map[string]string`, in which `index` finds "" for a key that is not there."""


class Item(str):
    """An item of a variable. It is text, which also has `.Key` and `.Value`."""

    key: str


class Items(dict[str, Any]):
    """A variable's items, which also have methods such as `.Keys`."""

    methods: dict[str, Callable[..., Any]]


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
    if isinstance(value, str):
        require_room(len(value))
        return len(value)
    total = 0
    for size in _sizes(value, 0):
        total += size
        require_room(total)
    return total


def _sizes(value: Any, depth: int) -> Iterator[int]:
    if isinstance(value, Struct):
        value = value.fields
    if not isinstance(value, list | dict):
        return
    if depth > _MOST_NESTING:
        raise TemplateError(f"this value is nested more than {_MOST_NESTING} deep")
    items = [*value, *value.values()] if isinstance(value, dict) else value
    yield ITEM_BYTES * len(value) + sum(len(item) for item in items if isinstance(item, str))
    for item in items:
        if isinstance(item, list | dict | Struct):
            yield from _sizes(item, depth + 1)
