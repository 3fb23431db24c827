"""An asyncio event loop for one simulated process. It has no I/O, and reads no real clock.

Callbacks run in the order in which they were set, so a run repeats exactly. They wait while the
process is paused, and never run once it is dead. An exception that nobody catches ends the run.
"""

import asyncio
import heapq
from collections import deque
from collections.abc import Callable, Coroutine
from contextvars import Context
from functools import partial
from itertools import count
from math import ceil
from typing import Any, TypeVar

from roost.model.record import MILLISECOND, SECOND
from roost.sim.clock import Process, Stopwatch

T = TypeVar("T")


class EventLoop(asyncio.AbstractEventLoop):
    """Only what tasks, futures, locks and timeouts ask of a loop."""

    def __init__(self, process: Process, time: Stopwatch, pace: float) -> None:
        self._process, self._time, self._pace = process, time, pace
        self._ready: deque[asyncio.Handle] = deque()
        self._timers: list[tuple[int, int, asyncio.TimerHandle]] = []  # By the stopwatch.
        self._numbers = count()
        self._tasks: dict[asyncio.Task[Any], None] = {}
        self._in_turn = False

    @property
    def now_ns(self) -> int:
        return int(self._time.now_ns * self._pace)

    def start(self, main: Coroutine[None, None, None]) -> None:
        self.create_task(main).add_done_callback(self._ended)

    def finish_after(self, delay_ns: int, future: asyncio.Future[T], result: T | Exception) -> None:
        """Like I/O, this takes its time though the stopwatch stands still."""
        self._process.after(delay_ns, partial(self._finish, future, result))

    def set_alarm(self) -> None:
        """Call when the stopwatch starts."""
        timers = self._timers
        while timers and timers[0][2].cancelled():
            heapq.heappop(timers)
        if timers and self._time.running:
            self._process.alarm(timers[0][0] - self._time.now_ns, self._turn)

    def close(self) -> None:
        """Unwind the tasks of a dead process, which the garbage collector would complain of."""
        while self._tasks:
            for task in self._tasks:
                task.cancel()
            self._run_ready()

    def time(self) -> float:
        return self.now_ns / SECOND

    def call_soon(
        self, callback: Callable[..., object], *args: object, context: Context | None = None
    ) -> asyncio.Handle:
        self._ready.append(handle := asyncio.Handle(callback, args, self, context))
        if not self._in_turn:
            self._process.alarm(0, self._turn)
        return handle

    def call_later(  # type: ignore[override]
        self, delay: float, callback: Callable[..., object], *args: object
    ) -> asyncio.TimerHandle:
        return self.call_at(self.time() + delay, callback, *args)

    def call_at(  # type: ignore[override]
        self, when: float, callback: Callable[..., object], *args: object
    ) -> asyncio.TimerHandle:
        handle = asyncio.TimerHandle(when, callback, args, self)
        at_ns = (ceil(when * 1000 / self._pace) + 1) * MILLISECOND  # Never early, by any rounding.
        heapq.heappush(self._timers, (at_ns, next(self._numbers), handle))
        return handle

    def create_future(self) -> asyncio.Future[Any]:
        return asyncio.Future(loop=self)

    def create_task(self, coro: Any, **options: Any) -> asyncio.Task[Any]:
        task = asyncio.Task(coro, loop=self, **options)
        self._tasks[task] = None
        task.add_done_callback(self._tasks.pop)
        return task

    def get_debug(self) -> bool:
        return False

    def call_exception_handler(self, context: dict[str, Any]) -> None:
        error = context.get("exception") or RuntimeError(context["message"])
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        raise error

    def _timer_handle_cancelled(self, handle: asyncio.TimerHandle) -> None:
        """It is dropped when its time comes."""

    def _ended(self, main: asyncio.Task[None]) -> None:
        if not main.cancelled() and (error := main.exception()) and self._process.alive:
            raise error

    def _finish(self, future: asyncio.Future[T], result: T | Exception) -> None:
        if future.cancelled():
            return
        self._in_turn = True
        if isinstance(result, Exception):
            future.set_exception(result)
        else:
            future.set_result(result)
        self._turn()

    def _turn(self) -> None:
        timers, now_ns = self._timers, self._time.now_ns
        while timers and timers[0][0] <= now_ns:
            self._ready.append(heapq.heappop(timers)[2])
        self._run_ready()
        self.set_alarm()

    def _run_ready(self) -> None:
        ready, self._in_turn = self._ready, True
        asyncio._set_running_loop(self)
        try:
            while ready:
                if not (handle := ready.popleft()).cancelled():
                    handle._run()
        finally:
            asyncio._set_running_loop(None)
            self._in_turn = False
