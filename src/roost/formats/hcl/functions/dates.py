"""Functions of RFC 3339 timestamps. Names of days and months are English in every locale."""

import re
from datetime import datetime, timedelta

from roost.formats.hcl.conversion import as_string
from roost.formats.hcl.errors import HclError
from roost.formats.hcl.functions.signature import Function
from roost.formats.hcl.values import Value
from roost.model.duration import parse_duration
from roost.model.problem import quoted

_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)", re.ASCII)
_DATE_PART = re.compile(r"''|'(?>(?:[^']|'')*)'?|([A-Za-z])\1*")
_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July"),
    *("August", "September", "October", "November", "December"),
)


def _as_timestamp(value: Value) -> datetime:
    text = as_string(value)
    try:
        if _TIMESTAMP.fullmatch(text):
            return datetime.fromisoformat(text)
    except ValueError:
        pass
    raise HclError(f'expected a time such as "2030-01-02T15:04:05Z", not {quoted(text)}')


def format_timestamp(moment: datetime) -> str:
    return moment.isoformat(timespec="seconds").replace("+00:00", "Z")


def _timeadd(moment: datetime, duration: str) -> str:
    try:
        return format_timestamp(moment + timedelta(microseconds=parse_duration(duration) // 1000))
    except ValueError as error:
        raise HclError(str(error)) from None
    except OverflowError:
        raise HclError("the result is outside the years 1 to 9999") from None


def _date_parts(moment: datetime) -> dict[str, str]:
    month, day = _MONTHS[moment.month - 1], _DAYS[moment.weekday()]
    zone, half = moment.isoformat()[-6:], "AM" if moment.hour < 12 else "PM"
    numbers = {"M": moment.month, "D": moment.day, "h": moment.hour, "H": moment.hour % 12 or 12}
    numbers |= {"m": moment.minute, "s": moment.second}
    return {
        **{letter: str(number) for letter, number in numbers.items()},
        **{letter * 2: f"{number:02}" for letter, number in numbers.items()},
        "YYYY": f"{moment.year:04}",
        "YY": f"{moment.year % 100:02}",
        "MMMM": month,
        "MMM": month[:3],
        "EEEE": day,
        "EEE": day[:3],
        "AA": half,
        "aa": half.lower(),
        "ZZZZZ": zone,
        "ZZZZ": zone.replace(":", ""),
        "ZZZ": zone.replace(":", "") if moment.utcoffset() else "UTC",
        "Z": zone if moment.utcoffset() else "Z",
        "''": "'",
    }


def _formatdate(layout: str, moment: datetime) -> str:
    parts = _date_parts(moment)

    def fill(match: re.Match[str]) -> str:
        part = match[0]
        if part in parts:
            return parts[part]
        if match[1]:
            raise HclError(f"{quoted(part)} is not a part of a date; put text in 'single quotes'")
        if part.count("'") % 2:
            raise HclError("a single quote is not closed")
        return part[1:-1].replace("''", "'")

    return _DATE_PART.sub(fill, layout)


FUNCTIONS = {
    "formatdate": Function(_formatdate, as_string, _as_timestamp, cost=20),
    "timeadd": Function(_timeadd, _as_timestamp, as_string, cost=20),
}
