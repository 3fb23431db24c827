"""Text for people and JSON for scripts.

Names, events and messages come from users and from tasks, so whatever is printed goes through
`printable`. Tables never wrap or cut a cell, so that `grep` works on them.
"""

import json
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

import click

from roost.model.problem import Problem
from roost.model.units import HOUR, MINUTE, SECOND

Json = dict[str, Any]
"""An object of the HTTP API."""

_COLOURS = {
    **dict.fromkeys(("running", "ready", "healthy", "successful", "success", "complete"), "green"),
    **dict.fromkeys(("pending", "initializing", "paused", "unknown", "disconnected"), "yellow"),
    **dict.fromkeys(("deploying", "waiting", "held", "degraded"), "yellow"),
    "rolled": "red",  # A status is known by its first word.
    **dict.fromkeys(("failed", "failure", "lost", "down", "unhealthy", "evicted"), "red"),
}
_WIDEST_PROSE = 100
_STATUS_LABELS = ("Status", "State", "Health")


def printable(text: str) -> str:
    """`text` on one line, with nothing in it that a terminal obeys."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def say(line: str = "", colour: str | None = None, *, err: bool = False) -> None:
    line = printable(line)
    click.echo(click.style(line, fg=colour) if colour else line, err=err)


def say_wrapped(line: str, *, err: bool = False) -> None:
    """Prose, under its own indent. It is wrapped only on a terminal, so that `grep` finds it."""
    stream = sys.stderr if err else sys.stdout
    if stream and stream.isatty():
        import shutil
        import textwrap

        width = min(shutil.get_terminal_size().columns, _WIDEST_PROSE)
        indent = " " * (len(line) - len(line.lstrip(" ")))
        wrapper = textwrap.TextWrapper(
            width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
        )
        click.echo(wrapper.fill(printable(line)), err=err)
    else:
        say(line, err=err)


def warn(message: str) -> None:
    say(f"Warning: {message}", "yellow", err=True)


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2))


def problems_as_json(problems: Iterable[Problem]) -> list[Json]:
    return [{"File": each.file, "Line": each.line, "Message": each.message} for each in problems]


def print_text(text: str) -> None:
    """Exactly `text` for a pipe or a file, and on a terminal nothing that it would obey."""
    if sys.stdout and sys.stdout.isatty():
        for line in text.splitlines():
            say(line.expandtabs())
    else:
        click.echo(text.encode(errors="replace"), nl=False)


def print_heading(title: str) -> None:
    click.echo("\n" + click.style(printable(title), bold=True))


def print_fields(fields: Mapping[str, object]) -> None:
    """One `label  value` a line. Empty values are left out."""
    shown = {printable(label): value for label, value in fields.items() if value not in ("", None)}
    width = max(map(len, shown), default=0)
    for label, value in shown.items():
        click.echo(f"{label:{width}}  {_styled(label, printable(str(value)))}")


def print_table(rows: Sequence[Mapping[str, object]]) -> None:
    """The rows, which have the same keys, under those keys."""
    if not rows:
        return
    labels = list(rows[0])
    cells = [[printable(str(row[label])) or "-" for label in labels] for row in rows]
    cell_len: Callable[[str], int] = len
    if not all(cell.isascii() for row in (labels, *cells) for cell in row):
        from rich.cells import cell_len
    widths = [max(map(cell_len, column)) for column in zip(labels, *cells, strict=True)]

    def line(plain: Iterable[str], styled: Iterable[str]) -> str:
        columns = zip(plain, styled, widths, strict=True)
        return "  ".join(s + " " * (width - cell_len(p)) for p, s, width in columns).rstrip(" ")

    lines = [line(labels, (click.style(label, dim=True) for label in labels))]
    lines += [line(row, map(_styled, labels, row)) for row in cells]
    click.echo("\n".join(lines))


def print_list(
    items: list[Json], as_json: bool, row: Callable[[Json], Mapping[str, object]], empty: str = ""
) -> None:
    """What a `list` command prints: the items as JSON, a row for each, or the sentence `empty`."""
    if as_json:
        print_json(items)
    elif items:
        print_table([row(each) for each in items])
    elif empty:
        say(empty)


def print_section(
    title: str, content: Sequence[Mapping[str, object]] | Mapping[str, object]
) -> None:
    """A table or some fields under a heading, or nothing if there are none."""
    if content:
        print_heading(title)
        if isinstance(content, Mapping):
            print_fields(content)
        else:
            print_table(content)


def status_colour(status: str) -> str | None:
    return _COLOURS.get(status.partition(" ")[0])


def _styled(label: str, text: str) -> str:
    colour = status_colour(text) if label in _STATUS_LABELS else None
    return click.style(text, fg=colour) if colour else text


def short(identifier: str) -> str:
    return identifier[:8]


def ago(moment_ns: int) -> str:
    elapsed_ns = max(0, time.time_ns() - moment_ns)
    for unit, unit_ns in (("d", 24 * HOUR), ("h", HOUR), ("m", MINUTE)):
        if elapsed_ns >= 2 * unit_ns:
            return f"{elapsed_ns // unit_ns}{unit} ago"
    return f"{elapsed_ns // SECOND}s ago"


def moment(timestamp: str) -> int:
    """One of the API's RFC 3339 times, in nanoseconds."""
    parsed = datetime.fromisoformat(timestamp)
    return int(parsed.replace(microsecond=0).timestamp()) * SECOND + parsed.microsecond * 1000


def clock_time(moment_ns: int) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(moment_ns // SECOND))


def time_and_age(moment_ns: int) -> str:
    return f"{clock_time(moment_ns)} ({ago(moment_ns)})"
