"""An allocation's folders, laid out as Nomad does it.

    alloc/ID/alloc/{data,logs,tmp}       shared by the allocation's tasks
    alloc/ID/TASK/{local,secrets,tmp}    one task's; TASK is where it starts
    containers/ID/TASK                   an image's volumes and changed files, out of tasks' reach

A task may run as another user while the agent is root. So a folder that tasks share is sticky, and
one that exists already is left as it is, whatever a task has put in its place.

A sticky disk passes to a successor by one rename for each folder, before the successor's own is
made. So a crash leaves each folder whole in one of the two places, and the next start carries on.
"""

import errno
import os
import re
import shutil
import stat
import threading
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from roost.runner.disk import Part
from roost.runner.records import AllocationRecord

_SHARED = 0o1777
_TASK_FOLDERS = {"local": 0o755, "secrets": 0o700, "tmp": _SHARED}
_PRIVATE = "containers"
_OCTAL_ESCAPE = re.compile(rb"\\([0-7]{3})")
_INHERITING = threading.Lock()  # The tasks of one allocation are set up side by side.


@dataclass(frozen=True)
class TaskFolders:
    shared: Path
    task: Path

    @property
    def private(self) -> Path:
        allocation = self.task.parent
        return allocation.parent.with_name(_PRIVATE) / allocation.name / self.task.name

    def make_docker_api(self) -> Path:
        """The folder of the socket that stands in for Docker's."""
        make_folder(folder := self.make_private() / "docker-api", 0o755)
        return folder

    @property
    def logs(self) -> Path:
        return self.shared / "logs"

    @property
    def local(self) -> Path:
        return self.task / "local"

    @property
    def secrets(self) -> Path:
        return self.task / "secrets"

    @property
    def tmp(self) -> Path:
        return self.task / "tmp"

    def make(
        self, owner: tuple[int, int] | None, predecessors: Sequence["TaskFolders"] = ()
    ) -> None:
        make_folder(self.shared.parent, 0o755)
        make_folder(self.shared, _SHARED)
        make_folder(self.task, 0o755, owner)
        if predecessors:
            with _INHERITING:
                _inherit("data", self.shared, [each.shared for each in predecessors], None)
                _inherit("local", self.task, [each.task for each in predecessors], owner)
                if sources := [each.private for each in predecessors if each.private.exists()]:
                    _inherit("volumes", self.make_private(), sources, None)
        for name in ("data", "logs", "tmp"):
            make_folder(self.shared / name, _SHARED)
        for name, mode in _TASK_FOLDERS.items():
            make_folder(self.task / name, mode, owner)

    def make_private(self) -> Path:
        for folder in (self.private.parent.parent, self.private.parent, self.private):
            make_folder(folder, 0o700)
        return self.private


class AllocationFolders:
    def __init__(self, data_dir: Path) -> None:
        self._root, self._trash = data_dir / "alloc", data_dir / "trash"
        make_folder(self._root, 0o711)
        make_folder(self._trash, 0o700)
        if os.geteuid() == 0:  # Tasks of other users must pass through, but may not look around.
            data_dir.chmod(data_dir.stat().st_mode | stat.S_IXGRP | stat.S_IXOTH)

    def of_task(self, allocation_id: str, task: str) -> TaskFolders:
        allocation = self._root / one_name(allocation_id)
        return TaskFolders(allocation / "alloc", allocation / one_name(task))

    def arrival(self, allocation_id: str) -> Path:
        """Where a sticky disk from another node is laid out, as in that node's data folder."""
        return self.of_task(allocation_id, ".arrival").private

    def arrived(self, allocation_id: str, task: str) -> list[TaskFolders]:
        found = _children(self.arrival(allocation_id) / self._root.name)
        return [TaskFolders(each / "alloc", each / one_name(task)) for each in found]

    def sticky_paths(self, record: AllocationRecord) -> list[Path]:
        """Those that an heir takes over, within the data folder."""
        tasks = [self.of_task(record.id, name) for name in record.tasks]
        paths = [tasks[0].shared / "data", *(each.local for each in tasks)]
        paths += (each.private / "volumes" for each in tasks)
        return [each.relative_to(self._root.parent) for each in paths if os.path.lexists(each)]

    def allocation_ids(self) -> list[str]:
        return [each.name for each in _children(self._root)]

    def contents(self, record: AllocationRecord) -> Iterator[tuple[str, Part, Path]]:
        """Each with the task that it belongs to, or "" if the tasks share it."""
        lasting: Part = "sticky" if record.has_sticky_disk else "files"
        shared: dict[str, Part] = {"data": lasting, "logs": "logs"}
        for path in _children(self._root / one_name(record.id) / "alloc"):
            yield "", shared.get(path.name, "files"), path
        for name in record.tasks:
            own = self.of_task(record.id, name)
            yield name, lasting, own.private
            for path in _children(own.task):
                yield name, lasting if path == own.local else "files", path

    def discard(self, allocation_id: str) -> None:
        """Takes no time, however much there is. `empty_trash` does the slow part."""
        for root in (self._root.with_name(_PRIVATE), self._root):
            self._discard(root / one_name(allocation_id))

    def discard_secrets(self, allocation_id: str) -> None:
        for folder in _children(self._root / one_name(allocation_id)):
            if folder.name != "alloc" and not folder.is_symlink():
                self._discard(folder / "secrets")

    def discard_part(self, record: AllocationRecord, part: Part) -> None:
        for path in [path for _, of, path in self.contents(record) if of == part]:
            self._discard(path)

    def empty_trash(self) -> None:
        """Raises the first error, once all else is gone."""
        errors = []
        folders = list(self._trash.iterdir())
        mounts = _mounts_in(self._trash) if folders else []
        for folder in folders:
            try:
                remove_tree(folder, mounts)
            except (OSError, RecursionError) as error:
                errors.append(error)
        if errors:
            raise errors[0]

    def _discard(self, path: Path) -> None:
        with suppress(FileNotFoundError, NotADirectoryError):
            if not stat.S_ISDIR(mode := path.lstat().st_mode):
                path.unlink()
                return
            if not os.access(path, os.W_OK):  # Only a folder that may be written to can be moved.
                path.chmod(stat.S_IMODE(mode) | stat.S_IWUSR)
            path.rename(self._trash / str(uuid.uuid4()))


