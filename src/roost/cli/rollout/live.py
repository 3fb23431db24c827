"""Progress on a terminal: a bar for each group, and the allocations that matter most just now.

Every cell is a `Text`, which Rich never reads as markup.
"""

import contextlib
from collections.abc import Callable, Iterator

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from roost.cli.describe import event_text, health, task_events
from roost.cli.output import Json, printable, short, status_colour
from roost.cli.rollout.snapshot import Snapshot

_MOST_ALLOCATIONS = 10
_URGENCY = ("failed", "unhealthy", "pending", "running", "healthy", "complete")


@contextlib.contextmanager
def live_display() -> Iterator[Callable[[Snapshot], None]]:
    """Yields the function that draws a snapshot. The last one stays on the screen."""
    spinner = Spinner("dots", Text("Waiting", "dim"))
    picture: RenderableType = Group()

    def draw(snapshot: Snapshot) -> None:
        nonlocal picture
        picture = Group(_bars(snapshot), _allocations(snapshot))
        live.update(Group(picture, spinner))

    with Live(spinner, console=Console(), refresh_per_second=8) as live:
        try:
            yield draw
        finally:
            live.update(picture)


def _bars(snapshot: Snapshot) -> Table:
    table = Table.grid(padding=(0, 2))
    for group in snapshot.groups:
        bar = ProgressBar(group.wanted, group.done, width=24, complete_style="cyan")
        table.add_row(_cell(group.name, "bold"), bar, _cell(str(group)))
    return table


def _allocations(snapshot: Snapshot) -> Group:
    shown = snapshot.current
    if snapshot.deployment and snapshot.deployment["Status"] != "successful":
        shown = list(filter(snapshot.is_submitted_version, shown))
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
