"""Finds a run's processes without cgroups, and so without root.

A process belongs to a run if it is in the session of the run's main process, has the run's mark in
its environment, or descends from one that does. A process that sheds all three still becomes the
keeper's child when its parent exits: it is a *stray*, of some run that started before it.
"""

import fcntl
import os
import struct
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

RUN_VARIABLE = "ROOST_RUN"

# From linux/pidfd.h, since Linux 6.15.
_PIDFD_GET_INFO = 0xC040FF0B
_PIDFD_INFO_EXIT = 1 << 3
_PIDFD_INFO = struct.Struct("Q52xi")


class Process(NamedTuple):
    pid: int
    parent: int
    session: int
    start_ticks: int
    zombie: bool
    wait_status: int


def run_mark(run: str, main_pid: int) -> str:
    """With the pid, since another keeper on this machine may have a run of the same name."""
    return f"{run}:{main_pid}"


def boot_id() -> str:
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()


def read_process(pid: int) -> Process | None:
    # Without pathlib and buffering, since a scan reads this for every process of the machine.
    try:
        file = os.open(f"/proc/{pid}/stat", os.O_RDONLY)
        try:
            fields = os.read(file, 4096).rpartition(b")")[2].split()
        finally:
            os.close(file)
    except (FileNotFoundError, ProcessLookupError, PermissionError):
        return None
    # A process whose first thread has exited shows as a zombie while its other threads work on.
    zombie = fields[0] in (b"Z", b"X") and int(fields[17]) <= 1
    return Process(pid, int(fields[1]), int(fields[3]), int(fields[19]), zombie, int(fields[49]))


def adopted_wait_status(pidfd: int, pid: int, start_ticks: int) -> int | None:
    """How a process that is not our child ended, where the kernel still tells."""
    process = read_process(pid)
    if process and process.start_ticks == start_ticks and _may_inspect(pid):
        return process.wait_status
    with suppress(OSError):
        answer = fcntl.ioctl(pidfd, _PIDFD_GET_INFO, _PIDFD_INFO.pack(_PIDFD_INFO_EXIT, 0))
        known, wait_status = _PIDFD_INFO.unpack(answer)
        if known & _PIDFD_INFO_EXIT:
            return int(wait_status)
    return None


def _may_inspect(pid: int) -> bool:
    """Where this is false, /proc shows a wait status of 0 whatever the truth."""
    try:
        Path(f"/proc/{pid}/exe").readlink()
    except OSError as error:
        return not isinstance(error, PermissionError)
    return True


def send_signal(pids: Iterable[int], number: int) -> int:
    """Returns how many took it. The others have ended, or become another user's."""
    reached = 0
    for pid in pids:
        with suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)
            reached += 1
    return reached


class ProcessScan:
    """The living processes of every run, from one pass over /proc."""

    def __init__(self, mains: dict[str, int], sessions: dict[int, str], since_ticks: int) -> None:
        """`mains` has each run's main pid. No run started before `since_ticks`."""
        self.members: dict[str, list[int]] = {run: [] for run in mains}
        self._marks = {
            os.fsencode(f"{RUN_VARIABLE}={run_mark(run, pid)}"): run for run, pid in mains.items()
        }
        self.strays: list[Process] = []
        pids = (int(name) for name in os.listdir("/proc") if name.isdigit())  # noqa: PTH208
        young = {
            process.pid: process
            for process in map(read_process, pids)
            if process and not process.zombie and process.start_ticks >= since_ticks
        }
        keeper = os.getpid()
        young.pop(keeper, None)
        children = defaultdict(list)
        for process in young.values():
            children[process.parent if process.parent in young else 0].append(process)

        # Each entry is a process and its parent's run.
        todo: list[tuple[Process, str | None]] = [(process, None) for process in children[0]]
        while todo:
            process, run = todo.pop()
            run = run or sessions.get(process.session) or self._marked_run(process.pid)
            if run:
                self.members[run].append(process.pid)
            elif process.parent == keeper:
                self.strays.append(process)
            todo += [(child, run) for child in children[process.pid]]

    def include(self, run: str, pids: list[int]) -> None:
        """Adds processes that are known to be the run's by other means."""
        self.members[run] = list({*self.members[run], *pids})
        self.strays = [stray for stray in self.strays if stray.pid not in pids]

    def _marked_run(self, pid: int) -> str | None:
        try:
            variables = Path(f"/proc/{pid}/environ").read_bytes().split(b"\0")
        except OSError:
            return None
        return next((self._marks[each] for each in variables if each in self._marks), None)
