"""A file that holds a little room back, for the node's own writes on a disk that has filled."""

import os
from contextlib import suppress
from pathlib import Path

from roost.node.volumes.disk_usage import read_disk

_FILE = "reserve"
_MOST_BYTES = 8 * 2**20


def adjust_reserve(data_dir: Path) -> None:
    """Gives it up on a full disk, and makes it again once the pressure is over."""
    path = data_dir / _FILE
    with suppress(OSError):  # The node manages without.
        disk = read_disk(data_dir)
        size_bytes = min(disk.total.bytes // 100, _MOST_BYTES)
        if disk.free.bytes < size_bytes:
            path.unlink(missing_ok=True)
        elif disk.free.covers(disk.floor.times(3)) and not path.exists():
            with path.open("xb") as file:
                os.posix_fallocate(file.fileno(), 0, size_bytes)
