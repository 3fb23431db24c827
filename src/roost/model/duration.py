"""Durations as job files write them, such as "1h30m" or "250ms", to and from nanoseconds."""

import re

from roost.model.problem import quoted
from roost.model.units import HOUR, MILLISECOND, MINUTE, SECOND

_MICROSECOND = 1000
_UNITS = {
    "ns": 1,
    "us": _MICROSECOND,
    "\N{MICRO SIGN}s": _MICROSECOND,
    "\N{GREEK SMALL LETTER MU}s": _MICROSECOND,
    "ms": MILLISECOND,
    "s": SECOND,
    "m": MINUTE,
    "h": HOUR,
}
_TERM = re.compile(r"(?=\.?[0-9])([0-9]{0,30})(?:\.([0-9]{0,30}))?([^0-9.]+)")
_LONGEST_NS = 2**63 - 1


def parse_duration(text: str) -> int:
    """The nanoseconds in `text`. Raises ValueError with a sentence for the user."""
    negative = text.startswith("-")
    terms = text[1:] if text.startswith(("-", "+")) else text
    if terms == "0":
        return 0
    total_ns = position = 0
    while position == 0 or position < len(terms):
        term = _TERM.match(terms, position)
        if term is None or term[3] not in _UNITS:
            raise ValueError(
                f'{quoted(text)} is not a duration such as "30s" or "1h30m" '
                "(the units are ns, us, ms, s, m and h)"
            )
        whole, fraction, unit = term.groups("")
        total_ns += int(whole + fraction) * _UNITS[unit] // 10 ** len(fraction)
        position = term.end()
    if total_ns > _LONGEST_NS:
        raise ValueError(f"{quoted(text)} is over the limit for a duration, about 292 years")
    return -total_ns if negative else total_ns


def format_duration(duration_ns: int) -> str:
    """The duration as Nomad prints it: "1h30m0s", "1.5s", "250ms", "0s"."""
    if duration_ns < 0:
        return "-" + format_duration(-duration_ns)
    if 0 < duration_ns < SECOND:
        unit = next(u for u in ("ms", "\N{MICRO SIGN}s", "ns") if duration_ns >= _UNITS[u])
        return _in_unit(duration_ns, unit)
    hours, rest_ns = divmod(duration_ns, HOUR)
    minutes, rest_ns = divmod(rest_ns, MINUTE)
    larger = f"{hours}h{minutes}m" if hours else f"{minutes}m" if minutes else ""
    return larger + _in_unit(rest_ns, "s")


def format_roughly(duration_ns: int) -> str:
    """Rounded up to a second, for a sentence."""
    return format_duration(max(-(-duration_ns // SECOND), 0) * SECOND)


def _in_unit(duration_ns: int, unit: str) -> str:
    whole, rest = divmod(duration_ns, _UNITS[unit])
    decimals = str(_UNITS[unit] + rest)[1:].rstrip("0")
    return f"{whole}.{decimals}{unit}" if decimals else f"{whole}{unit}"
