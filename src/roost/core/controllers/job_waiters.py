"""Blocked jobs, by what they lack.

Jobs that need the same `Room` stand in one line, which is filed under something that it lacks: an
address, a volume, a port or capacity. A release of that calls the first of each line that now
fits, and that job's pass calls the next. So a release costs as many passes as it can serve.

Any other blocked job is woken by every release of a kind that it lacks. None of this is stored.
"""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from roost.core.place.room import Room
from roost.core.workspace import Workspace
from roost.model.shortfall import Lack


class Place(NamedTuple):
    rank: tuple[int, int]
    job: str


@dataclass(eq=False)
class _Line:
    room: Room
    lack: Lack
    waiting: list[Place] = field(default_factory=list)


class Waiters:
    def __init__(self, work: Workspace) -> None:
        self._work = work
        self._lines: dict[Room, _Line] = {}
        self._lines_lacking: defaultdict[Lack, dict[_Line, None]] = defaultdict(dict)
        self._places: dict[str, tuple[_Line, Place]] = {}
        self._called: dict[str, _Line] = {}  # Woken from a line, and yet to have their pass.
        self._others: defaultdict[Lack, dict[str, None]] = defaultdict(dict)
        for each in work.evaluations_by_status["blocked"]:
            self.wait_alone(each.job)

    def wait_in_line(self, place: Place, room: Room) -> None:
        """A job that has all of its `Room` lacks something else, and waits alone."""
        if (lack := room.lack(self._work)) is None:
            self.wait_alone(place.job)
            return
        line = self._lines.setdefault(room, _Line(room, lack))
        self._file(line, lack)
        insort(line.waiting, place)
        self._places[place.job] = line, place

    def wait_alone(self, job: str) -> None:
        """If it is blocked."""
        for evaluation in self._work.open_evaluations[job]:
            for shortfall in (evaluation.shortfalls or {}).values():
                for lack in shortfall.lacks:
                    self._others[lack][job] = None

    def leave(self, job: str) -> None:
        for jobs in self._others.values():
            jobs.pop(job, None)
        if found := self._places.pop(job, None):
            line, place = found
            del line.waiting[bisect_left(line.waiting, place)]
            if not line.waiting:
                del self._lines[line.room], self._lines_lacking[line.lack][line]

    def after_release(self, lack: Lack) -> list[str]:
        called = [job for line in list(self._lines_lacking[lack]) for job in self._call(line)]
        return [*self._others[lack], *called]

    def after_pass(self, job: str) -> list[str]:
        line = self._called.pop(job, None)
        return self._call(line) if line and line.waiting else []

    def unaware_of(self, full: Iterable[str]) -> list[str]:
        """Those that may now lack an address there too. Only their saying so sets off a fence."""
        work = self._work
        jobs = dict.fromkeys(job for each in self._others.values() for job in each)
        found = [
            job
            for job in jobs
            if any(g.has_namespace for v in work.versions_of_job[job] for g in v.spec.groups)
        ]
        for room, line in self._lines.items():
            if any(each in room.networks and each not in room.full_networks for each in full):
                found += (place.job for place in line.waiting)
        return found

    def dissolve(self) -> list[str]:
        """Call when a node changes, since the lines rest on which nodes suit each job.

        Returns the jobs that had been promised a call, and must be woken instead.
        """
        promised = [p.job for line in dict.fromkeys(self._called.values()) for p in line.waiting]
        for job in self._places:
            self.wait_alone(job)
        self._lines, self._places, self._called = {}, {}, {}
        self._lines_lacking.clear()
        return promised

    def _call(self, line: _Line) -> list[str]:
        if lack := line.room.lack(self._work):
            self._file(line, lack)
            return []
        job = line.waiting[0].job
        self._called[job] = line
        return [job]

    def _file(self, line: _Line, lack: Lack) -> None:
        self._lines_lacking[line.lack].pop(line, None)
        self._lines_lacking[lack][line], line.lack = None, lack
