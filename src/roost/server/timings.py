"""What a server measures of itself, in plain counts that cost next to nothing."""

import asyncio
import time
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import contextmanager

_BOUNDS_MS = (1, 2, 5, 10, 15, 20, 30, 40, 50, 75, 100, 150, 250, 500, 1000, 2500, 5000, 10_000)
BOUNDS_S = tuple(each / 1000 for each in _BOUNDS_MS)
_PROBE_INTERVAL_S = 0.1


class Durations:
    """A histogram, since the server's start."""

    def __init__(self) -> None:
        self.counts = [0] * (len(BOUNDS_S) + 1)  # Up to each bound, and over the last.
        self.sum_s = self.max_s = 0.0
        self._began_s: float | None = None

    @property
    def running_s(self) -> float:
        """How long that which is being timed has taken so far."""
        return 0 if self._began_s is None else time.monotonic() - self._began_s

    def add(self, seconds: float) -> None:
        self.counts[bisect_left(BOUNDS_S, seconds)] += 1
        self.sum_s += seconds
        self.max_s = max(self.max_s, seconds)

    @contextmanager
    def timing(self) -> Iterator[None]:
        self._began_s = time.monotonic()
        try:
            yield
        finally:
            self.add(self.running_s)
            self._began_s = None


class Timings:
    def __init__(self) -> None:
        self.lag, self.step, self.commit = Durations(), Durations(), Durations()

    def note_lag(self, late_s: float) -> None:
        """The probes that a stall kept from running count too, or percentiles would hide it."""
        self.lag.add(max(late_s, 0))
        while (late_s := late_s - _PROBE_INTERVAL_S) > 0:
            self.lag.add(late_s)

    @contextmanager
    def probing(self) -> Iterator[None]:
        """Meanwhile, measures how late the event loop runs a timer."""
        loop = asyncio.get_running_loop()
        timer: asyncio.Handle

        def probe(due_s: float) -> None:
            nonlocal timer
            now_s = time.monotonic()
            self.note_lag(now_s - due_s)
            timer = loop.call_later(_PROBE_INTERVAL_S, probe, now_s + _PROBE_INTERVAL_S)

        timer = loop.call_soon(probe, time.monotonic())
        try:
            yield
        finally:
            timer.cancel()
