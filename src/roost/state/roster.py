"""Each group's current allocations by seat, with those that are alike gathered into cohorts.

A seat is a slot, or a node for a job that runs on every node. Most seats of a large group hold one
allocation, which runs or starts as it should. A pass decides for a cohort of those by looking at
one member, so it reads only the seats that are unsettled.
"""

from collections.abc import Hashable, Mapping
from itertools import groupby
from operator import attrgetter
from typing import Any

from roost.model.allocation import Allocation
from roost.model.registration import JobVersion
from roost.state.table import Follower, Key, Table

Seat = Any  # A slot's number or a node's id: in one group, all are of one type.
Cohort = dict[Seat, Allocation]

_ORDINARY = frozenset({"pending", "running", "complete"})
_NONE: Mapping[str, "Roster"] = {}


def _likeness(each: Allocation) -> Hashable:
    """All that a pass asks of a cohort's sample. None if the allocation must be read by itself."""
    status, health = each.observed.status, each.health.state
    if each.desired != "run" or status not in _ORDINARY or health in ("unhealthy", "regressed"):
        return None
    if each.canary or each.staged_for or (each.move and each.is_leaving):
        return None
    is_restarting = each.restart is not None and each.restart.active
    return each.job_index, each.deployment_id, each.migrant, status, health, is_restarting


class Roster:
    def __init__(self, per_node: bool) -> None:
        self.seat_of = attrgetter("node_id" if per_node else "slot")
        self.unsettled: dict[Seat, list[Allocation]] = {}
        self.cohorts: dict[Hashable, Cohort] = {}
        self._cohort_at: dict[Seat, Cohort] = {}
        self._slots_end = 0

    def __bool__(self) -> bool:
        return bool(self.unsettled or self._cohort_at)

    def slots_end(self) -> int:
        """One past the highest slot that is held."""
        while (last := self._slots_end - 1) > 0:
            if last in self._cohort_at or last in self.unsettled:
                break
            self._slots_end = last
        return self._slots_end

    def at(self, seat: Seat) -> list[Allocation]:
        cohort = self._cohort_at.get(seat)
        return self.unsettled.get(seat, []) if cohort is None else [cohort[seat]]

    def follow(self, old: Allocation | None, new: Allocation | None) -> None:
        """An allocation comes, changes or goes. It never changes its seat."""
        seat = self.seat_of(new or old)
        holders = [each for each in self._vacate(seat) if old is None or each.id != old.id]
        if new is not None:
            holders.append(new)
            self._slots_end = max(self._slots_end, new.slot + 1)
        self._seat(seat, holders)

    def add_all(self, new: list[Allocation]) -> None:
        """Those that are placed together are mostly alike, and take empty seats."""
        seats = dict(zip(map(self.seat_of, new), new, strict=True))
        likenesses = set(map(_likeness, new))
        taken = self._cohort_at.keys() & seats.keys() or self.unsettled.keys() & seats.keys()
        if taken or len(seats) < len(new) or len(likenesses) > 1 or None in likenesses:
            for each in new:
                self.follow(None, each)
            return
        cohort = self.cohorts.setdefault(likenesses.pop(), {})
        cohort |= seats
        self._cohort_at |= dict.fromkeys(seats, cohort)
        self._slots_end = max(self._slots_end, max(map(attrgetter("slot"), new)) + 1)

    def _vacate(self, seat: Seat) -> list[Allocation]:
        cohort = self._cohort_at.pop(seat, None)
        if cohort is None:
            return self.unsettled.pop(seat, [])
        member = cohort.pop(seat)
        if not cohort:
            del self.cohorts[_likeness(member)]
        return [member]

    def _seat(self, seat: Seat, holders: list[Allocation]) -> None:
        if len(holders) == 1 and (likeness := _likeness(holders[0])):
            cohort = self._cohort_at[seat] = self.cohorts.setdefault(likeness, {})
            cohort[seat] = holders[0]
        elif holders:
            self.unsettled[seat] = holders


class Rosters(Follower[Allocation]):
    def __init__(self, versions: Table[JobVersion]) -> None:
        self._versions = versions
        self._of_job: dict[str, dict[str, Roster]] = {}

    def __getitem__(self, job: str) -> Mapping[str, Roster]:
        """By group. A group with no current allocation has none."""
        return self._of_job.get(job, _NONE)

    def follow(self, key: Key, old: Allocation | None, new: Allocation | None) -> None:
        old = old if old is not None and old.current else None
        new = new if new is not None and new.current else None
        if (either := new or old) is None:
            return
        roster = self._roster_for(either)
        roster.follow(old, new)
        if new is None and not roster:
            groups = self._of_job[either.job]
            del groups[either.group]
            if not groups:
                del self._of_job[either.job]

    def follow_new(self, rows: Mapping[Key, Allocation]) -> None:
        current = filter(attrgetter("current"), rows.values())
        for _, run in groupby(current, attrgetter("job", "group")):
            new = list(run)
            self._roster_for(new[0]).add_all(new)

    def _roster_for(self, allocation: Allocation) -> Roster:
        groups = self._of_job.setdefault(allocation.job, {})
        if (roster := groups.get(allocation.group)) is None:
            per_node = self._versions[allocation.job_index].spec.on_every_node
            roster = groups[allocation.group] = Roster(per_node)
        return roster
