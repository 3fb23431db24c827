"""HCL's values: null, bools, numbers, strings, and collections that never change.

A collection knows its size and depth, and checks them while it is being filled. So no value past
the limits ever exists, however cheaply it could be built from shared parts.
"""

import json
import re
import unicodedata
from collections.abc import Iterable
from fractions import Fraction
from typing import Literal, TypeAlias

from roost.formats.hcl.errors import LimitExceeded
from roost.formats.hcl.limits import (
    CHARACTERS_PER_ELEMENT,
    MAX_NESTING,
    MAX_VALUE_SIZE,
    check_length,
    too_deep,
)
from roost.formats.hcl.numbers import format_number

Value: TypeAlias = "bool | int | Fraction | str | Seq | Map | None"
SeqKind = Literal["tuple", "list", "set"]
MapKind = Literal["object", "map"]

# Rounding or printing a fraction takes as long as handling this many plain elements.
_FRACTION_SIZE = 100
_LONGEST_PLAIN_INTEGER_BITS = 64

_JSON_ESCAPES = {ord(c): f"\\u{ord(c):04x}" for c in "<>&\u2028\u2029"}

STRETCH = re.compile(r".{1,512}[^\x00-\x7f]{0,512}", re.DOTALL)
"""A piece of text of bounded length that ends, if it can, before an ASCII character."""


class _Collection:
    __slots__ = ("depth", "size")

    def __init__(self) -> None:
        self.size = 1
        self.depth = 1

    def _admit(self, item: Value, key: str = "") -> Value:
        self.size += size(item) + len(key) // CHARACTERS_PER_ELEMENT
        if self.size > MAX_VALUE_SIZE:
            raise LimitExceeded(f"a value passes the size limit of {MAX_VALUE_SIZE:,} elements")
        if isinstance(item, _Collection) and item.depth >= self.depth:
            self.depth = item.depth + 1
            if self.depth > MAX_NESTING:
                raise too_deep()
        return item


class Seq(_Collection):
    """A tuple, or a list or set, whose items are of one type. `make_set` makes a set."""

    __slots__ = ("items", "kind")

    def __init__(self, items: Iterable[Value], kind: SeqKind = "tuple") -> None:
        super().__init__()
        self.kind = kind
        self.items: tuple[Value, ...] = tuple(map(self._admit, items))


class Map(_Collection):
    """An object, or a map, whose items are of one type. Keys are sorted; of two, the last wins."""

    __slots__ = ("items", "kind")

    def __init__(self, pairs: Iterable[tuple[str, Value]], kind: MapKind = "object") -> None:
        super().__init__()
        self.kind = kind
        items = {key: self._admit(item, key) for key, item in pairs}
        self.items: dict[str, Value] = {key: items[key] for key in sorted(items)}


def make_set(items: Iterable[Value]) -> Seq:
    """A set of items that are of one type already, in HCL's order."""
    distinct = {_rank(item): item for item in items}
    return Seq((distinct[rank] for rank in sorted(distinct)), "set")


def _rank(item: Value) -> tuple[int, str | int | Fraction]:
    if isinstance(item, str):
        return 0, item
    if isinstance(item, int | Fraction):
        return 1, item
    return (3, "") if item is None else (2, to_json(item))


def size(value: Value) -> int:
    """What it costs to handle all of a value, in steps."""
    if isinstance(value, str):
        return 1 + len(value) // CHARACTERS_PER_ELEMENT
    if isinstance(value, int):
        return 1 if value.bit_length() <= _LONGEST_PLAIN_INTEGER_BITS else _FRACTION_SIZE
    if isinstance(value, _Collection):
        return value.size
    return 1 if value is None else _FRACTION_SIZE


def describe(value: Value) -> str:
    """A value's type, as a message names it."""
    if isinstance(value, Seq | Map):
        return "an object" if value.kind == "object" else f"a {value.kind}"
    if isinstance(value, bool):
        return "a bool"
    if isinstance(value, str):
        return "a string"
    return "null" if value is None else "a number"


def equal(left: Value, right: Value) -> bool:
    """Values of different types differ, even a list and a tuple with the same items."""
    if isinstance(left, Seq) and isinstance(right, Seq):
        alike = left.kind == right.kind and len(left.items) == len(right.items)
        return alike and all(map(equal, left.items, right.items))
    if isinstance(left, Map) and isinstance(right, Map):
        alike = left.kind == right.kind and left.items.keys() == right.items.keys()
        return alike and all(map(equal, left.items.values(), right.items.values()))
    return type(left) is type(right) and left == right


def normalized(text: str) -> str:
    """HCL keeps every string in Unicode's composed form."""
    check_length(len(text))
    if text.isascii() or unicodedata.is_normalized("NFC", text):
        return text
    # In stretches, because the time to order a run of combining marks grows with its square.
    return STRETCH.sub(lambda stretch: unicodedata.normalize("NFC", stretch[0]), text)


def to_json(value: Value) -> str:
    """Compact JSON with sorted keys, escaped as Go does it."""
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False).translate(_JSON_ESCAPES)
    if isinstance(value, Seq):
        return "[" + ",".join(map(to_json, value.items)) + "]"
    if isinstance(value, Map):
        return "{" + ",".join(f"{to_json(k)}:{to_json(v)}" for k, v in value.items.items()) + "}"
    if value is None or isinstance(value, bool):
        return json.dumps(value)
    return format_number(value)
