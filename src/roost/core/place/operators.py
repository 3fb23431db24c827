"""What a constraint's operator means. None is an attribute that the node lacks."""

import operator
import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any

from roost.core.place.version_ranges import satisfies
from roost.model.regexps import compile_regexp

_ORDERINGS: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_INTEGER = re.compile(r"[+-]?[0-9]{1,30}")
_DECIMAL = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")


def holds(name: str, left: str | None, right: str | None) -> bool:
    if name in ("is_set", "is_not_set"):
        return (left is not None) == (name == "is_set")
    if name in ("!=", "not"):
        return left != right
    if left is None or right is None:
        return False
    match name:
        case "=" | "==" | "is":
            return left == right
        case "<" | "<=" | ">" | ">=":
            return _ORDERINGS[name](*_comparable(left, right))
        case "regexp":
            pattern = _pattern(right)
            return pattern is not None and pattern.search(left) is not None
        case "version" | "semver":
            return satisfies(left, right, semver=name == "semver")
        case "set_contains" | "set_contains_all":
            return _members(right) <= _members(left)
        case "set_contains_any":
            return bool(_members(right) & _members(left))
    raise ValueError(f"no operator {name!r}")


def _comparable(left: str, right: str) -> tuple[Any, Any]:
    """As numbers if both are, or else as text."""
    if _INTEGER.fullmatch(left) and _INTEGER.fullmatch(right):
        return int(left), int(right)
    if _DECIMAL.fullmatch(left) and _DECIMAL.fullmatch(right):
        return float(left), float(right)
    return left, right


def _members(text: str) -> set[str]:
    return {each.strip() for each in text.split(",")}


@lru_cache(maxsize=128)
def _pattern(text: str) -> Any:
    with suppress(ValueError):  # A job's own patterns were checked; one from a node's meta was not.
        return compile_regexp(text)
    return None
