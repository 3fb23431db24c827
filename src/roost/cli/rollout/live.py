"""Progress on a terminal: a bar for each group, and the allocations that matter most just now.

Every cell is a `Text`, which Rich never reads as markup.
"""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from roost.cli.describe import event_text, health, task_events
from roost.cli.output import Json, printable, short, status_colour
from roost.cli.rollout.lines import waiting_note
from roost.cli.rollout.snapshot import Snapshot

_MOST_ALLOCATIONS = 10
_URGENCY = ("failed", "unhealthy", "pending", "running", "healthy", "complete")

_Subject = TypeVar("_Subject")


@contextlib.contextmanager
def live_display(
    picture_of: Callable[[_Subject], RenderableType],
) -> Iterator[Callable[[_Subject], None]]:
    """Yields the function that draws. The last picture stays on the screen."""
    spinner = Spinner("dots", Text("Waiting", "dim"))
    picture: RenderableType = Group()

    def draw(subject: _Subject) -> None:
        nonlocal picture
        picture = picture_of(subject)
        live.update(Group(picture, spinner))

    with Live(spinner, console=Console(), refresh_per_second=8) as live:
        try:
            yield draw
        finally:
            live.update(picture)


def job_picture(snapshot: Snapshot) -> Group:
    return Group(_bars([snapshot]), _allocation_lines(_of_interest(snapshot)))


def stack_picture(snapshots: Sequence[Snapshot]) -> Group:
    """Of the allocations, only those of the jobs that are not there yet."""
    busy = [each for each in snapshots if any(g.done < g.wanted for g in each.groups)]
    allocations = [allocation for each in busy for allocation in _of_interest(each)]
    return Group(_bars(snapshots), _allocation_lines(allocations))


def _bars(snapshots: Sequence[Snapshot]) -> Table:
    table = Table.grid(padding=(0, 2))
    for snapshot in snapshots:
        for group in snapshot.groups:
            bar = ProgressBar(group.wanted, group.done, width=24, complete_style="cyan")
            table.add_row(_cell(group.name, "bold"), bar, _cell(f"{group}{waiting_note(snapshot)}"))
    return table


def _of_interest(snapshot: Snapshot) -> list[Json]:
    if snapshot.deployment and snapshot.deployment["Status"] != "successful":
        return list(filter(snapshot.is_submitted_version, snapshot.current))
    return snapshot.current


def _allocation_lines(shown: list[Json]) -> Group:
    if len(shown) > _MOST_ALLOCATIONS:
        urgent = (a for status in _URGENCY for a in shown if _status(a) == status)
        shown = [
            allocation for allocation, _ in zip(urgent, range(_MOST_ALLOCATIONS), strict=False)
        ]
    width = max((len(allocation["Name"]) for allocation in shown), default=0)
    return Group(*(_allocation_line(allocation, width) for allocation in shown))


def _allocation_line(allocation: Json, name_width: int) -> Text:
    events = task_events(allocation)
    status = _status(allocation)
    cells = [
        _cell(f"  {short(allocation['ID'])}", "dim"),
        _cell(allocation["Name"].ljust(name_width)),
        _cell(allocation["NodeName"]),
        _cell(status.ljust(len("unhealthy")), status_colour(status) or ""),
        _cell(event_text(events[-1][1]) if events else "", "dim"),
    ]
    return Text("  ", no_wrap=True, overflow="ellipsis").join(cells)


def _status(allocation: Json) -> str:
    status: str = allocation["ClientStatus"]
    return health(allocation) or status if status == "running" else status


def _cell(text: str, style: str = "") -> Text:
    return Text(printable(text), style)
