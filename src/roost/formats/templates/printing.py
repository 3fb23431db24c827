"""Prints values as Go's `fmt` does, including its marks for a verb that does not fit."""

import math
import re
from decimal import Decimal
from typing import Any

from roost.formats.templates.scanner import spell_string
from roost.formats.templates.values import Struct, kind_of, require_room, to_bytes

_VERB = re.compile(
    r"%([-+# 0]*+)(\*|[0-9]{1,9})?(?:\.(\*|[0-9]{0,9}))?(?:\[([0-9]{1,9})\])?(.?)", re.DOTALL
)
_PREFIXES = {"d": "", "b": "0b", "o": "0", "x": "0x", "X": "0X"}


def show(value: Any) -> str:
    """The verb `%v`."""
    match value:
        case None:
            return "<nil>"
        case bool():
            return str(value).lower()
        case float():
            return _show_float(value)
        case list():
            return f"[{' '.join(map(show, value))}]"
        case dict():
            return f"map[{' '.join(f'{key}:{show(value[key])}' for key in sorted(value))}]"
        case Struct(text=None):
            return "{" + " ".join(map(show, value.fields.values())) + "}"
        case Struct():
            return str(value.text)
    return str(value)


def _show_float(number: float) -> str:
    if not math.isfinite(number):
        return "NaN" if math.isnan(number) else "+Inf" if number > 0 else "-Inf"
    shortest = Decimal(repr(number)).normalize()
    if -4 <= shortest.adjusted() < 6:
        return f"{shortest:f}"
    return f"{number:.{len(shortest.as_tuple().digits) - 1}e}"


def sprint(*values: Any) -> str:
    """Space goes between two values when neither is text."""
    parts = []
    for position, value in enumerate(values):
        if position and not isinstance(value, str) and not isinstance(values[position - 1], str):
            parts.append(" ")
        parts.append(show(value))
    return "".join(parts)


def sprintf(layout: str, *values: Any) -> str:
    position, size, reordered = 0, 0, False

    def count(spelling: str) -> int:
        nonlocal position
        if spelling != "*":
            return int(spelling or 0)
        position += 1
        return int(values[position - 1]) if position <= len(values) else 0

    def fill(match: re.Match[str]) -> str:
        nonlocal position, size, reordered
        flags, verb = match[1], match[5]
        if verb in ("%", ""):
            return verb or "%!(NOVERB)"
        width = count(match[2] or "")
        precision = None if match[3] is None else max(0, count(match[3]))
        if match[4]:
            position, reordered = int(match[4]) - 1, True
        if not 0 <= position < len(values):
            return f"%!{verb}({'BADINDEX' if match[4] else 'MISSING'})"
        position += 1
        text = _format(values[position - 1], verb, flags + "-" * (width < 0), abs(width), precision)
        require_room(size := size + len(text))
        return text

    text = _VERB.sub(fill, layout)
    if position < len(values) and not reordered:
        text += f"%!(EXTRA {', '.join(map(_with_kind, values[position:]))})"
    return text


def _with_kind(value: Any) -> str:
    return "<nil>" if value is None else f"{kind_of(value)}={show(value)}"


def _format(value: Any, verb: str, flags: str, width: int, precision: int | None) -> str:
    require_room(width + (precision or 0))
    if isinstance(value, list | dict) and verb != "T":
        parts, size = [], 0
        for key, item in sorted(value.items()) if isinstance(value, dict) else enumerate(value):
            pair = (key, item) if isinstance(value, dict) else (item,)
            parts.append(":".join(_format(each, verb, flags, width, precision) for each in pair))
            require_room(size := size + len(parts[-1]))
        return "map" * isinstance(value, dict) + f"[{' '.join(parts)}]"
    text = _scalar(value, verb, flags, precision)
    if text is None:
        return f"%!{verb}({_with_kind(value)})"
    if "-" in flags:
        return text.ljust(width)
    if "0" in flags and isinstance(value, int | float):
        return text.zfill(width)
    return text.rjust(width, "0" if "0" in flags else " ")


def _scalar(value: Any, verb: str, flags: str, precision: int | None) -> str | None:
    if verb == "T":
        return kind_of(value)
    if value is None or isinstance(value, bool):
        return show(value) if verb == "v" or (verb == "t" and value is not None) else None
    if isinstance(value, int | float):
        if isinstance(value, int) and verb in "cq":
            character = (
                chr(value) if 0 <= value < 0xD800 or 0xE000 <= value < 0x110000 else "\ufffd"
            )
            return character if verb == "c" else f"'{spell_string(character)[1:-1]}'"
        digits = _digits(abs(value), verb, flags, precision)
        plus = "+" if "+" in flags and verb != "v" else " " if " " in flags else ""
        return digits and ("-" if value < 0 else plus) + digits
    text = show(value)[:precision]
    if verb == "q" or (verb == "v" and "#" in flags):
        return spell_string(text)
    if verb in "xX":
        return to_bytes(text).hex() if verb == "x" else to_bytes(text).hex().upper()
    return text if verb in "sv" else None


def _digits(number: int | float, verb: str, flags: str, precision: int | None) -> str | None:
    if isinstance(number, float):
        if verb in "vg" and precision is None:
            return show(number).removeprefix("+")
        places = 6 if precision is None else precision
        return format(number, f".{places}{verb.replace('v', 'g')}") if verb in "eEfFgGv" else None
    if verb == "U":
        return f"U+{number:04X}"
    if (verb := verb.replace("v", "d")) not in _PREFIXES:
        return None
    return _PREFIXES[verb] * ("#" in flags) + format(number, verb).zfill(precision or 0)
