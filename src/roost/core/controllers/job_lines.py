"""Jobs that wait for nothing but room, in one line for each size and set of nodes.

A release wakes only the first of each line that now fits, and that job's pass wakes the next. So
a release costs as many passes as it can serve, however long the lines are.

The lines are not stored. A job that is in none is woken by every release of what it lacks.
"""

from bisect import bisect_left, insort
from typing import NamedTuple

from roost.core.place.room import Room
from roost.core.workspace import Workspace


class Place(NamedTuple):
    rank: tuple[int, int]
    job: str


class Line(NamedTuple):
    room: Room
    waiting: list[Place]


class Lines:
    def __init__(self, work: Workspace) -> None:
        self._work = work
        self._lines: dict[Room, Line] = {}
        self._places: dict[str, tuple[Line, Place]] = {}
        self._called: dict[str, Room] = {}  # Woken from a line, and yet to have their pass.

    def __contains__(self, job: str) -> bool:
        return job in self._places

    def join(self, place: Place, room: Room) -> None:
        """A job for which there is room lacks something else, and joins no line."""
        if not room.is_free(self._work):
            line = self._lines.setdefault(room, Line(room, []))
            insort(line.waiting, place)
            self._places[place.job] = line, place

    def leave(self, job: str) -> None:
        if found := self._places.pop(job, None):
            line, place = found
            del line.waiting[bisect_left(line.waiting, place)]
            if not line.waiting:
                del self._lines[line.room]

    def after_release(self) -> list[str]:
        return [job for room in self._lines for job in self._call_first(room)]

    def after_pass(self, job: str) -> list[str]:
        room = self._called.pop(job, None)
        return self._call_first(room) if room else []

    def dissolve(self) -> list[str]:
        """Call when a node changes, since the lines rest on which nodes suit each job.

        Returns the jobs that had been promised a call, and must be woken instead.
        """
        lines = filter(None, map(self._lines.get, dict.fromkeys(self._called.values())))
        promised = [place.job for line in lines for place in line.waiting]
        self._lines, self._places, self._called = {}, {}, {}
        return promised

    def _call_first(self, room: Room) -> list[str]:
        line = self._lines.get(room)
        if line is None or not room.is_free(self._work):
            return []
        job = line.waiting[0].job
        self._called[job] = room
        return [job]
