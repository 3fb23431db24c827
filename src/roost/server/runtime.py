"""All that makes two runs of a server differ, apart from its journal and its clients.

The loop and the election read no clock and draw no chance except here, so the simulator can run
them with a runtime of its own.
"""

import time
from collections.abc import Awaitable
from random import Random
from typing import TypeVar

from roost.core.slices import Sliced
from roost.server import pacing
from roost.server.leader import Leader
from roost.state.committed import Committed

T = TypeVar("T")


_READERS_LINGER_S = 0.02


class Runtime:
    _has_readers_until_s = 0.0

    def note_read(self) -> None:
        """One read is often followed by more, so for a moment work gives way sooner."""
        self._has_readers_until_s = time.monotonic() + _READERS_LINGER_S

    def wall_ns(self) -> int:
        return time.time_ns()

    def steady_ns(self) -> int:
        return time.monotonic_ns()

    def uptime_ns(self) -> int:
        """Unlike the steady clock, this runs on while the machine sleeps."""
        return time.clock_gettime_ns(time.CLOCK_BOOTTIME)

    def new_leader(self, state: Committed, heartbeat_timeout_ns: int) -> Leader:
        return Leader(state, Random(), heartbeat_timeout_ns, self.steady_ns())

    def in_slices(self, work: Sliced[T]) -> Awaitable[T]:
        return pacing.in_slices(work, time.monotonic() < self._has_readers_until_s)

    def give_way(self) -> Awaitable[None]:
        return pacing.give_way()
