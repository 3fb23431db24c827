"""Long lists, taken a slice at a time so that commits and other requests go on in between."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from itertools import islice
from typing import TypeVar

import msgspec

T = TypeVar("T")

ROWS_PER_SLICE = 500


def paced(rows: Iterable[T]) -> AsyncIterator[list[T]]:
    """The rows as of the call, whatever is committed meanwhile."""
    return slices(iter(list(rows)))


async def slices(rows: Iterator[T]) -> AsyncIterator[list[T]]:
    """`rows` is read as it goes, so it must bear with commits. A short list never pauses."""
    while part := list(islice(rows, ROWS_PER_SLICE)):
        yield part
        if len(part) == ROWS_PER_SLICE:
            await asyncio.sleep(0)


async def encoded_list(rows: Iterable[T], view: Callable[[T], object]) -> msgspec.Raw:
    parts = [msgspec.json.encode(list(map(view, part)))[1:-1] async for part in paced(rows)]
    return msgspec.Raw(b"[%b]" % b",".join(parts))
