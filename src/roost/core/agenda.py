"""Which jobs need scheduling, and when to look at something again.

Neither is stored. A new leader looks at every job and node once, which sets the timers afresh.
"""

import heapq
from typing import Literal

from roost.model.evaluation import Trigger

Subject = tuple[Literal["job", "node", "fences", "tokens"], str]


class Queue:
    """Waiters and newcomers alike, by priority and then by age."""

    def __init__(self) -> None:
        self._triggers: dict[str, Trigger] = {}
        self._heap: list[tuple[int, int, str]] = []

    def __len__(self) -> int:
        return len(self._triggers)

    def __contains__(self, job: str) -> bool:
        return job in self._triggers

    def add(self, job: str, trigger: Trigger, priority: int, since_index: int) -> None:
        self._triggers[job] = trigger
        heapq.heappush(self._heap, (-priority, since_index, job))

    def pop(self) -> tuple[str, Trigger]:
        job = heapq.heappop(self._heap)[2]
        return job, self._triggers.pop(job)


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
    return min((each for each in times_ns if each), default=None)
