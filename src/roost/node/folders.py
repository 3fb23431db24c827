"""An allocation's folders, laid out as Nomad does it.

    alloc/ID/alloc/{data,logs,tmp}       shared by the allocation's tasks
    alloc/ID/TASK/{local,secrets,tmp}    one task's; TASK is where it starts

A task may run as another user while the agent is root. So a folder that tasks share is sticky, and
one that exists already is left as it is, whatever a task has put in its place.
"""

import errno
import os
import shutil
import stat
import uuid
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

_SHARED = 0o1777
_TASK_FOLDERS = {"local": 0o755, "secrets": 0o700, "tmp": _SHARED}


@dataclass(frozen=True)
class TaskFolders:
    shared: Path
    task: Path

    @property
    def logs(self) -> Path:
        return self.shared / "logs"

    @property
    def local(self) -> Path:
        return self.task / "local"

    @property
    def secrets(self) -> Path:
        return self.task / "secrets"

    def make(self, owner: tuple[int, int] | None) -> None:
        _make(self.shared.parent, 0o755)
        _make(self.shared, _SHARED)
        for name in ("data", "logs", "tmp"):
            _make(self.shared / name, _SHARED)
        _make(self.task, 0o755, owner)
        for name, mode in _TASK_FOLDERS.items():
            _make(self.task / name, mode, owner)


class AllocationFolders:
    def __init__(self, data_dir: Path) -> None:
        self._root, self._trash = data_dir / "alloc", data_dir / "trash"
        _make(self._root, 0o711)
        _make(self._trash, 0o700)
        if os.geteuid() == 0:  # Tasks of other users must pass through, but may not look around.
            data_dir.chmod(data_dir.stat().st_mode | stat.S_IXGRP | stat.S_IXOTH)

    def of_task(self, allocation_id: str, task: str) -> TaskFolders:
        allocation = self._root / _one_name(allocation_id)
        return TaskFolders(allocation / "alloc", allocation / _one_name(task))

    def discard(self, allocation_id: str) -> None:
        """Takes no time, however much there is. `empty_trash` does the slow part."""
        with suppress(FileNotFoundError):
            (self._root / _one_name(allocation_id)).rename(self._trash / str(uuid.uuid4()))

    def empty_trash(self) -> None:
        for folder in list(self._trash.iterdir()):
            try:
                shutil.rmtree(folder)
            except PermissionError:
                _make_writable(folder)
                shutil.rmtree(folder)


def _one_name(name: str) -> str:
    if name in ("", ".", "..") or "/" in name or "\0" in name:
        raise OSError(errno.EINVAL, "not a name for a folder", name)
    return name


def _make(path: Path, mode: int, owner: tuple[int, int] | None = None) -> None:
    try:
        path.mkdir(mode)
    except FileExistsError:
        return
    folder = os.open(path, os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        os.fchmod(folder, mode)  # Whatever the umask.
        if owner:
            os.fchown(folder, *owner)
    finally:
        os.close(folder)


def _make_writable(top: Path) -> None:
    """Some tools, such as Go's module cache, leave read-only folders."""
    for parent, names, _ in os.walk(top):
        for folder in (Path(parent, name) for name in names):
            if not folder.is_symlink():
                folder.chmod(0o700)