def remove_tree(folder: Path, mounts: list[Path] | None = None) -> None:
    """Follows no link, and refuses while anything is mounted inside.

    `mounts` are those in a folder around it, if the caller has just listed them.
    """
    for mount in _mounts_in(folder) if mounts is None else mounts:
        if mount.is_relative_to(folder.resolve()):
            raise OSError(errno.EBUSY, "something is mounted in it", str(mount))
    try:
        shutil.rmtree(folder)
    except PermissionError:
        _make_writable(folder)
        shutil.rmtree(folder)


@contextmanager
def opened_folder(path: Path | str, parent: int | None = None) -> Iterator[int]:
    """Raises NotADirectoryError for a link."""
    folder = os.open(path, os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
    try:
        yield folder
    finally:
        os.close(folder)


@contextmanager
def made_folders(
    top: Path, names: Iterable[str], owner: tuple[int, int] | None, mode: int = 0o755
) -> Iterator[int]:
    """Opens `top/NAME/NAME...`, and makes those that are missing. Others stay as they are.

    Raises NotADirectoryError where a link or a file is in the way.
    """
    with ExitStack() as stack:
        folder = stack.enter_context(opened_folder(top))
        for name in names:
            make_folder(name, mode, owner, folder)
            folder = stack.enter_context(opened_folder(name, folder))
        yield folder


def one_name(name: str) -> str:
    if name in ("", ".", "..") or "/" in name or "\0" in name:
        raise OSError(errno.EINVAL, "not a name for a folder", name)
    return name


def make_folder(
    path: Path | str, mode: int, owner: tuple[int, int] | None = None, parent: int | None = None
) -> None:
    try:
        os.mkdir(path, mode, dir_fd=parent)
    except FileExistsError:
        return
    with opened_folder(path, parent) as folder:
        os.fchmod(folder, mode)  # Whatever the umask.
        if owner:
            os.fchown(folder, *owner)


def _inherit(name: str, heir: Path, sources: list[Path], owner: tuple[int, int] | None) -> None:
    """Takes `name` from the first source where it is a real folder, unless the heir has one."""
    if os.path.lexists(heir / name):
        return
    for source in sources:
        with ExitStack() as stack:
            try:
                parent = stack.enter_context(opened_folder(source))
                folder = stack.enter_context(opened_folder(name, parent))
            except (FileNotFoundError, NotADirectoryError):
                continue
            if owner:
                os.fchown(folder, *owner)
            # Only a folder that may be written to can be moved.
            os.fchmod(folder, stat.S_IMODE(os.fstat(folder).st_mode) | stat.S_IWUSR)
            os.rename(
                name, name, src_dir_fd=parent, dst_dir_fd=stack.enter_context(opened_folder(heir))
            )
            return


def _children(folder: Path) -> list[Path]:
    """None of a link, or of what cannot be read."""
    with suppress(OSError), opened_folder(folder) as opened:
        return [folder / name for name in os.listdir(opened)]  # noqa: PTH208 (It is a descriptor.)
    return []


def _make_writable(top: Path) -> None:
    """Some tools, such as Go's module cache, leave read-only folders."""
    top.chmod(0o700)
    for parent, names, _ in os.walk(top):
        for folder in (Path(parent, name) for name in names):
            if not folder.is_symlink():
                folder.chmod(0o700)


def _mounts_in(folder: Path) -> list[Path]:
    """From the kernel's list, since a bind mount within one file system shows in no `stat`."""
    fields = (
        line.split(b" ")[4] for line in Path("/proc/self/mountinfo").read_bytes().splitlines()
    )
    raw = (_OCTAL_ESCAPE.sub(lambda match: bytes([int(match[1], 8)]), each) for each in fields)
    top = os.fsencode(folder.resolve()).rstrip(b"/") + b"/"
    return [Path(os.fsdecode(each)) for each in raw if (each + b"/").startswith(top)]
