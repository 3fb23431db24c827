"""Reads and writes a template's files, inside the task's folder and the shared one.

The agent may be root while the task changes these folders. So a path is walked one open folder at
a time, no link is followed, and a file is replaced by a rename and never written in place.
"""

import errno
import os
import stat
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from roost.formats.templates import TemplateError
from roost.formats.templates.values import MOST_BYTES
from roost.model.allowances import lies_in
from roost.model.problem import quoted
from roost.node.tasks.folders import TaskFolders, make_folder, opened_folder

_SEEN_AT_THE_ROOT = ("/alloc", "/local", "/secrets", "/tmp")
_MOST_UNFREED = 256

_freer, _room_to_free = ThreadPoolExecutor(1), threading.Semaphore(_MOST_UNFREED)


class DiskFull(TemplateError):
    """No fault of the template's. The file is as it was."""


@dataclass(frozen=True)
class TaskFiles:
    folders: TaskFolders
    owner: tuple[int, int] | None
    confined: bool  # The task sees its folder as "/", with the shared one in it.

    def read(self, path: str) -> bytes | None:
        """None if there is no such file."""
        with _explained("read", path), suppress(FileNotFoundError):
            with self._parent(path, make=False) as (parent, name):
                opened = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=parent)
            try:
                self._require_readable(os.fstat(opened))
                with os.fdopen(opened, "rb", closefd=False) as file:
                    return file.read(MOST_BYTES)
            finally:
                os.close(opened)
        return None

    def write(self, path: str, content: bytes, mode: int, uid: int | None, gid: int | None) -> None:
        own_uid, own_gid = self.owner or (-1, -1)
        uid = own_uid if uid is None or uid < 0 else uid
        gid = own_gid if gid is None or gid < 0 else gid
        with _explained("write", path), self._parent(path, make=True) as (parent, name):
            draft = f".{os.urandom(16).hex()}"
            opened = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=parent)
            try:
                try:
                    while content:
                        content = content[os.write(opened, content) :]
                    _give(opened, uid, gid)
                    os.fchmod(opened, mode & 0o777)  # A set-user-ID file could hand out root.
                finally:
                    os.close(opened)
                with _freed_later(name, parent):
                    os.rename(draft, name, src_dir_fd=parent, dst_dir_fd=parent)
            except BaseException:
                with suppress(FileNotFoundError):
                    os.unlink(draft, dir_fd=parent)
                raise

    def is_foreign(self, path: str) -> bool:
        """Whether it is an absolute path that can only mean a file of the node."""
        own = (str(self.folders.task), str(self.folders.shared), *_SEEN_AT_THE_ROOT * self.confined)
        return path.startswith("/") and not any(Path(path).is_relative_to(top) for top in own)

    def _require_readable(self, status: os.stat_result) -> None:
        if not stat.S_ISREG(status.st_mode):
            raise TemplateError("it is not a regular file")
        if status.st_nlink > 1 and self.owner and status.st_uid != self.owner[0]:
            raise TemplateError("it is a hard link to another user's file")
        if status.st_size > MOST_BYTES:
            raise TemplateError(f"it is larger than {MOST_BYTES // 2**20} MiB")

    def _locate(self, path: str) -> tuple[str, list[str]]:
        """As in Nomad, an absolute path outside the allocation starts at the task's folder."""
        task, shared = str(self.folders.task), str(self.folders.shared)
        on_host = lies_in(path, (task.rpartition("/")[0],))
        place = os.path.normpath(path if on_host else f"{task}/{path}")
        if self.confined and lies_in(place, (f"{task}/alloc",)):
            place = shared + place.removeprefix(f"{task}/alloc")
        for top in (task, shared):
            if place.startswith(f"{top}/"):
                return top, place.removeprefix(f"{top}/").split("/")
        raise TemplateError("it is outside the task's folder and the shared alloc folder")

    @contextmanager
    def _parent(self, path: str, make: bool) -> Iterator[tuple[int, str]]:
        top, (*names, last) = self._locate(path)
        with ExitStack() as stack:
            folder = stack.enter_context(opened_folder(top))
            for name in names:
                if make:
                    make_folder(name, 0o755, self.owner, folder)
                folder = stack.enter_context(opened_folder(name, folder))
            yield folder, last


@contextmanager
def _freed_later(name: str, parent: int) -> Iterator[None]:
    """Holds a file that is being replaced, since whoever lets go of it last waits for the disk."""
    try:
        held = os.open(name, os.O_PATH | os.O_NOFOLLOW, dir_fd=parent)
    except OSError:
        held = None
    try:
        yield
    finally:
        if held is not None:
            _room_to_free.acquire()
            _freer.submit(os.close, held).add_done_callback(lambda _: _room_to_free.release())


def _give(file: int, uid: int, gid: int) -> None:
    try:
        os.fchown(file, uid, gid)
    except (OSError, OverflowError) as error:
        # EINVAL: the agent runs in a user namespace that has no such id.
        if isinstance(error, OSError) and error.errno not in (errno.EPERM, errno.EINVAL):
            raise
        raise TemplateError("this agent cannot give a file that uid and gid") from None


@contextmanager
def _explained(verb: str, path: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, TemplateError) as error:
        reason = str(error)
        if isinstance(error, OSError):
            linked = error.errno in (errno.ELOOP, errno.ENOTDIR)
            reason = "a link or a file is in the way" if linked else str(error.strerror)
        is_full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
        raise (DiskFull if is_full else TemplateError)(
            f"cannot {verb} {quoted(path)}: {reason}"
        ) from None
