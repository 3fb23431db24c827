"""A task's two logs as lines with their times, merged. It reads files, so it holds up no task."""

import asyncio
import heapq
from bisect import bisect_right
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator
from itertools import islice
from operator import attrgetter, itemgetter
from pathlib import Path
from typing import Literal

from roost.model.messages import Finished, Line, Lines, ReadLines, ReadLog
from roost.model.regexps import compile_regexp
from roost.node.tasks.logs import FOLLOW_S, LogReader

_LONGEST_LINE = 2**16
_LINES_PER_MESSAGE = 500
_FIRST_TAIL_BYTES = 2**14


class _Stream:
    """Its methods block."""

    def __init__(
        self,
        folder: Path,
        question: ReadLines,
        stream: Literal["stdout", "stderr"],
        last_bytes: int,
    ) -> None:
        asked = ReadLog(
            allocation_id=question.allocation_id,
            task=question.task,
            stream=stream,
            origin="end" if last_bytes else "start",
            offset=last_bytes,
            follow=False,
        )
        self.reader, self._stream = LogReader(folder, asked), stream
        self._since_ns = question.since_ns
        self._finds = compile_regexp(question.pattern.encode()).search if question.pattern else None
        self._is_cut = not self.reader.is_whole  # Its first bytes are the end of a line.
        self._rest, self._rest_ns, self._file = b"", 0, ""
        self._stamps: list[tuple[int, int]] = []
        if self._since_ns:
            self.reader.skip_to(self._since_ns)

    def lines(self, is_last: bool) -> Iterator[Line]:
        for at_ns, text in self._all(is_last):
            if at_ns >= self._since_ns and (self._finds is None or self._finds(text)):
                yield Line(at_ns, self._stream, text.removesuffix(b"\r"))

    def _all(self, is_last: bool) -> Iterator[tuple[int, bytes]]:
        while chunk := self.reader.read():
            if (name := chunk.file.rpartition("/")[2]) != self._file:
                self._file, self._stamps = name, []
            self._stamps += self.reader.stamps(name, len(self._stamps))
            offset, (*whole, rest) = chunk.offset - len(chunk.data), chunk.data.split(b"\n")
            # What the first release wrote has no times but its file's.
            otherwise_ns = self._stamps[0][1] if self._stamps else self.reader.modified_ns(name)
            for text in whole:
                at_ns = self._rest_ns if self._rest else self._time_of(offset, otherwise_ns)
                if not self._is_cut:
                    yield at_ns, self._rest + text
                offset, self._rest, self._is_cut = offset + len(text) + 1, b"", False
            self._rest_ns = self._rest_ns if self._rest else self._time_of(offset, otherwise_ns)
            self._rest += rest
            if len(self._rest) > _LONGEST_LINE:
                yield self._rest_ns, self._rest
                self._rest = b""
        if is_last and self._rest:
            yield self._rest_ns, self._rest

    def _time_of(self, offset: int, otherwise_ns: int) -> int:
        after = bisect_right(self._stamps, offset, key=itemgetter(0))
        return self._stamps[after - 1][1] if after else otherwise_ns


async def read_lines(
    folder: Path, question: ReadLines, task_lives: Callable[[], bool]
) -> AsyncIterator[Lines | Finished]:
    goes_on = question.follow and task_lives()
    streams, lines = await asyncio.to_thread(_history, folder, question, not goes_on)
    is_history = True
    while True:
        while batch := await asyncio.to_thread(tuple, islice(lines, _LINES_PER_MESSAGE)):
            yield Lines(batch)
        if is_history:
            yield Finished()
        if not goes_on:
            return
        await asyncio.sleep(FOLLOW_S)
        goes_on, is_history = task_lives(), False  # Asked first, so that no last line is lost.
        for each in streams:
            await asyncio.to_thread(each.reader.move_end)
        lines = _merged(streams, not goes_on)


def _history(
    folder: Path, question: ReadLines, is_last: bool
) -> tuple[list[_Stream], Iterator[Line]]:
    """For a tail it reads ever more of each file's end, until that has enough lines."""
    last_bytes = 0 if question.tail is None else _FIRST_TAIL_BYTES
    while True:
        streams = [
            _Stream(folder, question, "stdout", last_bytes),
            _Stream(folder, question, "stderr", last_bytes),
        ]
        if (tail := question.tail) is None:
            return streams, _merged(streams, is_last)
        ends = [deque(each.lines(is_last), tail) for each in streams]
        if all(s.reader.is_whole or len(e) == tail for s, e in zip(streams, ends, strict=True)):
            return streams, iter(deque(heapq.merge(*ends, key=attrgetter("at_ns")), tail))
        last_bytes *= 16


def _merged(streams: list[_Stream], is_last: bool) -> Iterator[Line]:
    return heapq.merge(*(each.lines(is_last) for each in streams), key=attrgetter("at_ns"))
