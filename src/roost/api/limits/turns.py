"""Shares the event loop between requests, so that no number of them makes one round of it long.

A handler runs from one `await` to the next only in its turn. Once a round's budget is spent the
others wait, while the loop reads heartbeats, renews the lease and commits. That also holds when one
commit wakes thousands of blocking queries. Each token has a lane, and lanes take turns.
"""

import asyncio
import time
import types
from collections import OrderedDict
from collections.abc import Awaitable, Generator
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from typing import Any, TypeVar, cast

T = TypeVar("T")

BUDGET_S = 0.01
_OVERHEAD_S = 0.0001  # Parsing a request and sending its answer, which are not timed.
_WOKEN_PER_ROUND = 64


@dataclass(eq=False)
class _Waiter:
    since_s: float
    woken: asyncio.Event


class Turns:
    def __init__(self) -> None:
        self._spent_s = 0.0
        self._round_ends = False
        self._lanes: OrderedDict[str, OrderedDict[_Waiter, None]] = OrderedDict()

    @property
    def waiting(self) -> int:
        return sum(map(len, self._lanes.values()))

    def delay_s(self, lane: str) -> float:
        """How long the first in the lane has waited."""
        waiters = self._lanes.get(lane)
        return time.monotonic() - next(iter(waiters)).since_s if waiters else 0

    @types.coroutine
    def run(self, lane: str, work: Awaitable[T]) -> Generator[Any, None, T]:
        """Awaits `work`, which notices nothing but that it is sometimes woken late."""
        steps = work.__await__()
        thrown: BaseException | None = None
        while True:
            if self._lanes or self._spent_s >= BUDGET_S:
                try:
                    yield from self._wait(lane).__await__()
                except asyncio.CancelledError as cancelled:
                    thrown = cancelled
            began_s = time.monotonic()
            try:
                awaited = steps.throw(thrown) if thrown else steps.send(None)
            except StopIteration as finished:
                return cast(T, finished.value)
            finally:
                thrown = None
                self._spent_s += time.monotonic() - began_s + _OVERHEAD_S
                self._end_round_soon()
            try:
                yield awaited
            except (Exception, asyncio.CancelledError) as error:
                thrown = error

    async def _wait(self, lane: str) -> None:
        waiter = _Waiter(time.monotonic(), asyncio.Event())
        self._lanes.setdefault(lane, OrderedDict())[waiter] = None
        self._end_round_soon()
        try:
            while await waiter.woken.wait() and self._spent_s >= BUDGET_S:
                waiter.woken.clear()
        finally:
            self._lanes.move_to_end(lane)
            del self._lanes[lane][waiter]
            if not self._lanes[lane]:
                del self._lanes[lane]

    def _end_round_soon(self) -> None:
        if not self._round_ends:
            self._round_ends = True
            asyncio.get_running_loop().call_soon(self._end_round)

    def _end_round(self) -> None:
        self._spent_s, self._round_ends = 0, False
        if self._lanes:
            abreast = zip_longest(*islice(self._lanes.values(), _WOKEN_PER_ROUND))
            for waiter in islice(filter(None, chain.from_iterable(abreast)), _WOKEN_PER_ROUND):
                waiter.woken.set()
            self._end_round_soon()
