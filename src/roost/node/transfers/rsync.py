"""One pass of a move, by rsync. The source runs its daemon, for this one connection and folder.

rsync takes a file with the same size and time for unchanged, but a program can write without
changing either: through mapped memory, within one tick of the clock, or by setting the time back.
So the source lists the files whose inodes changed since the last pass began, and the target spoils
the time of its copies of those. Each pass begins by flushing the source's disk, which makes the
kernel note the next write to mapped memory.

The last pass looks only at what is on that list, since a comparison of everything follows it.
"""

import asyncio
import os
import re
import shlex
import socket
import stat
import sys
import tempfile
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

from roost.host.child_environment import python_environment
from roost.host.lifetime import run_until
from roost.model.messages import Changed, Finished, Inventory, ReceiveVolume, SendVolume
from roost.model.record import MILLISECOND, SECOND
from roost.model.units import format_bytes
from roost.node.link.contact import Socket
from roost.node.transfers.streams import (
    CannotTransfer,
    Child,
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
)
from roost.node.volumes.disk_usage import bytes_on_disk, read_disk, size_of, walk
from roost.runner.disk import Space

_TICK_NS = 20 * MILLISECOND  # Files' times lag the clock by up to this.
_PATHS_PER_MESSAGE = 2000
_SMALLEST_HOLE_BYTES = 2**16
_STALL_S = 300
_CONFIG = Path(__file__).resolve().with_name("rsyncd.conf")
_AS_ROOT, _AS_USER = ("--dparam=uid=0", "--dparam=gid=0"), ("--dparam=usechroot=no",)
# rsync's "remote shell": it hands its two sockets to the agent, and so spares the data a process.
_HAND_OVER = "import socket; socket.send_fds(socket.socket(fileno={}), [b'.'], [0, 1])"
_WHILE_IT_CHANGES = re.compile(
    "vanished|No such file|No data available|failed verification|^rsync (error|warning): some files"
)
_LASTING = re.compile("No space left|quota exceeded|not supported|Permission denied|not permitted")


async def send(call: Socket, folder: Path, question: SendVolume) -> None:
    if not question.verifies:
        since_ns = (time.time_ns() - _TICK_NS) // SECOND * SECOND
        if not question.is_last:
            await sync(folder)
        changed, inventory = await in_thread(partial(_survey, folder, question.since_ns, since_ns))
        for at in range(0, len(changed), _PATHS_PER_MESSAGE):
            await say(call, Changed(tuple(changed[at : at + _PATHS_PER_MESSAGE])))
        await say(call, inventory)
    ours, theirs = line_pair()
    argv = ["rsync", "--server", "--daemon", f"--config={_CONFIG}"]
    argv += [*(_AS_USER if os.geteuid() else _AS_ROOT), "."]

    async def answer(daemon: Child) -> None:
        spoke, (status, lines) = await asyncio.gather(pour_out(ours, call), daemon.outcome())
        if not spoke:
            raise Hopeless(_first(lines, status))
        await say(call, Finished())  # The target's rsync judges how it went.

    with ours, theirs:
        async with child(argv, theirs, env={"ROOST_VOLUME": str(folder)}) as daemon:
            await run_until(then_wait(answer(daemon)), pour_in(call, ours))


def _survey(
    folder: Path, last_ns: int, since_ns: int, stop: threading.Event
) -> tuple[list[bytes], Inventory]:
    changed, cut = [], len(bytes(folder)) + 1
    size_bytes = changed_bytes = inodes = 0
    has_holes = has_hard_links = False
    for path, found in walk(folder, stop, enters_mounts=True):
        size_bytes += (on_disk := bytes_on_disk(found))
        inodes += 1
        has_hard_links |= found.st_nlink > 1 and not stat.S_ISDIR(found.st_mode)
        is_changed = found.st_ctime_ns >= last_ns
        if is_changed and last_ns:
            changed.append(path[cut:])
        if stat.S_ISREG(found.st_mode):
            has_holes |= found.st_size > on_disk * found.st_nlink + _SMALLEST_HOLE_BYTES
            changed_bytes += found.st_size // found.st_nlink * is_changed
    sizes = {"size_bytes": size_bytes, "inodes": inodes, "changed_bytes": changed_bytes}
    return changed, Inventory(
        has_holes=has_holes, has_hard_links=has_hard_links, since_ns=since_ns, **sizes
    )


