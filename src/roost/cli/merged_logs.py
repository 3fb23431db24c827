"""Prints the merged output of a job's or a stack's replicas."""

import json
import sys
import time
import zlib
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import NamedTuple

import click

from roost.cli import flags
from roost.cli.client import Client, Unreachable
from roost.cli.output import Json, moment, printable, short, warn
from roost.cli.task_logs import whole_lines
from roost.model.duration import parse_duration
from roost.model.problem import quoted
from roost.model.units import SECOND

_COLOURS = ("cyan", "yellow", "green", "magenta", "blue")
_PATIENCE_S, _RETRY_S = 60, 0.5


def _since_ns(text: str) -> int:
    try:
        return time.time_ns() - parse_duration(text)
    except ValueError:
        try:
            return moment(text)
        except (ValueError, OverflowError):
            wanted = "a duration such as 10m, or a time such as 2027-01-31T14:00"
            raise ValueError(f"{quoted(text)} is not {wanted}") from None


log_flags = flags.together(
    click.option("--follow", "-f", is_flag=True, help="Keep printing, also through updates."),
    click.option("--since", type=_since_ns, metavar="WHEN", help="Such as 10m, or a time."),
    flags.number("--tail", metavar="LINES", help="Only so many of each task's last lines."),
    click.option("--grep", metavar="REGEXP", default="", help="Only the lines that match."),
    flags.as_json,
)
"""Gives a command the fields of Wanted as arguments."""


class Wanted(NamedTuple):
    follow: bool
    since: int | None
    tail: int | None
    grep: str
    as_json: bool


def print_logs(
    client: Client, path: str, tasks: list[str], wanted: Wanted, name_of: Callable[[Json], str]
) -> None:
    has_colour, width = sys.stdout.isatty(), 0
    for batch in _batches(client, path, tasks, wanted):
        printed = []
        for line in batch:
            if "Warning" in line:
                warn(printable(line["Warning"]))
            elif wanted.as_json:
                printed.append(json.dumps(line, ensure_ascii=False))
            else:
                name = printable(f"{name_of(line)} {short(line['AllocID'])}")
                name = name.ljust(width := max(width, len(name)))
                if has_colour:
                    name = click.style(name, _COLOURS[zlib.crc32(name.encode()) % len(_COLOURS)])
                at = datetime.fromtimestamp(line["Time"] / SECOND).isoformat(" ", "milliseconds")
                printed.append(f"{at} {name} | {line['Text']}")
        if printed:
            click.echo("\n".join(printed))


def _batches(client: Client, path: str, tasks: list[str], wanted: Wanted) -> Iterator[list[Json]]:
    """After the loss of a server it goes on, and prints no line twice."""
    query: Json = {"grep": wanted.grep, "follow": wanted.follow, "task": tasks}
    query["since"] = max(wanted.since or 0, 0)
    query |= {} if wanted.tail is None else {"tail": wanted.tail}
    newest: dict[tuple[str, str], int] = {}
    began_ns, heard_s = time.time_ns(), 0.0
    while True:
        printed = dict(newest)
        try:
            for data in whole_lines(client.stream(path, **query)):
                heard_s, lines = time.monotonic(), [json.loads(e) for e in data.split(b"\n") if e]
                yield [e for e in lines if "Warning" in e or e["Time"] > printed.get(_task(e), -1)]
                newest |= {_task(each): each["Time"] for each in lines if "Warning" not in each}
            if not wanted.follow:
                return
        except Unreachable:
            if not wanted.follow or time.monotonic() > heard_s + _PATIENCE_S:
                raise
        query.pop("tail", None)
        overlap_ns = max(newest.values(), default=0) - _PATIENCE_S * SECOND  # Nodes' clocks differ.
        query["since"] = max(query["since"], began_ns, overlap_ns)
        time.sleep(_RETRY_S)


def _task(line: Json) -> tuple[str, str]:
    return line["AllocID"], line["Task"]
