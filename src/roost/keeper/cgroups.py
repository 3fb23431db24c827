"""The cgroups of containers. The runtime makes each one; the keeper reads and removes it.

All are children of one parent, which the keepers of a machine share and the last one removes. On
cgroup v1 each is a folder in every hierarchy. The kernel refuses to remove one that is in use.
"""

import errno
import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from roost.keeper.wire import CGROUP_PARENT

_ROOT = Path("/sys/fs/cgroup")
_LOCK_TRIES = 100
_LOCK_RETRY_S = 0.01


class Cgroup:
    def __init__(self, name: str, root: Path = _ROOT) -> None:
        self.path = f"/{CGROUP_PARENT}/{name}"
        self._name, self._root = name, root
        v2 = _is_v2(root)
        self._memory = (root if v2 else root / "memory") / CGROUP_PARENT / name
        self._events = self._memory / ("memory.events" if v2 else "memory.oom_control")

    def add(self, pid: int) -> None:
        (self._memory / "cgroup.procs").write_text(str(pid))

    def pids(self) -> list[int]:
        # A process outside of our namespace shows as 0, which to `kill` would mean ourselves.
        return [int(line) for line in _lines(self._memory / "cgroup.procs") if line != "0"]

    def met_memory_limit(self) -> bool:
        """Whether the kernel has killed a process here for lack of memory."""
        counts = dict(line.split() for line in _lines(self._events))
        return counts.get("oom_kill", "0") != "0"

    def remove(self) -> bool:
        """False if it is still in use."""
        busy = [not _remove_tree(parent / self._name) for parent in _parents(self._root)]
        with suppress(OSError), _locked(self._root, fcntl.LOCK_EX, tries=1) as alone:
            for parent in _parents(self._root) if alone else ():
                _remove(parent)
        return not any(busy)


@contextmanager
def making_cgroup() -> Iterator[None]:
    """Meanwhile no keeper removes the parent, or a cgroup that is yet to get its process."""
    with _locked(_ROOT, fcntl.LOCK_SH, _LOCK_TRIES):
        yield


def remove_unused() -> None:
    """Removes what was left by keepers that died together with their runs."""
    if os.geteuid() != 0 or not _parents(_ROOT):
        return
    with suppress(OSError), _locked(_ROOT, fcntl.LOCK_EX, _LOCK_TRIES) as alone:
        for parent in _parents(_ROOT) if alone else ():
            for folder in (*filter(Path.is_dir, parent.iterdir()), parent):
                _remove(folder)


@contextmanager
def _locked(root: Path, kind: int, tries: int) -> Iterator[bool]:
    """Does not wait for ever, since any user of the machine could hold this lock."""
    folder = os.open(root, os.O_DIRECTORY)
    try:
        for attempt in range(tries):
            time.sleep(_LOCK_RETRY_S if attempt else 0)
            try:
                fcntl.flock(folder, kind | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            yield True
            return
        yield False
    finally:
        os.close(folder)


def _is_v2(root: Path) -> bool:
    return (root / "cgroup.controllers").exists()


def _parents(root: Path) -> list[Path]:
    return list(root.glob(CGROUP_PARENT if _is_v2(root) else f"*/{CGROUP_PARENT}"))


def _remove_tree(folder: Path) -> bool:
    """A privileged container may have made cgroups of its own."""
    if _remove(folder):
        return True
    for parent, _, _ in os.walk(folder, topdown=False):
        _remove(Path(parent))
    return not folder.exists()


def _remove(folder: Path) -> bool:
    try:
        folder.rmdir()
    except OSError as error:
        return error.errno != errno.EBUSY
    return True


def _lines(file: Path) -> list[str]:
    try:
        return file.read_text().splitlines()
    except OSError:
        return []
