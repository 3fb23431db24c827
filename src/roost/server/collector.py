"""Runs Python's cycle collector by the clock, so that its pauses stay short or rare.

Python starts it when objects have grown in number. Ten thousand links replace theirs all the time
and add none, so the unexamined ones piled up until a "young" collection took 190 ms.
"""

import asyncio
import gc
import time
from collections.abc import Iterator
from contextlib import contextmanager

_YOUNG_INTERVAL_S = 0.25
_SHORTEST_FULL_INTERVAL_S = 30
_FULL_SHARE_OF_TIME = 0.002  # With 10,000 links, a full collection takes about a second.
_NEVER = 2**31 - 1


def full_interval_s(last_took_s: float) -> float:
    return max(last_took_s / _FULL_SHARE_OF_TIME, _SHORTEST_FULL_INTERVAL_S)


@contextmanager
def collecting_by_the_clock() -> Iterator[None]:
    loop, thresholds = asyncio.get_running_loop(), gc.get_threshold()
    timer: asyncio.Handle

    def collect(full_due_s: float) -> None:
        nonlocal timer
        if (began_s := time.monotonic()) < full_due_s:
            gc.collect(1)
        else:
            gc.collect()
            full_due_s = began_s + full_interval_s(time.monotonic() - began_s)
        timer = loop.call_later(_YOUNG_INTERVAL_S, collect, full_due_s)

    gc.set_threshold(*thresholds[:2], _NEVER)
    timer = loop.call_soon(collect, time.monotonic() + _SHORTEST_FULL_INTERVAL_S)
    try:
        yield
    finally:
        timer.cancel()
        gc.set_threshold(*thresholds)
