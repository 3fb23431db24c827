"""Simulated time, which leaps from one event to the next, and processes that live in it."""

import heapq
from collections.abc import Callable
from functools import partial

from roost.model.record import HOUR

Action = Callable[[], None]

_FIRST_WALL_NS = 400_000 * HOUR


class Clock:
    """A steady clock. Events of the same moment happen in the order in which they were set."""

    def __init__(self) -> None:
        self.now_ns = 0
        self._events: list[tuple[int, int, Action]] = []
        self._count = 0

    @property
    def next_ns(self) -> int | None:
        return self._events[0][0] if self._events else None

    def after(self, delay_ns: int, action: Action) -> None:
        self._count += 1
        heapq.heappush(self._events, (self.now_ns + max(delay_ns, 0), self._count, action))

    def run_next(self) -> None:
        self.now_ns, _, action = heapq.heappop(self._events)
        action()


class Process:
    """One life of a program. While it is paused its events pile up; once it is dead they vanish."""

    def __init__(self, clock: Clock) -> None:
        self.alive = True
        self.paused = False
        self._clock = clock
        self._backlog: list[Action] = []
        self._alarm_ns: int | None = None

    @property
    def awake(self) -> bool:
        return self.alive and not self.paused

    def run(self, action: Action) -> None:
        if self.awake:
            action()
        elif self.alive:
            self._backlog.append(action)

    def after(self, delay_ns: int, action: Action) -> None:
        self._clock.after(delay_ns, partial(self.run, action))

    def alarm(self, delay_ns: int, action: Action) -> None:
        """Like `after`, but only the earliest alarm rings: its action must set the next."""
        at_ns = self._clock.now_ns + max(delay_ns, 0)
        if self._alarm_ns is None or at_ns < self._alarm_ns:
            self._alarm_ns = at_ns
            self.after(delay_ns, partial(self._ring, at_ns, action))

    def resume(self) -> None:
        self.paused = False
        backlog, self._backlog = self._backlog, []
        for action in backlog:
            self.run(action)

    def _ring(self, at_ns: int, action: Action) -> None:
        if self._alarm_ns == at_ns:
            self._alarm_ns = None
            action()


class WallClock:
    """One machine's idea of the date, which may jump either way."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._offset_ns = _FIRST_WALL_NS

    @property
    def now_ns(self) -> int:
        return self._clock.now_ns + self._offset_ns

    def jump(self, by_ns: int) -> None:
        self._offset_ns += by_ns


class Stopwatch:
    """A steady clock that can be stopped, for all who read it at once."""

    def __init__(self, clock: Clock) -> None:
        self.running = False
        self._clock = clock
        self._counted_ns = self._started_ns = 0

    @property
    def now_ns(self) -> int:
        return self._counted_ns + (self._clock.now_ns - self._started_ns) * self.running

    def start(self) -> None:
        self._counted_ns, self._started_ns, self.running = self.now_ns, self._clock.now_ns, True

    def stop(self) -> None:
        self._counted_ns, self.running = self.now_ns, False
