"""The index that a SQLite journal is known to have reached, in a file beside it.

SQLite takes damage anywhere in its write-ahead log for a torn last write, and silently drops all
commits from there on. The mark is written after a commit is synced and is never synced itself, so
it may lag but is never ahead: a journal that ends before it has lost what was acknowledged.
"""

import os
from contextlib import suppress
from pathlib import Path
from zlib import crc32


class HighWater:
    def __init__(self, journal: Path) -> None:
        self.path = journal.with_name(f"{journal.name}-mark")
        self._descriptor: int | None = None

    def read(self) -> int:
        """0 if it is missing or torn."""
        stored = self.path.read_bytes() if self.path.exists() else b""
        index = int.from_bytes(stored[:8])
        return index if stored == _checksummed(index) else 0

    def note(self, index: int) -> None:
        with suppress(OSError):  # The commit stands, with its mark or without.
            if self._descriptor is None:
                self._descriptor = os.open(self.path, os.O_WRONLY | os.O_CREAT, 0o600)
            os.pwrite(self._descriptor, _checksummed(index), 0)

    def close(self) -> None:
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            os.close(descriptor)


def _checksummed(index: int) -> bytes:
    return index.to_bytes(8) + crc32(index.to_bytes(8)).to_bytes(4)
