"""How many of a group's slots may be taken out of service.

Updates, drains and preemption draw on one count: every slot that does not serve, whatever took it
out. Each may add to that count only up to its own limit.
"""

from collections.abc import Callable, Hashable, Iterable
from operator import attrgetter

from roost.model.allocation import Allocation


class Disruption:
    def __init__(
        self,
        current: Iterable[Allocation],
        seat_of: Callable[[Allocation], Hashable] = attrgetter("slot"),
    ) -> None:
        self._seat_of = seat_of
        seats = [(seat_of(each), each.serves) for each in current]
        self._out = {seat for seat, _ in seats} - {seat for seat, serves in seats if serves}

    def __len__(self) -> int:
        return len(self._out)

    def costs(self, allocation: Allocation) -> bool:
        """Whether stopping it would take one more slot out."""
        return self._seat_of(allocation) not in self._out

    def allows(self, allocation: Allocation, limit: int | None) -> bool:
        return limit is None or not self.costs(allocation) or len(self._out) < limit

    def add(self, allocation: Allocation) -> None:
        self._out.add(self._seat_of(allocation))

    def split(
        self, wanted: Iterable[Allocation], limit: int | None
    ) -> tuple[list[Allocation], list[Allocation]]:
        """Those that may be stopped now, which are then counted as out; and those that may not."""
        now: list[Allocation] = []
        later: list[Allocation] = []
        for each in wanted:
            if self.allows(each, limit):
                self.add(each)
                now.append(each)
            else:
                later.append(each)
        return now, later
