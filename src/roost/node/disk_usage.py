"""Measures the data folder's disk, and what allocations keep on it."""

import os
import stat
import threading
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from roost.node.folders import AllocationFolders
from roost.runner.disk import Disk, Space, Usage
from roost.runner.records import AllocationRecord

_BLOCK_BYTES = 512


def read_disk(folder: Path) -> Disk:
    """What an ordinary user may write. Raises OSError."""
    found = os.statvfs(folder)
    total = Space(found.f_blocks * found.f_frsize, found.f_files)
    return Disk(total, Space(found.f_bavail * found.f_frsize, found.f_favail))


def measure(folders: AllocationFolders, record: AllocationRecord, stop: threading.Event) -> Usage:
    """It blocks until it has seen every file, or `stop` is set."""
    lasting = passing = Space()
    sizes = {}
    for owner, (sticky, other) in folders.contents(record.id, record.tasks).items():
        own_lasting, own_passing = _size(sticky, stop), _size(other, stop)
        lasting, passing = lasting + own_lasting, passing + own_passing
        sizes[owner] = own_lasting.bytes + own_passing.bytes
    largest = max(sizes, key=sizes.__getitem__)
    if record.has_sticky_disk:
        return Usage(passing, lasting, largest)
    return Usage(passing + lasting, largest_task=largest)


def _size(tops: Iterable[Path], stop: threading.Event) -> Space:
    """Follows no link and enters no mount. What cannot be read counts as nothing."""
    size_bytes = inodes = 0
    for top in tops:
        with suppress(OSError):
            device, waiting = top.parent.stat().st_dev, [str(top)]
            while waiting and not stop.is_set():
                with suppress(OSError):
                    if (found := os.lstat(path := waiting.pop())).st_dev != device:
                        continue
                    is_folder = stat.S_ISDIR(found.st_mode)
                    names = 1 if is_folder else max(found.st_nlink, 1)
                    size_bytes += found.st_blocks * _BLOCK_BYTES // names
                    inodes += 1
                    if is_folder:
                        with os.scandir(path) as entries:
                            waiting += (each.path for each in entries)
    return Space(size_bytes, inodes)
