"""Numbers. consul-template takes the piped value last: `10 | subtract 2` is 8.

Its functions want numbers. Sprig's take anything, and read what is no number as 0.
"""

import math
import operator
import re
from collections.abc import Callable
from functools import reduce
from typing import Any

from roost.formats.templates.calls import Functions
from roost.formats.templates.context import TemplateError
from roost.formats.templates.scanner import read_number
from roost.formats.templates.values import ITEM_BYTES, kind_of, require_room, wrapped

_BOOLEANS = {
    **dict.fromkeys(("1", "t", "T", "true", "True", "TRUE"), True),
    **dict.fromkeys(("", "0", "f", "F", "false", "False", "FALSE"), False),
}
_INTEGER = re.compile(r"[-+]?[0-9]{1,19}")


def _divide(left: Any, right: Any) -> Any:
    if isinstance(left, float) or isinstance(right, float):
        return left / right
    return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)


def _modulo(left: Any, right: Any) -> Any:
    return operator.index(left - right * _divide(left, right))


def _piped(operation: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def apply(right: Any, left: Any) -> Any:
        for value in (left, right):
            if type(value) not in (int, float):
                raise TemplateError(f"needs numbers, not {kind_of(value)}; parseInt reads one")
        return operation(left, right)

    return apply


def _parse_int(text: str) -> int:
    if text and not (_INTEGER.fullmatch(text) and wrapped(int(text)) == int(text)):
        raise TemplateError("the text is not a whole number")
    return int(text or 0)


def _parse_unsigned(text: str) -> int:
    if text.startswith(("-", "+")):
        raise TemplateError("the text has a sign")
    return _parse_int(text)


def _parse_float(text: str) -> float:
    if text != text.strip():
        raise TemplateError("the text has space around it")
    return float(text or 0)


def _parse_bool(text: str) -> bool:
    if text not in _BOOLEANS:
        raise TemplateError("the text is neither true nor false")
    return _BOOLEANS[text]


def _as_int(value: Any) -> int:
    try:
        return int(read_number(value) if isinstance(value, str) else value)
    except (TemplateError, TypeError):
        return 0


def _as_float(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        return 0.0


def _folded(operation: Callable[[Any, Any], Any], read: Callable[[Any], Any]) -> Callable[..., Any]:
    return lambda first, *rest: reduce(
        lambda left, right: read(operation(left, right)), map(read, (first, *rest))
    )


def _round(value: Any, places: int) -> float:
    scale = 10.0**places
    return math.floor(_as_float(value) * scale + 0.5) / scale


def _numbers(start: int, end: int, step: int) -> list[int]:
    numbers = range(start, end, step) if step else range(0)
    require_room(len(numbers) * ITEM_BYTES)
    return list(numbers)


def _loop(*bounds: Any) -> list[int]:
    start, end = (0, *bounds) if len(bounds) == 1 else bounds
    return _numbers(int(start), int(end), 1)


def _as_int64(value: Any) -> int:
    return wrapped(_as_int(value))


FUNCTIONS: Functions = {
    "add": _piped(operator.add),
    "subtract": _piped(operator.sub),
    "multiply": _piped(operator.mul),
    "divide": _piped(_divide),
    "modulo": _piped(_modulo),
    "minimum": _piped(min),
    "maximum": _piped(max),
    "loop": _loop,
    "parseInt": _parse_int,
    "parseUint": _parse_unsigned,
    "parseFloat": _parse_float,
    "parseBool": _parse_bool,
    "sprig_add": _folded(operator.add, _as_int64),
    "sprig_sub": _folded(operator.sub, _as_int64),
    "sprig_mul": _folded(operator.mul, _as_int64),
    "sprig_div": _folded(_divide, _as_int64),
    "sprig_mod": _folded(_modulo, _as_int64),
    "sprig_min": _folded(min, _as_int64),
    "sprig_max": _folded(max, _as_int64),
    "sprig_add1": lambda value: _as_int(value) + 1,
    "sprig_floor": lambda value: float(math.floor(_as_float(value))),
    "sprig_ceil": lambda value: float(math.ceil(_as_float(value))),
    "sprig_round": _round,
    "sprig_int": _as_int,
    "sprig_int64": _as_int,
    "sprig_float64": _as_float,
    "sprig_atoi": lambda text: int(text) if _INTEGER.fullmatch(text) else 0,
    "sprig_until": lambda count: _numbers(0, count, -1 if count < 0 else 1),
    "sprig_untilStep": _numbers,
}
