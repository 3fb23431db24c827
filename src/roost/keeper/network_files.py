"""Gives runs their own /etc/resolv.conf and /etc/hosts back when the machine replaces its own.

A run that sees the machine's /etc has its own files mounted over those two. A DHCP client or a VPN
replaces them by a rename, and the kernel then takes every mount off the old file.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from roost import syscalls
from roost.keeper.processes import read_process
from roost.keeper.records import Records, RunRecord
from roost.keeper.wire import Start

_PATHS = ("/etc/resolv.conf", "/etc/hosts")


class NetworkFiles:
    def __init__(self, records: Records) -> None:
        self._records = records
        self._seen: list[tuple[int, int] | None] = []

    def mend(self, running: Iterable[RunRecord]) -> None:
        now = list(map(_identity, _PATHS))
        if now == self._seen or os.geteuid():
            return
        self._seen = now
        for record in running:
            with suppress(OSError, ValueError):
                root = f"/proc/{record.status.pid}/root"
                _, start = self._records.read(record.status.run)
                for path, source in _own_files(start).items():
                    if _identity(root + path) != _identity(source):
                        _mount_again(record, path, source, read_only=bool(start.container))


def _own_files(start: Start) -> dict[str, str]:
    if not start.container:
        return start.files or {}
    sources = {each["destination"]: each.get("source") for each in start.container["mounts"]}
    has_machines_etc = sources.get("/etc") == str(Path("/etc").resolve())
    return {path: sources[path] for path in _PATHS if has_machines_etc and path in sources}


def _identity(path: str) -> tuple[int, int] | None:
    with suppress(OSError):
        status = Path(path).stat()
        return status.st_dev, status.st_ino
    return None


def _mount_again(record: RunRecord, path: str, source: str, read_only: bool) -> None:
    if child := os.fork():
        os.waitpid(child, 0)
        return
    try:
        theirs = os.open(f"/proc/{record.status.pid}/ns/mnt", os.O_RDONLY)
        found = read_process(record.status.pid)
        is_apart = not os.path.samestat(os.fstat(theirs), Path("/proc/self/ns/mnt").stat())
        if found and found.start_ticks == record.start_ticks and is_apart:
            detached = syscalls.detached_bind(source)
            syscalls.setns(theirs, syscalls.CLONE_NEWNS)
            syscalls.attach(detached, path)
            if read_only:
                flags = syscalls.MS_REMOUNT | syscalls.MS_BIND | syscalls.MS_RDONLY
                syscalls.mount("", path, flags=flags)
    finally:
        os._exit(0)
