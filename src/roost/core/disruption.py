"""How many of a group's slots may be taken out of service.

Updates, drains, preemption and rebalancing draw on one count: every slot that does not serve,
whatever took it out. Each may add to that count only up to its own limit.
"""

from collections.abc import Callable, Hashable, Iterable
from operator import attrgetter

from roost.model.allocation import Allocation


class Disruption:
    def __init__(
        self,
        current: Iterable[Allocation],
        seat_of: Callable[[Allocation], Hashable] = attrgetter("slot"),
        others_out: int = 0,
    ) -> None:
        """`others_out` counts the seats out of service that `current` leaves out."""
        self._others_out = others_out
        self._seat_of = seat_of
        serving: list[Allocation] = []
        idle: list[Allocation] = []
        for each in current:
            (serving if each.serves else idle).append(each)
        self._out = set(map(seat_of, idle)).difference(map(seat_of, serving))

    def __len__(self) -> int:
        return len(self._out) + self._others_out

    def costs(self, allocation: Allocation) -> bool:
        """Whether stopping it would take one more slot out."""
        return self._seat_of(allocation) not in self._out

    def allows(self, allocation: Allocation, limit: int | None) -> bool:
        return self._has_room(limit) or not self.costs(allocation)

    def _has_room(self, limit: int | None) -> bool:
        # Guards against: one slot too many is taken out
        return limit is None or len(self) < limit

    def add(self, allocation: Allocation) -> None:
        self._out.add(self._seat_of(allocation))

    def split(
        self, wanted: Iterable[Allocation], limit: int | None
    ) -> tuple[list[Allocation], list[Allocation]]:
        """Those that may be stopped now, which are then counted as out; and those that may not."""
        now: list[Allocation] = []
        later: list[Allocation] = []
        has_room = self._has_room(limit)
        for each in wanted:
            if has_room or self._seat_of(each) in self._out:
                self.add(each)
                now.append(each)
                has_room = self._has_room(limit)
            else:
                later.append(each)
        return now, later