async def receive(call: Socket, folder: Path, lock: int, question: ReceiveVolume) -> None:
    """Raises CannotTransfer."""
    if question.verifies:  # rsync has checked what it sent. This finds what it did not send.
        status, lines = await _pull(call, folder, lock, ["--dry-run", "--itemize-changes"])
        if status or lines:
            raise CannotTransfer(f"the copy differs from the volume: {_first(lines, status)}")
        return
    changed: set[bytes] = set()
    while isinstance(news := await hear(call), Changed):
        changed.update(news.paths if question.is_last else ())
        await in_thread(partial(_spoil, folder, news.paths))
    if not isinstance(news, Inventory):
        raise CannotTransfer("the source sent no list of its files")
    flags = [
        "--hard-links",
        "--acls",
        "--xattrs",
        "--inplace",
        "--modify-window=-1",
        *["--sparse"] * news.has_holes,
    ]
    if question.is_first:
        await in_thread(partial(_start_afresh, folder, Space(news.size_bytes, news.inodes)))
        flags.append("--ignore-times")
    if question.bytes_per_second:
        flags.append(f"--bwlimit={max(question.bytes_per_second // 1024, 1)}")
    # rsync links only those names of a file that it sees in one run.
    is_partial = question.is_last and not (question.is_first or news.has_hard_links)
    with tempfile.NamedTemporaryFile() as listing:
        if is_partial:
            listing.writelines(b"./%s\0" % each for each in _outermost(changed))
            listing.flush()
            flags += ["--recursive", "--from0", f"--files-from={listing.name}"]
        status, lines = await _pull(call, folder, lock, flags)
    is_passing = status in (23, 24) and not question.is_last
    if is_passing:
        lines = [each for each in lines if not _WHILE_IT_CHANGES.search(each)]
    if status and (lines or not is_passing):
        lasting = [each for each in lines if _LASTING.search(each)]
        raise (Hopeless if lasting else CannotTransfer)(_first(lasting or lines, status))
    await sync(folder)


def _outermost(paths: set[bytes]) -> list[bytes]:
    """A folder is looked at whole, since what was moved into it has not changed itself."""

    def is_inside(path: bytes) -> bool:
        above = path.rpartition(b"/")[0]
        return bool(path) and (above in paths or is_inside(above))

    return sorted(each for each in paths if not is_inside(each))


def _first(lines: list[str], status: int) -> str:
    return next(filter(None, lines), f"rsync ended with status {status}")


async def _pull(call: Socket, folder: Path, lock: int, flags: list[str]) -> tuple[int, list[str]]:
    ours, theirs = socket.socketpair()
    shell = shlex.join([sys.executable, "-ISc", _HAND_OVER.format(theirs.fileno())])
    owners = ["--no-owner", "--no-group"] if os.geteuid() else ["--super"]
    argv = ["rsync", "--archive", "--numeric-ids", *owners]
    argv += ["--delete", f"--timeout={_STALL_S}", f"--rsh={shell}", *flags]
    argv += ["source::volume/", f"{folder}/"]

    async def converse() -> tuple[int, list[str]]:
        _, descriptors, _, _ = await asyncio.to_thread(socket.recv_fds, ours, 1, 2)
        if descriptors:
            its_input, its_output = (socket.socket(fileno=each) for each in descriptors)
            with its_input, its_output:  # Those of the shell, which we now stand in for.
                for each in (its_input, its_output):
                    each.setblocking(False)
                    each.set_inheritable(False)
                flows = pour_out(its_input, call), pour_in(call, its_output)
                await run_until(*map(then_wait, flows))
        return await asyncio.Future()

    with ours, theirs:
        async with child(
            argv, inherits=[theirs.fileno(), lock], env=python_environment()
        ) as client:
            theirs.close()
            return await run_until(converse(), client.outcome())


def _start_afresh(folder: Path, wanted: Space, stop: threading.Event) -> None:
    """What an earlier attempt left spares the network, but every byte of it is compared."""
    cut = len(bytes(folder)) + 1
    _spoil(folder, (path[cut:] for path, _ in walk(folder, stop, enters_mounts=False)), stop)
    disk, there = read_disk(folder), size_of(folder, stop)
    room, needed = disk.free + there, wanted + disk.relief
    if room.bytes < needed.bytes:
        spare = format_bytes(max(room.bytes - disk.relief.bytes, 0))
        raise Hopeless(
            f"there is room for {spare}, and the volume has {format_bytes(wanted.bytes)}"
        )
    if disk.total.inodes and room.inodes < needed.inodes:
        raise Hopeless(f"the disk has too few free inodes for {wanted.inodes:,} files")


def _spoil(folder: Path, paths: Iterable[bytes], stop: threading.Event) -> None:
    """A file that cannot be rewritten in place, or would be under other names too, is deleted."""
    top = bytes(folder.resolve())
    for path in (top + b"/" + each for each in paths if not stop.is_set()):
        with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
            # What is a folder now may have been a link in the last pass, and lead anywhere.
            if os.path.realpath(path) == path and stat.S_ISREG((found := os.lstat(path)).st_mode):
                if found.st_nlink > 1 or not os.access(path, os.W_OK):
                    _make_writable(path.rpartition(b"/")[0])
                    os.unlink(path)  # noqa: PTH108 (A name may be any bytes.)
                else:
                    os.utime(path, ns=(found.st_atime_ns, 1))


def _make_writable(folder: bytes) -> None:
    """For an agent that is not root. rsync sets the mode back."""
    if not os.access(folder, os.W_OK):
        Path(os.fsdecode(folder)).chmod(0o700)
