"""Drives a runner on the event loop: at once after events, and otherwise only when it asks.

Events that arrive in one turn of the loop share one `advance`, and so one write and one report.
"""

import asyncio
import time
from collections.abc import Callable

from roost.model.record import SECOND
from roost.runner.ended import StickyDiskDeleted
from roost.runner.events import Event
from roost.runner.node import Actions, NodeRunner


class RunnerLoop:
    def __init__(self, runner: NodeRunner, act: Callable[[Actions], None]) -> None:
        self._runner, self._act = runner, act
        self._loop = asyncio.get_running_loop()
        self._soon: asyncio.Handle | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._closed = False

    def handle(self, event: Event | StickyDiskDeleted) -> None:
        self._runner.handle(event, time.time_ns())
        self._soon = self._soon or self._loop.call_soon(self._advance)

    def close(self) -> None:
        self._closed = True

    def _advance(self) -> None:
        for pending in (self._soon, self._timer):
            if pending:
                pending.cancel()
        self._soon = self._timer = None
        if self._closed:
            return
        self._act(self._runner.advance(time.time_ns()))
        if (wake_ns := self._runner.next_wake_ns) is not None:
            self._timer = self._loop.call_later((wake_ns - time.time_ns()) / SECOND, self._advance)
