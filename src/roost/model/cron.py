"""When a periodic job is due.

An expression has Nomad's fields: minute, hour, day, month and weekday; then perhaps a year; and
with seven, a second in front. A time of day that daylight saving skips runs right after the gap,
and one that it repeats runs once.
"""

import re
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError

from roost.model.job import BackupPolicy, Periodic
from roost.model.problem import quoted
from roost.model.record import SECOND

_SHORTHANDS = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@hourly": "0 * * * *",
}
_YEARS = re.compile(r"(?:\*|([0-9]{4})(?:-([0-9]{4}))?)(?:/([1-9][0-9]?))?")
_FIRST_YEAR, _LAST_YEAR = 1970, 2099


def expressions(periodic: Periodic) -> tuple[str, ...]:
    return periodic.crons or (periodic.cron,)


def next_launch_ns(periodic: Periodic, after_ns: int) -> int | None:
    zone = time_zone(periodic.time_zone)
    times = (_next_s(parse_cron(each), zone, after_ns // SECOND) for each in expressions(periodic))
    return min((each * SECOND for each in times if each), default=None)


def next_backup_ns(policy: BackupPolicy, after_ns: int) -> int | None:
    return next_launch_ns(Periodic(cron=policy.schedule, time_zone=policy.time_zone), after_ns)


def time_zone(name: str) -> ZoneInfo:
    """Raises ValueError with a sentence for the user."""
    try:
        return ZoneInfo(name or "UTC")
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f'{quoted(name)} is not a time zone, such as "Europe/Paris"') from None


class Cron(NamedTuple):
    seconds: tuple[int, ...]
    minutes: str  # The five usual fields. CronSim minds daylight saving only in that form.
    years: tuple[int, ...]


@lru_cache(maxsize=1024)
def parse_cron(expression: str) -> Cron:
    """Raises ValueError with a sentence for the user."""
    fields = _SHORTHANDS.get(expression.strip(), expression).replace("?", "*").split()
    if not 5 <= len(fields) <= 7:
        raise ValueError(f"{quoted(expression)} needs 5 to 7 fields, or a word such as @daily")
    *times, years = fields if len(fields) == 7 else ["0", *fields, "*"][:7]
    try:
        seconds = CronSim(" ".join(times), datetime(_FIRST_YEAR, 1, 1)).seconds
    except (CronSimError, ValueError) as error:
        raise ValueError(f"{quoted(expression)} is wrong: {str(error).lower()}") from None
    return Cron(tuple(sorted(seconds)), " ".join(times[1:]), _years(years, expression))


def _years(field: str, expression: str) -> tuple[int, ...]:
    years: set[int] = set()
    for part in field.split(","):
        match = _YEARS.fullmatch(part)
        if match is None:
            raise ValueError(f"{quoted(expression)} is wrong: bad year")
        first, last, step = match.groups()
        end = int(last) if last else int(first) if first and not step else _LAST_YEAR
        years.update(range(int(first or _FIRST_YEAR), min(end, _LAST_YEAR) + 1, int(step or 1)))
    return tuple(sorted(years))


def _next_s(cron: Cron, zone: ZoneInfo, after_s: int) -> int | None:
    # From a minute earlier, since the present minute may have seconds still to come.
    start = datetime.fromtimestamp(after_s - 60, zone)
    for year in (each for each in cron.years if each >= start.year):
        if year > start.year:
            start = datetime(year - 1, 12, 31, 23, 59, tzinfo=zone)
        for minute in CronSim(cron.minutes, start):
            if minute.year > year:
                break
            # By timestamps, since within a repeated hour local times do not order as moments do.
            moments = (int(minute.timestamp()) + second for second in cron.seconds)
            if found := next((each for each in moments if each > after_s), None):
                return found
        else:
            return None
    return None
