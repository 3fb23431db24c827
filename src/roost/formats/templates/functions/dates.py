"""Times, always in UTC, laid out by Go's example: Mon Jan 2 15:04:05 MST 2006."""

import re
from datetime import UTC, datetime

from roost.formats.templates.calls import Functions
from roost.formats.templates.context import Context
from roost.formats.templates.values import Struct
from roost.model.record import SECOND

_RFC_3339 = "2006-01-02T15:04:05Z07:00"
_CODES = {
    "January": "%B",
    "Jan": "%b",
    "Monday": "%A",
    "Mon": "%a",
    "MST": "UTC",
    "2006": "%Y",
    "Z07:00": "Z",
    "Z0700": "Z",
    "Z07": "Z",
    "-07:00": "+00:00",
    "-0700": "+0000",
    "-07": "+00",
    "002": "%j",
    "01": "%m",
    "02": "%d",
    "03": "%I",
    "04": "%M",
    "05": "%S",
    "06": "%y",
    "15": "%H",
    "_2": "%e",
    "1": "%-m",
    "2": "%-d",
    "3": "%-I",
    "4": "%-M",
    "5": "%-S",
    "PM": "%p",
    "pm": "%P",
}
_PART = re.compile("|".join((r"[.,](?:0{1,9}|9{1,9})(?![0-9])", "_(?=2006)", *_CODES)))


def _format(time_ns: int, layout: str) -> str:
    seconds, fraction_ns = divmod(time_ns, SECOND)
    moment = datetime.fromtimestamp(seconds, UTC)

    def fill(match: re.Match[str]) -> str:
        if (part := match[0]) in _CODES:
            return moment.strftime(_CODES[part])
        fraction = f"{part[0]}{fraction_ns:09}"[: len(part)]
        return fraction.rstrip("0").rstrip(".,") if part.endswith("9") else fraction

    return _PART.sub(fill, layout)


def time_value(time_ns: int) -> Struct:
    methods: Functions = {
        "Format": lambda layout: _format(time_ns, layout),
        "Unix": lambda: time_ns // SECOND,
        "UnixNano": lambda: time_ns,
        "UTC": lambda: time_value(time_ns),
        "Time": lambda: time_value(time_ns),
    }
    return Struct("time", {}, methods, _format(time_ns, "2006-01-02 15:04:05.999999999 -0700 MST"))


def _timestamp(context: Context, layout: str = _RFC_3339) -> str:
    now_ns = context.surroundings.now_ns()
    return str(now_ns // SECOND) if layout == "unix" else _format(now_ns, layout)


def _date(layout: str, time: Struct | int) -> str:
    if isinstance(time, Struct):
        return _format(time.methods["UnixNano"](), layout)
    return _format(int(time) * SECOND, layout)


FUNCTIONS: Functions = {
    "timestamp": _timestamp,
    "sprig_now": lambda context: time_value(context.surroundings.now_ns()),
    "sprig_date": _date,
    "sprig_unixEpoch": lambda time: str(time.methods["Unix"]()),
}
