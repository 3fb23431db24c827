"""Shares the event loop between the core and everything else."""

import asyncio
import time
from contextlib import closing
from typing import TypeVar

from roost.core.slices import Sliced

T = TypeVar("T")

_FIRST_SLICE_S = 0.008  # To interrupt short steps too made many small jobs 6% slower.
_SLICE_S = 0.001
_ROUNDS_PER_REQUEST = 4  # From its first byte until its answer is sent.


async def in_slices(work: Sliced[T]) -> T:
    with closing(work):
        until_s = time.monotonic() + _FIRST_SLICE_S
        while True:
            try:
                next(work)
            except StopIteration as finished:
                result: T = finished.value
                return result
            if time.monotonic() >= until_s:
                await give_way()
                until_s = time.monotonic() + _SLICE_S


async def give_way() -> None:
    """For as long as a request that has just arrived needs. With none, it costs microseconds."""
    for _ in range(_ROUNDS_PER_REQUEST):
        await asyncio.sleep(0)
