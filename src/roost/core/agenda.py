"""Which keys need a pass, and when to look at one again.

Neither is stored. A new leader looks at every key once, which sets the timers afresh.
"""

import heapq
from collections.abc import Callable, Iterator
from itertools import chain, zip_longest
from typing import NamedTuple


class Subject(NamedTuple):
    controller: int  # Its place in the order in which they are served.
    key: str


_Position = tuple[int, tuple[int, int], Subject]


class Queue:
    """By controller, and then by the rank that it gives."""

    def __init__(self) -> None:
        self._entries: dict[Subject, tuple[int, _Position]] = {}  # With the step that queued each.
        self._heap: list[_Position] = []
        self._step = 0

    def __len__(self) -> int:
        return len(self._entries)

    def __contains__(self, subject: Subject) -> bool:
        return subject in self._entries

    def begin_step(self) -> None:
        self._step += 1

    def add(self, subject: Subject, rank: tuple[int, int]) -> None:
        position = subject.controller, rank, subject
        self._entries[subject] = self._step, position
        heapq.heappush(self._heap, position)

    def pop(self) -> Subject:
        while True:
            position = heapq.heappop(self._heap)
            if (entry := self._entries.get(subject := position[2])) and entry[1] is position:
                del self._entries[subject]
                return subject

    def remove(self, subject: Subject) -> None:
        del self._entries[subject]
        # Its position stays behind for `pop` to skip; drop those before they pile up.
        if len(self._heap) > 2 * len(self._entries):
            self._heap = sorted(position for _, position in self._entries.values())

    def passed_over(self, is_retry: Callable[[Subject], bool]) -> Iterator[Subject]:
        """Those that an earlier step queued, longest-queued first.

        Retries take turns with the others, so that neither kind waits for all of the other.
        """
        earlier = [each[2] for step, each in sorted(self._entries.values()) if step < self._step]
        others = [each for each in earlier if not is_retry(each)]
        retries = list(filter(is_retry, earlier))
        return filter(None, chain.from_iterable(zip_longest(others, retries)))


class Timers:
    """At most one for each subject."""

    def __init__(self) -> None:
        self._due: dict[Subject, int] = {}
        self._heap: list[tuple[int, Subject]] = []

    def set(self, subject: Subject, at_ns: int | None) -> None:
        if at_ns is None:
            self._due.pop(subject, None)
        elif self._due.get(subject) != at_ns:
            self._due[subject] = at_ns
            heapq.heappush(self._heap, (at_ns, subject))
        # A timer that is moved leaves its old entry behind; drop those before they pile up.
        if len(self._heap) > 2 * len(self._due) + 64:
            self._heap = sorted((at_ns, subject) for subject, at_ns in self._due.items())

    def next_ns(self) -> int | None:
        while self._heap and self._due.get(self._heap[0][1]) != self._heap[0][0]:
            heapq.heappop(self._heap)
        return self._heap[0][0] if self._heap else None

    def pop_due(self, now_ns: int) -> list[Subject]:
        due = []
        while (at_ns := self.next_ns()) is not None and at_ns <= now_ns:
            subject = heapq.heappop(self._heap)[1]
            del self._due[subject]
            due.append(subject)
        return due


def earliest(*times_ns: int | None) -> int | None:
    return min(filter(None, times_ns), default=None)
