"""The functions that are part of Go's template language."""

from typing import Any
from urllib.parse import quote_plus

from roost.formats.templates.calls import Functions
from roost.formats.templates.context import TemplateError
from roost.formats.templates.printing import show, sprint, sprintf
from roost.formats.templates.values import from_bytes, kind_of, lookup, to_bytes

_HTML = str.maketrans(
    {"<": "&lt;", ">": "&gt;", "&": "&amp;", "'": "&#39;", '"': "&#34;", "\0": "\ufffd"}
)


def _equal(left: Any, right: Any) -> bool:
    if left is None or right is None:
        return left is right
    if kind_of(left) != kind_of(right) or isinstance(left, list | dict):
        raise _incomparable(left, right)
    return bool(left == right)


def _less(left: Any, right: Any) -> bool:
    if kind_of(left) != kind_of(right) or kind_of(left) not in ("int", "float64", "string"):
        raise _incomparable(left, right)
    return bool(left < right)


def _incomparable(left: Any, right: Any) -> TemplateError:
    return TemplateError(f"cannot compare {kind_of(left)} with {kind_of(right)}")


def _length(value: Any) -> int:
    return len(to_bytes(value) if isinstance(value, str) and not value.isascii() else value)


def _index(value: Any, *keys: Any) -> Any:
    for key in keys:
        if isinstance(value, dict) and isinstance(key, str):
            value = lookup(value, key)
        elif isinstance(value, list | str) and type(key) is int:
            items = to_bytes(value) if isinstance(value, str) else value
            if not 0 <= key < len(items):
                raise TemplateError(f"there is no item {key} among {len(items)}")
            value = items[key]
        else:
            raise TemplateError(f"cannot look up {kind_of(key)} in {kind_of(value)}")
    return value


def slice_of(value: Any, start: int = 0, end: Any = None) -> Any:
    end = _length(value) if end is None else end
    if not 0 <= start <= end <= _length(value):
        raise TemplateError(f"{start} to {end} is not within a length of {_length(value)}")
    return from_bytes(to_bytes(value)[start:end]) if isinstance(value, str) else value[start:end]


def _for_javascript(character: str) -> str:
    if character in "\\'\"":
        return f"\\{character}"
    plain = character.isprintable() and character not in "<>&="
    return character if plain else f"\\u{ord(character):04X}"


FUNCTIONS: Functions = {
    "not": lambda value: not value,
    "eq": lambda left, right, *others: any(_equal(left, each) for each in (right, *others)),
    "ne": lambda left, right: not _equal(left, right),
    "lt": _less,
    "le": lambda left, right: not _less(right, left),
    "gt": lambda left, right: _less(right, left),
    "ge": lambda left, right: not _less(left, right),
    "len": _length,
    "index": _index,
    "slice": slice_of,
    "print": sprint,
    "printf": sprintf,
    "println": lambda *values: " ".join(map(show, values)) + "\n",
    "html": lambda *values: sprint(*values).translate(_HTML),
    "js": lambda *values: "".join(map(_for_javascript, sprint(*values))),
    "urlquery": lambda *values: quote_plus(to_bytes(sprint(*values))),
}
