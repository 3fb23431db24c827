"""A data folder belongs to one process at a time.

The lock is an flock, so it ends with its holder however that ends, and no child inherits it.
"""

import errno
import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from roost.host.errors import StartupError

_LOCK_FILE = "lock"


@contextmanager
def locked_data_folder(path: Path) -> Iterator[None]:
    """Creates the folder, private to its owner, if need be, and holds it meanwhile."""
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = os.open(path / _LOCK_FILE, os.O_RDWR | os.O_CREAT | os.O_CLOEXEC, 0o600)
    except OSError as error:
        raise unusable_folder(path, error) from None
    try:
        _take(lock, path)
        yield
    finally:
        os.close(lock)


def is_in_use(path: Path) -> bool:
    """Whether a process holds that data folder. Raises OSError."""
    with (path / _LOCK_FILE).open("rb") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def write_secret(path: Path, text: str | bytes) -> None:
    """For its owner's eyes only, whole or not at all, and synced. Raises OSError."""
    unfinished = path.with_name(f"{path.name}.new")
    unfinished.unlink(missing_ok=True)
    unfinished.touch(mode=0o600)
    with unfinished.open("wb") as file:
        file.write((text.encode() if isinstance(text, str) else text) + b"\n")
        file.flush()
        os.fsync(file.fileno())
    unfinished.replace(path)
    folder = os.open(path.parent, os.O_DIRECTORY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def unusable_folder(path: Path, error: OSError) -> StartupError:
    """Says why a write in the data folder failed."""
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return StartupError(f"the disk that holds the data folder {path} is full")
    if error.errno in (errno.EEXIST, errno.ENOTDIR):
        return StartupError(f"the data folder {path} is not a folder, or lies inside a file")
    return StartupError(f"cannot write to the data folder {path}: {error.strerror}")


def _take(lock: int, path: Path) -> None:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        # Naming the holder also proves that the disk takes a write.
        os.ftruncate(lock, 0)
        os.write(lock, f"{os.getpid()}\n".encode())
    except BlockingIOError:
        holder = os.pread(lock, 20, 0).strip()
        who = f"process {int(holder)}" if holder.isdigit() else "another process"
        raise StartupError(
            f"the data folder {path} is locked, in use by {who}; stop it or choose another"
        ) from None
    except OSError as error:
        raise unusable_folder(path, error) from None
