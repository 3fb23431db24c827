"""Folders as tar streams, by GNU tar, which neither reads nor writes through a link."""

import asyncio
import stat
import threading
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from roost.host.lifetime import run_until
from roost.model.messages import Chunk, Finished
from roost.model.problem import quoted
from roost.node.link.contact import Socket
from roost.node.transfers.streams import (
    CannotTransfer,
    Hopeless,
    child,
    hear,
    in_thread,
    line_pair,
    pour_in,
    pour_out,
    say,
    sync,
    then_wait,
    until_hung_up,
)
from roost.node.volumes.disk_usage import read_disk, walk

_WHOLE = "--numeric-owner", "--acls", "--xattrs", "--xattrs-include=*"
# tar recognises these only in a file, and not in a stream.
_COMPRESSED = {b"\x1f\x8b": "--gzip", b"\xfd7zXZ": "--xz", b"\x28\xb5\x2f\xfd": "--zstd"}
# So that unchanged files give the same bytes, which a backup then stores once.
_STABLE_HEADERS = "exthdr.name=%d/PaxHeaders/%f,delete=atime,delete=ctime"
_CHANGED_MEANWHILE = 1
_DISK_LOOK_S = 0.2


async def pack(call: Socket, top: int, names: Sequence[str]) -> None:
    """`top` is an open folder. Raises CannotTransfer."""
    argv = ["tar", "--create", "--format=pax", "--sparse", *_WHOLE]
    argv += [
        "--sort=name",
        f"--pax-option={_STABLE_HEADERS}",
        f"--directory=/proc/self/fd/{top}",
        "--files-from=/dev/null",
        "--",
        *names,
    ]
    ours, theirs = line_pair()

    async def pour() -> None:
        async with child(argv, theirs, [top]) as tar:
            _, (status, lines) = await asyncio.gather(pour_out(ours, call), tar.outcome())
        if status not in (0, _CHANGED_MEANWHILE):
            raise CannotTransfer(_complaint(lines, status))
        await say(call, Finished())

    with ours, theirs:
        await run_until(then_wait(pour()), until_hung_up(call))


async def unpack(call: Socket, folder: Path, lock: int) -> None:
    """Into an empty folder. Raises CannotTransfer."""
    first = await hear(call)
    start = first.data if isinstance(first, Chunk) else b""
    argv = ["tar", "--extract", "--preserve-permissions", "--read-full-records", *_WHOLE]
    argv += [flag for magic, flag in _COMPRESSED.items() if start.startswith(magic)]
    argv += ["--warning=no-timestamp", "--warning=no-unknown-keyword", f"--directory={folder}"]
    ours, theirs = line_pair()

    async def extract() -> None:
        async with child(argv, theirs, [lock]) as tar:
            # tar ends at the archive's last block, but only Finished says that all has come.
            feeding = asyncio.ensure_future(pour_in(call, ours, first))
            try:
                status, lines = await run_until(tar.outcome(), then_wait(asyncio.shield(feeding)))
                if status:
                    raise Hopeless(f"the archive cannot be unpacked: {_complaint(lines, status)}")
                await feeding
            finally:
                feeding.cancel()

    with ours, theirs:
        await run_until(extract(), _guard_disk(folder))
    await in_thread(partial(_refuse_devices, folder))
    await sync(folder)


async def _guard_disk(folder: Path) -> None:
    while (disk := read_disk(folder)).free.covers(disk.floor):
        await asyncio.sleep(_DISK_LOOK_S)
    raise Hopeless("the disk has no room for the archive")


def _refuse_devices(folder: Path, stop: threading.Event) -> None:
    """One would open the machine's disks to whoever mounts the folder."""
    for path, found in walk(folder, stop, enters_mounts=False):
        if stat.S_ISBLK(found.st_mode) or (stat.S_ISCHR(found.st_mode) and found.st_rdev):
            name = path[len(bytes(folder)) + 1 :].decode(errors="backslashreplace")
            raise Hopeless(f"the archive holds the device {quoted(name)}")


def _complaint(lines: list[str], status: int) -> str:
    telling = (each for each in lines if each and "Removing leading" not in each)
    return next(telling, f"tar ended with status {status}").removeprefix("tar: ")
