"""Shares the event loop between the core and everything else."""

import asyncio
import time
from contextlib import closing
from typing import TypeVar

from roost.core.slices import Sliced

T = TypeVar("T")

# Each is the first slice and a later one. To interrupt short steps makes many small jobs 6% slower.
_UNDISTURBED_S = (0.008, 0.001)
_BESIDE_READERS_S = (0.0002, 0.0002)
_ROUNDS_PER_REQUEST = 4  # From its first byte until its answer is sent.


async def in_slices(work: Sliced[T], has_readers: bool = False) -> T:
    first_s, later_s = _BESIDE_READERS_S if has_readers else _UNDISTURBED_S
    with closing(work):
        until_s = time.monotonic() + first_s
        while True:
            try:
                next(work)
            except StopIteration as finished:
                if has_readers and time.monotonic() >= until_s:
                    await give_way()  # What follows a step cannot be sliced.
                result: T = finished.value
                return result
            if time.monotonic() >= until_s:
                await give_way()
                until_s = time.monotonic() + later_s


async def give_way() -> None:
    """For as long as a request that has just arrived needs. With none, it costs microseconds."""
    for _ in range(_ROUNDS_PER_REQUEST):
        await asyncio.sleep(0)
