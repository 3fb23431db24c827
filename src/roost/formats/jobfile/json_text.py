"""JSON files, and the places of their parts.

The standard decoder keeps no places. They are wanted only for problems, so they are found on
demand, by walking the text along a path.
"""

import json
import math
import re
from collections.abc import Callable
from typing import Any, TypeVar

from roost.formats.hcl.errors import HclError
from roost.formats.hcl.limits import MAX_DIGITS, MAX_NESTING, too_deep
from roost.formats.hcl.numbers import out_of_range
from roost.model.problem import DocumentPath, quoted

_T = TypeVar("_T")

_FILLER = re.compile(r"[ \t\r\n,:]*")
_SKIPPER = json.JSONDecoder(parse_int=str, parse_float=str)
_DEEPEST_PLACE = 16


def is_json(text: str) -> bool:
    """No HCL file starts with a bracket."""
    return text.lstrip().startswith(("{", "["))


def load(text: str, decoder: Callable[[str], _T]) -> _T:
    try:
        return decoder(text)
    except json.JSONDecodeError as error:
        reason = error.msg.removesuffix(" at").removesuffix(" starting").lower()
        raise HclError(f"this is not JSON: {reason}", error.pos) from None
    except RecursionError:
        raise too_deep() from None


def plain_json(text: str) -> Any:
    """JSON as Python's own values. What it returns can be encoded again."""
    document = json.loads(text, parse_int=_integer, parse_float=_finite, parse_constant=_finite)
    level = [document]
    for _ in range(MAX_NESTING + 1):
        containers = (each for each in level if isinstance(each, dict | list))
        level = [v for each in containers for v in (each.values() if type(each) is dict else each)]
    if level:
        raise too_deep()
    return document


def _integer(digits: str) -> int:
    if len(digits) > MAX_DIGITS:
        raise out_of_range()
    return int(digits)


def _finite(word: str) -> float:
    if not math.isfinite(number := float(word)):
        raise HclError(f"this is not JSON: {quoted(word)} is not a finite number")
    return number


class Places:
    """Finds paths in valid JSON. A key matches in any case, as a job's do."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._members: dict[int, dict[str | int, tuple[int, int]]] = {}

    def find(self, path: DocumentPath) -> int:
        """The offset of the part at `path`, or else of its nearest ancestor."""
        place = start = self._skip(0)
        for step in path[:_DEEPEST_PLACE]:
            if start not in self._members:
                self._members[start] = self._members_at(start)
            found = self._members[start].get(step) or self._members[start].get(str(step).lower())
            if not found:
                break
            place, start = found
        return place

    def _skip(self, at: int) -> int:
        match = _FILLER.match(self._text, at)
        return match.end() if match else at

    def _members_at(self, start: int) -> dict[str | int, tuple[int, int]]:
        """Where each member of an object or array starts, and where its value does."""
        members: dict[str | int, tuple[int, int]] = {}
        opening, at = self._text[start], self._skip(start + 1)
        while opening in "{[" and self._text[at] not in "}]":
            if opening == "{":
                key, end = _SKIPPER.raw_decode(self._text, at)
                members[key] = at, self._skip(end)
                members.setdefault(key.lower(), members[key])
                at = self._skip(end)
            else:
                members[len(members)] = at, at
            at = self._skip(_SKIPPER.raw_decode(self._text, at)[1])
        return members
