"""Copies a run's output from a named pipe to numbered files.

The run holds the pipe open for reading too. So while there is no keeper its writes raise no
SIGPIPE: they wait in the pipe for the next one. Output that the disk refuses is dropped, because
a task must not stall on its log.

A hidden file beside each says when its bytes came, as pairs of an offset and a time.
"""

import fcntl
import os
import stat
import time
from contextlib import suppress
from pathlib import Path

from roost.keeper.wire import LOG_STAMP, times_name

_CHUNK_BYTES = 64 * 1024
_STAMP_EVERY_NS = 5_000_000  # So a busy task costs 3 kB a second at most.


class RotatingLog:
    """Appends to STEM.0, STEM.1 and so on, and keeps the newest `max_files` of them.

    Nothing is held back, so a line may be begun before its length is known. None is begun in the
    last sixteenth of a file unless it is seen to fit, and so only a longer line is ever cut.
    """

    def __init__(self, stem: Path, max_files: int, max_file_bytes: int) -> None:
        self._stem, self._max_files, self._max_file_bytes = stem, max_files, max_file_bytes
        self._file: int | None = None
        self._times: int | None = None
        self._room = self._size = self._stamped_ns = 0
        self._between_lines = False  # The file is not empty, and ends with a whole line.
        with suppress(OSError):
            self._open()

    def write(self, data: bytes) -> None:
        with suppress(OSError):
            while data:
                file = self._open() if self._file is None else self._file
                fitting = self._fitting(data)
                if not fitting:
                    self.close()
                    self._open(begin_next=True)
                    continue
                self._stamp()
                written = os.write(file, fitting)
                self._size += written
                self._between_lines = data.endswith(b"\n", 0, written)
                data = data[written:]
                self._room -= written
                if not self._room:
                    self.close()

    def close(self) -> None:
        files, self._file, self._times = (self._file, self._times), None, None
        for each in (each for each in files if each is not None):
            os.close(each)

    def _stamp(self) -> None:
        now_ns = time.time_ns()
        if self._times is not None and not 0 <= now_ns - self._stamped_ns < _STAMP_EVERY_NS:
            self._stamped_ns = now_ns
            with suppress(OSError):
                os.write(self._times, LOG_STAMP.pack(self._size, now_ns))

    def _open_times(self, name: str, flags: int, folder: int) -> None:
        with suppress(OSError):
            if flags & os.O_CREAT or not self._own_file(name, folder):
                with suppress(FileNotFoundError):
                    os.unlink(name, dir_fd=folder)
                flags |= os.O_CREAT | os.O_EXCL
            self._times, self._stamped_ns = os.open(name, flags, 0o644, dir_fd=folder), 0

    def _fitting(self, data: bytes) -> bytes:
        """As much of the start of `data` as belongs in the open file."""
        if len(data) <= self._room - self._max_file_bytes // 16:
            return data
        whole_lines = data[: data.rfind(b"\n", 0, self._room) + 1]
        return whole_lines if whole_lines or self._between_lines else data[: self._room]

    def _open(self, begin_next: bool = False) -> int:
        """Continues the newest file, or begins the next."""
        # Tasks can write in this folder, and the keeper may be root: follow no link.
        folder = os.open(self._stem.parent, os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            prefix = f"{self._stem.name}."
            with os.scandir(folder) as entries:
                suffixes = [e.name[len(prefix) :] for e in entries if e.name.startswith(prefix)]
            numbers = [int(each) for each in suffixes if each.isascii() and each.isdigit()]
            number = max(numbers, default=0)
            flags = os.O_RDWR | os.O_APPEND | os.O_NOFOLLOW | os.O_NONBLOCK
            if begin_next or not numbers or not self._can_continue(f"{prefix}{number}", folder):
                number += bool(numbers)
                flags |= os.O_CREAT | os.O_EXCL
            for old in numbers:
                if old <= number - self._max_files:
                    for name in (f"{prefix}{old}", times_name(f"{prefix}{old}")):
                        with suppress(OSError):
                            os.unlink(name, dir_fd=folder)
            self._file = os.open(f"{prefix}{number}", flags, 0o644, dir_fd=folder)
            self._open_times(times_name(f"{prefix}{number}"), flags, folder)
        finally:
            os.close(folder)
        size = self._size = os.fstat(self._file).st_size
        self._room = max(1, self._max_file_bytes - size)
        self._between_lines = size > 0 and os.pread(self._file, 1, size - 1) == b"\n"
        return self._file

    def _can_continue(self, name: str, folder: int) -> bool:
        found = self._own_file(name, folder)
        return found is not None and found.st_size < self._max_file_bytes

    def _own_file(self, name: str, folder: int) -> os.stat_result | None:
        with suppress(FileNotFoundError):
            found = os.stat(name, dir_fd=folder, follow_symlinks=False)
            if stat.S_ISREG(found.st_mode) and (found.st_nlink, found.st_uid) == (1, os.geteuid()):
                return found
        return None


class LogPipe:
    def __init__(self, pipe: Path, log: RotatingLog) -> None:
        # Opened for writing too, it never reads as closed, whatever the task does with its end.
        self.fd = os.open(pipe, os.O_RDWR | os.O_NONBLOCK)
        self._log = log

    def copy(self, most_bytes: int = _CHUNK_BYTES) -> None:
        with suppress(BlockingIOError):
            self._log.write(os.read(self.fd, most_bytes))

    def close(self) -> None:
        """Copies what is left in the pipe first."""
        self.copy(fcntl.fcntl(self.fd, fcntl.F_GETPIPE_SZ))
        os.close(self.fd)
        self._log.close()
