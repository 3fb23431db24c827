"""Reads a task's numbered log files as one stream, and follows it as they rotate.

A task can write in its log folder, and the agent may be root. So only plain files with a single
name are read, and no link is followed.
"""

import asyncio
import os
import stat
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from pathlib import Path

from roost.keeper.wire import LOG_STAMP, times_name
from roost.model.messages import LogChunk, ReadLog
from roost.node.tasks.folders import opened_folder

_CHUNK_BYTES = 256 * 1024
_MOST_STAMP_BYTES = 2**24
FOLLOW_S = 0.1


class LogReader:
    """Its methods block."""

    def __init__(self, folder: Path, question: ReadLog) -> None:
        self._folder, self._prefix = folder, f"{question.task}.{question.stream}."
        self._number = self._offset = 0
        self._last: tuple[int, int] | None = None
        sizes = self._sizes()
        offset = max(0, question.offset)
        self.is_whole = offset >= sum(sizes.values()) if question.origin == "end" else not offset
        skip = offset if question.origin == "start" else max(0, sum(sizes.values()) - offset)
        for number, size in sizes.items():
            self._number, self._offset = number, min(skip, size)
            if skip <= size:
                break
            skip -= size
        if not question.follow:  # Or a task that writes faster than we read would never let go.
            self._last = max(sizes.items(), default=(0, 0))

    def move_end(self) -> None:
        """Lets one that does not follow read what has come since."""
        self._last = max(self._sizes().items(), default=(0, 0))

    def skip_to(self, at_ns: int) -> None:
        """Passes over what came before that time."""
        for number in (each for each in self._sizes() if each >= self._number):
            stamps = self.stamps(f"{self._prefix}{number}")
            if earlier := [offset for offset, time_ns in stamps if time_ns < at_ns]:
                self._number, self._offset = max(
                    (self._number, self._offset), (number, earlier[-1])
                )

    def stamps(self, name: str, known: int = 0) -> list[tuple[int, int]]:
        """A file's offsets and their times, after the first `known`."""
        data = self._read(times_name(name), known * LOG_STAMP.size, _MOST_STAMP_BYTES)
        return list(LOG_STAMP.iter_unpack(data[: len(data) - len(data) % LOG_STAMP.size]))

    def modified_ns(self, name: str) -> int:
        with suppress(OSError), opened_folder(self._folder) as folder:
            return os.stat(name, dir_fd=folder, follow_symlinks=False).st_mtime_ns
        return 0

    def read(self) -> LogChunk | None:
        """The next bytes, or None if there are none for now."""
        # Listed before reading: once a newer file exists, the one being read is whole.
        for number in self._sizes():
            if number < self._number:
                continue
            if number > self._number:
                self._number, self._offset = number, 0
            if self._last and (self._number, self._offset) >= self._last:
                break
            name = f"{self._prefix}{number}"
            if data := self._read(name, self._offset, _CHUNK_BYTES):
                self._offset += len(data)
                return LogChunk(f"alloc/logs/{name}", self._offset, data)
        return None

    def _sizes(self) -> dict[int, int]:
        sizes = {}
        with (
            suppress(OSError),
            opened_folder(self._folder) as folder,
            os.scandir(folder) as entries,
        ):
            for entry in entries:
                suffix = entry.name.removeprefix(self._prefix)
                if suffix != entry.name and suffix.isascii() and suffix.isdigit():
                    with suppress(FileNotFoundError):
                        if _is_plain(found := entry.stat(follow_symlinks=False)):
                            sizes[int(suffix)] = found.st_size
        return dict(sorted(sizes.items()))

    def _read(self, name: str, offset: int, most_bytes: int) -> bytes:
        with suppress(OSError), opened_folder(self._folder) as folder:
            file = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
            try:
                if _is_plain(found := os.fstat(file)):
                    return os.pread(file, max(min(most_bytes, found.st_size - offset), 0), offset)
            finally:
                os.close(file)
        return b""


async def read_log(
    folder: Path, question: ReadLog, task_lives: Callable[[], bool]
) -> AsyncIterator[LogChunk]:
    reader = await asyncio.to_thread(LogReader, folder, question)
    while True:
        # Asked first, so that no last line is lost.
        more_to_come = question.follow and task_lives()
        while chunk := await asyncio.to_thread(reader.read):
            yield chunk
        if not more_to_come:
            return
        await asyncio.sleep(FOLLOW_S)


def _is_plain(found: os.stat_result) -> bool:
    return stat.S_ISREG(found.st_mode) and found.st_nlink <= 1
