"""Ends a machine's containers while it shuts down.

Left to systemd, they would be signalled last, with the network down and disks being unmounted. It
would then wait 90 s, since process 1 of a container ignores SIGTERM unless it has a handler.
"""

import os
import signal
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from roost.keeper.wire import CGROUP_PARENT, INIT_ARGV
from roost.node.drivers.cgroups import Cgroups

_POLL_S = 0.1
_INIT = "".join(f"{word}\0" for word in INIT_ARGV).encode()


def halt_containers(cgroups: Cgroups, grace_s: float) -> None:
    """The keeper must be gone, or it would record as failures what is only a reboot."""
    parent = cgroups.hierarchy("memory") / CGROUP_PARENT
    _send(signal.SIGTERM, _processes_below(parent))
    give_up_s = time.monotonic() + grace_s
    while time.monotonic() < give_up_s and any(map(_is_working, _processes_below(parent))):
        time.sleep(_POLL_S)
    _send(signal.SIGKILL, _processes_below(parent))


def _processes_below(parent: Path) -> list[int]:
    found: list[int] = []
    for folder, _, _ in os.walk(parent):
        with suppress(OSError):
            found += map(int, Path(folder, "cgroup.procs").read_text().split())
    return list(filter(None, found))  # One outside of our namespace shows as 0.


def _is_working(pid: int) -> bool:
    with suppress(OSError):
        return Path(f"/proc/{pid}/cmdline").read_bytes() not in (_INIT, b"")
    return False


def _send(number: int, pids: Iterable[int]) -> None:
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)
