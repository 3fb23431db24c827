"""Measures the data folder's disk, and what allocations keep on it."""

import os
import stat
import threading
from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path

from roost.node.tasks.folders import AllocationFolders
from roost.runner.disk import Disk, Part, Space, Usage
from roost.runner.records import AllocationRecord

_BLOCK_BYTES = 512


def read_disk(folder: Path) -> Disk:
    """What an ordinary user may write. Raises OSError."""
    found = os.statvfs(folder)
    total = Space(found.f_blocks * found.f_frsize, found.f_files)
    return Disk(total, Space(found.f_bavail * found.f_frsize, found.f_favail))


def measure(folders: AllocationFolders, record: AllocationRecord, stop: threading.Event) -> Usage:
    """It blocks until it has seen every file, or `stop` is set."""
    parts, owners = defaultdict[Part, Space](Space), Counter({"": 0})
    for owner, part, path in folders.contents(record):
        size = _size(path, stop)
        parts[part] += size
        owners[owner] += size.bytes
    return Usage(parts["files"], parts["logs"], parts["sticky"], owners.most_common(1)[0][0])


def _size(top: Path, stop: threading.Event) -> Space:
    """Follows no link and enters no mount. What cannot be read counts as nothing."""
    try:
        device, waiting = top.parent.stat().st_dev, [str(top)]
    except OSError:
        return Space()
    size_bytes = inodes = 0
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
