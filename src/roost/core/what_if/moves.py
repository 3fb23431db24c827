"""The net effect on where replicas run. The stations on the way are left out."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from typing import Literal, NamedTuple

from roost.model.allocation import Allocation


class NetMove(NamedTuple):
    job: str
    group: str
    slot: int
    source: str  # A node's name. Empty for a start.
    target: str  # Empty for a stop.
    kind: Literal["move", "start", "stop", "replacement"]  # The last stays on its node.


def is_present(allocation: Allocation) -> bool:
    return allocation.live and allocation.observed.status != "unknown"


def net_moves(
    changes: Iterable[tuple[Allocation | None, Allocation | None]], on_every_node: set[str]
) -> list[NetMove]:
    """The replicas of the jobs that are `on_every_node` start and stop, but never move."""
    seats: defaultdict[tuple[str, str, int, str], tuple[list[Allocation], list[Allocation]]]
    seats = defaultdict(lambda: ([], []))
    for pair in changes:
        present = [(side, each) for side, each in enumerate(pair) if each and is_present(each)]
        if len(present) == 1:
            side, each = present[0]
            node_id = each.node_id if each.job in on_every_node else ""
            seats[each.job, each.group, each.slot, node_id][side].append(each)
    return sorted(move for seat, sides in seats.items() for move in _pair(*seat[:3], *sides))


def _pair(
    job: str, group: str, slot: int, left: list[Allocation], came: list[Allocation]
) -> Iterator[NetMove]:
    for old, new in zip_longest(left, came):
        source, target = old.node_name if old else "", new.node_name if new else ""
        if old and new:
            stays = old.node_id == new.node_id
            yield NetMove(job, group, slot, source, target, "replacement" if stays else "move")
        else:
            yield NetMove(job, group, slot, source, target, "stop" if old else "start")
