"""Copies a run's output from a named pipe to numbered files.

The run holds the pipe open for reading too. So while there is no keeper its writes raise no
SIGPIPE: they wait in the pipe for the next one. Output that the disk refuses is dropped, because
a task must not stall on its log.
"""

import fcntl
import os
import stat
from contextlib import suppress
from pathlib import Path

_CHUNK_BYTES = 64 * 1024


class RotatingLog:
    """Appends to STEM.0, STEM.1 and so on, and keeps the newest `max_files` of them.

    Nothing is held back, so a line may be begun before its length is known. None is begun in the
    last sixteenth of a file unless it is seen to fit, and so only a longer line is ever cut.
    """

    def __init__(self, stem: Path, max_files: int, max_file_bytes: int) -> None:
        self._stem, self._max_files, self._max_file_bytes = stem, max_files, max_file_bytes
        self._file: int | None = None
        self._room = 0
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
                written = os.write(file, fitting)
                self._between_lines = data.endswith(b"\n", 0, written)
                data = data[written:]
                self._room -= written
                if not self._room:
                    self.close()

    def close(self) -> None:
        if self._file is not None:
            file, self._file = self._file, None
            os.close(file)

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
                    with suppress(OSError):
                        os.unlink(f"{prefix}{old}", dir_fd=folder)
            self._file = os.open(f"{prefix}{number}", flags, 0o644, dir_fd=folder)
        finally:
            os.close(folder)
        size = os.fstat(self._file).st_size
        self._room = max(1, self._max_file_bytes - size)
        self._between_lines = size > 0 and os.pread(self._file, 1, size - 1) == b"\n"
        return self._file

    def _can_continue(self, name: str, folder: int) -> bool:
        found = os.stat(name, dir_fd=folder, follow_symlinks=False)
        ours = stat.S_ISREG(found.st_mode) and found.st_nlink == 1 and found.st_uid == os.geteuid()
        return ours and found.st_size < self._max_file_bytes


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
