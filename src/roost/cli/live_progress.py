"""Progress on a terminal: a bar for each group, and the allocations that matter most just now.

Every cell is a `Text`, which Rich never reads as markup.
"""

import contextlib
from collections.abc import Callable, Iterator, Sequence

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from roost.cli.describe import event_text, health, progress_text, task_events
from roost.cli.output import Json, printable, short, status_colour

_MOST_ALLOCATIONS = 10


@contextlib.contextmanager
def live_display() -> Iterator[Callable[[Sequence[Json]], None]]:
    """Yields the function that draws. The last picture stays on the screen."""
    spinner = Spinner("dots", Text("Waiting", "dim"))
    picture: RenderableType = Group()

    def draw(jobs: Sequence[Json]) -> None:
        nonlocal picture
        picture = Group(_bars(jobs), _allocation_lines(jobs))
        live.update(Group(picture, spinner))

    with Live(spinner, console=Console(), refresh_per_second=8) as live:
        try:
            yield draw
        finally:
            live.update(picture)


def _bars(jobs: Sequence[Json]) -> Table:
    table = Table.grid(padding=(0, 2))
    for status in jobs:
        for group in status["Groups"]:
            bar = ProgressBar(group["Wanted"], group["Done"], width=24, complete_style="cyan")
            table.add_row(_cell(group["Name"], "bold"), bar, _cell(progress_text(status, group)))
    return table


def _allocation_lines(jobs: Sequence[Json]) -> Group:
    """Of several jobs, only those that are not there yet."""
    if len(jobs) > 1:
        jobs = [each for each in jobs if any(g["Done"] < g["Wanted"] for g in each["Groups"])]
    shown = [allocation for each in jobs for allocation in each["Allocations"]][:_MOST_ALLOCATIONS]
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
