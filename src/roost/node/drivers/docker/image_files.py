"""Reads and copies an image's files from outside. Nothing here follows a link out of the image."""

import errno
import fcntl
import os
import shutil
import stat
from contextlib import ExitStack, suppress
from pathlib import Path

from roost.node.tasks.folders import opened_folder

_MOST_LINKS = 40
_LARGEST_TABLE_BYTES = 16 * 2**20
_DRAFT = ".roost-seed"


def find_in(root: Path, path: str) -> Path | None:
    """Where a path leads for a program that has `root` as its root. An image never changes."""
    reached, ahead, links = root, path.split("/"), 0
    while ahead:
        name = ahead.pop(0)
        if name == "..":
            reached = root if reached == root else reached.parent
        elif not os.path.lexists(reached / name):
            return None
        elif not (reached / name).is_symlink():
            reached /= name
        elif (links := links + 1) > _MOST_LINKS:
            return None
        else:
            target = str((reached / name).readlink())
            reached, ahead = root if target.startswith("/") else reached, target.split("/") + ahead
    return reached


def read_table(root: Path, path: str) -> list[list[str]]:
    """The rows of a file such as /etc/passwd. What is no plain file, such as a device, has none."""
    file = find_in(root, path)
    if file is None or not file.is_file():
        return []
    with file.open(errors="replace") as content:
        return [line.strip().split(":") for line in content.read(_LARGEST_TABLE_BYTES).splitlines()]


def seed(volume: Path, root: Path, path: str) -> None:
    """Gives an empty volume what the image has at `path`, with its owner and mode, as Docker does.

    Other containers may use the volume meanwhile, so all of it is reached by descriptor. A copy
    that was cut short is only a draft, which counts as nothing.
    """
    source = find_in(root, path)
    if source is None or not source.is_dir():
        return
    with opened_folder(volume) as folder:
        fcntl.flock(folder, fcntl.LOCK_EX)
        if set(_names_in(folder)) - {_DRAFT}:
            return
        with suppress(FileNotFoundError):
            shutil.rmtree(_DRAFT, dir_fd=folder)
        try:
            _copy(source, _DRAFT, folder)
        except RecursionError:
            raise OSError(errno.ELOOP, "the image's folders are too deep", path) from None
        _take_attributes(folder, source.lstat())
        with opened_folder(_DRAFT, folder) as draft:
            for name in _names_in(draft):
                os.rename(name, name, src_dir_fd=draft, dst_dir_fd=folder)
        os.rmdir(_DRAFT, dir_fd=folder)


def _names_in(folder: int) -> list[str]:
    return os.listdir(folder)


def _copy(source: Path, name: str, parent: int) -> None:
    """Leaves out devices, pipes and sockets."""
    status = source.lstat()
    with ExitStack() as stack:
        if stat.S_ISDIR(status.st_mode):
            os.mkdir(name, 0o700, dir_fd=parent)
            folder = stack.enter_context(opened_folder(name, parent))
            for entry in source.iterdir():
                _copy(entry, entry.name, folder)
            _take_attributes(folder, status)
        elif stat.S_ISREG(status.st_mode):
            made = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=parent)
            copy = stack.enter_context(os.fdopen(made, "wb"))
            shutil.copyfileobj(stack.enter_context(source.open("rb")), copy)
            copy.flush()
            _take_attributes(made, status)
        elif stat.S_ISLNK(status.st_mode):
            os.symlink(source.readlink(), name, dir_fd=parent)
            os.chown(name, status.st_uid, status.st_gid, dir_fd=parent, follow_symlinks=False)


def _take_attributes(file: int, status: os.stat_result) -> None:
    os.fchown(file, status.st_uid, status.st_gid)
    os.fchmod(file, stat.S_IMODE(status.st_mode))
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
