"""Which jobs need scheduling, and when to look at something again.

Neither is stored. A new leader looks at every job and node once, which sets the timers afresh.
"""

import heapq
from collections.abc import Iterator
from itertools import chain, zip_longest
from typing import Literal, NamedTuple

from roost.model.evaluation import Trigger

Subject = tuple[Literal["job", "rest", "node", "fences", "tokens"], str]

_LARGE_JOB = 1000  # Allocations.
_REST_NS_PER_ALLOCATION = 50_000  # Half a second for 10,000: some twenty times the pass itself.
_ROUTINE: tuple[Trigger, ...] = ("deployment-watcher", "alloc-failure")


class Rank(NamedTuple):
    """The lowest goes first: by priority, and then by age."""

    minus_priority: int
    since_index: int
    job: str


class _Entry(NamedTuple):
    step: int  # The one in which it was queued.
    rank: Rank
    trigger: Trigger
    is_retry: bool  # Nothing woke it but a release of something that it lacks.


class Queue:
    """Waiters and newcomers alike, by rank."""

    def __init__(self) -> None:
        self._entries: dict[str, _Entry] = {}
        self._heap: list[Rank] = []
        self._step = 0

    def __len__(self) -> int:
        return len(self._entries)

    def __contains__(self, job: str) -> bool:
        return job in self._entries

    def begin_step(self) -> None:
        self._step += 1

    def add(self, rank: Rank, trigger: Trigger, is_retry: bool) -> None:
        self._entries[rank.job] = _Entry(self._step, rank, trigger, is_retry)
        heapq.heappush(self._heap, rank)

    def note_news(self, job: str) -> None:
        """More than a release has woken a job that is queued already."""
        if (entry := self._entries[job]).is_retry:
            self._entries[job] = entry._replace(is_retry=False)

    def pop(self) -> tuple[str, Trigger]:
        job = heapq.heappop(self._heap).job
        return job, self._entries.pop(job).trigger

    def passed_over(self) -> Iterator[str]:
        """The jobs that an earlier step queued, longest-queued first.

        Retries take turns with the others, so that neither kind waits for all of the other.
        """
        earlier = sorted(each for each in self._entries.values() if each.step < self._step)
        others = (each.rank.job for each in earlier if not each.is_retry)
        retries = (each.rank.job for each in earlier if each.is_retry)
        return filter(None, chain.from_iterable(zip_longest(others, retries)))

    def take(self, job: str) -> tuple[str, Trigger]:
        """Out of turn."""
        entry = self._entries.pop(job)
        self._heap.remove(entry.rank)
        heapq.heapify(self._heap)
        return job, entry.trigger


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


class Rests:
    """A large job rests after a pass, so that the next deals with many reports at once.

    A pass reads the whole job. Without rests, one rollout of 10,000 allocations kept the server
    rereading it for 72% of its time. What an operator or a node's loss asks for does not wait.
    """

    def __init__(self, timers: Timers) -> None:
        self._timers = timers
        self._until_ns: dict[str, int] = {}
        self.put_off: dict[str, Trigger] = {}

    def begin(self, job: str, size: int, now_ns: int) -> None:
        """Call after each pass, which has done whatever was put off."""
        if job in self._until_ns:
            self.end(job)
        if size > _LARGE_JOB:
            self._until_ns[job] = now_ns + size * _REST_NS_PER_ALLOCATION
            self._timers.set(("rest", job), self._until_ns[job])

    def puts_off(self, job: str, trigger: Trigger) -> bool:
        if job not in self._until_ns or trigger not in _ROUTINE:
            return False
        self.put_off.setdefault(job, trigger)
        return True

    def end(self, job: str) -> Trigger | None:
        """Returns what was put off."""
        del self._until_ns[job]
        self._timers.set(("rest", job), None)
        return self.put_off.pop(job, None)


def earliest(*times_ns: int | None) -> int | None:
    return min((each for each in times_ns if each), default=None)
