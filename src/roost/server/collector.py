"""Runs Python's cycle collector by the clock, so that its pauses stay short or rare.

Python starts it when objects have grown in number. Ten thousand links replace theirs all the time
and add none, so the unexamined ones piled up until a "young" collection took 190 ms.
"""

import asyncio
import gc
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

_YOUNG_INTERVAL_S = 0.25
_FULL_INTERVAL_S = 30
_SHORT_PAUSE_S = 0.05  # With 10,000 links, a full collection takes about a second.
_NEVER = 2**31 - 1


class FullCollection(NamedTuple):
    at_s: float
    took_s: float = 0
    blocks_left: int = 0

    def is_worth_repeating(self, now_s: float, count_blocks: Callable[[], int]) -> bool:
        """A slow one frees little, so it waits until memory has doubled, which bounds any waste."""
        if now_s < self.at_s + _FULL_INTERVAL_S:
            return False
        return self.took_s < _SHORT_PAUSE_S or count_blocks() > 2 * self.blocks_left


@contextmanager
def collecting_by_the_clock() -> Iterator[None]:
    loop, thresholds = asyncio.get_running_loop(), gc.get_threshold()
    timer: asyncio.Handle

    def collect(last: FullCollection) -> None:
        nonlocal timer
        if last.is_worth_repeating(began_s := time.monotonic(), sys.getallocatedblocks):
            gc.collect()
            last = FullCollection(began_s, time.monotonic() - began_s, sys.getallocatedblocks())
        else:
            gc.collect(1)
        timer = loop.call_later(_YOUNG_INTERVAL_S, collect, last)

    gc.set_threshold(*thresholds[:2], _NEVER)
    timer = loop.call_soon(collect, FullCollection(time.monotonic()))
    try:
        yield
    finally:
        timer.cancel()
        gc.set_threshold(*thresholds)
