"""Measures the data folder's disk, and what allocations keep on it."""

import os
import stat
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator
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
        size = size_of(path, stop)
        parts[part] += size
        owners[owner] += size.bytes
    return Usage(parts["files"], parts["logs"], parts["sticky"], owners.most_common(1)[0][0])


def size_of(top: Path, stop: threading.Event, enters_mounts: bool = False) -> Space:
    """What cannot be read counts as nothing."""
    size_bytes = inodes = 0
    for _, found in walk(top, stop, enters_mounts):
        size_bytes += bytes_on_disk(found)
        inodes += 1
    return Space(size_bytes, inodes)


def bytes_on_disk(found: os.stat_result) -> int:
    """A file with several names counts a share for each."""
    names = 1 if stat.S_ISDIR(found.st_mode) else max(found.st_nlink, 1)
    return found.st_blocks * _BLOCK_BYTES // names


def walk(
    top: Path, stop: threading.Event, enters_mounts: bool
) -> Iterator[tuple[bytes, os.stat_result]]:
    """Follows no link, and leaves out what cannot be read."""
    try:
        device, waiting = top.parent.stat().st_dev, [bytes(top)]
    except OSError:
        return
    while waiting and not stop.is_set():
        with suppress(OSError):
            found = os.lstat(path := waiting.pop())
            if found.st_dev == device or enters_mounts:
                yield path, found
                if stat.S_ISDIR(found.st_mode):
                    with os.scandir(path) as entries:
                        waiting += (each.path for each in entries)
