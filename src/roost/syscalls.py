"""The system calls that some of the Pythons from 3.11 on lack. Each raises OSError.

`os` has a call only if the C library that Python was built against had it, and conda's and uv's
Pythons are built against old ones. So these always go to the machine's own C library.
"""

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager

CLONE_NEWNS, CLONE_NEWPID, CLONE_NEWNET = 0x20000, 0x20000000, 0x40000000
MS_RDONLY, MS_REMOUNT, MS_BIND, MS_REC, MS_SLAVE = 1, 0x20, 0x1000, 0x4000, 0x80000

# Calls that are this new have one number on x86, ARM, POWER, s390 and RISC-V.
_PIDFD_SEND_SIGNAL, _OPEN_TREE, _MOVE_MOUNT, _PIDFD_OPEN = 424, 428, 429, 434
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
_AT_FDCWD = -100
_MFD_CLOEXEC, _MNT_DETACH, _RENAME_EXCHANGE, _OPEN_TREE_CLONE = 1, 2, 2, 1
_FROM_DESCRIPTOR, _TO_LINKS_TARGET = 0x4, 0x10

_libc = ctypes.CDLL(None, use_errno=True)

Name = str | os.PathLike[str]


@contextmanager
def in_order_to(purpose: str) -> Iterator[None]:
    """An OSError of the block then says what could not be done."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, f"cannot {purpose}: {error.strerror}") from None


def pidfd_open(pid: int) -> int:
    return _syscall(_PIDFD_OPEN, pid, 0)


def pidfd_send_signal(pidfd: int, number: int) -> None:
    _syscall(_PIDFD_SEND_SIGNAL, pidfd, number, 0, 0)


def memfd_create(name: str) -> int:
    return _checked(_libc.memfd_create(name.encode(), _MFD_CLOEXEC))


def syncfs(descriptor: int) -> None:
    _checked(_libc.syncfs(descriptor))


def setns(descriptor: int, kind: int) -> None:
    _checked(_libc.setns(descriptor, kind))


def unshare(kind: int) -> None:
    _checked(_libc.unshare(kind))


def mount(source: Name, target: Name, kind: str = "", flags: int = 0, options: str = "") -> None:
    words = (os.fsencode(each) or None for each in (source, target, kind))
    _checked(_libc.mount(*words, ctypes.c_ulong(flags), os.fsencode(options) or None))


def unmount_lazily(target: Name) -> None:
    _checked(_libc.umount2(os.fsencode(target), _MNT_DETACH))


def detached_bind(source: Name) -> int:
    """A mount that is nowhere yet, so that `attach` can put it in another namespace."""
    return _syscall(_OPEN_TREE, _AT_FDCWD, os.fsencode(source), _OPEN_TREE_CLONE | os.O_CLOEXEC)


def attach(detached: int, target: Name) -> None:
    flags = _FROM_DESCRIPTOR | _TO_LINKS_TARGET
    _syscall(_MOVE_MOUNT, detached, b"", _AT_FDCWD, os.fsencode(target), flags)


def adopt_orphans() -> None:
    """Descendants that lose their parent then become our children, and not init's."""
    _libc.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def end_with_parent(number: int) -> None:
    """The caller gets that signal when the thread that started it ends."""
    _libc.prctl(_PR_SET_PDEATHSIG, number, 0, 0, 0)


def swap_files(one: Name, other: Name) -> bool:
    """In one step. False if either is missing, or the file system or the C library cannot."""
    swap = getattr(_libc, "renameat2", None)
    places = _AT_FDCWD, os.fsencode(one), _AT_FDCWD, os.fsencode(other)
    return swap is not None and swap(*places, _RENAME_EXCHANGE) == 0


def _syscall(*arguments: int | bytes) -> int:
    words = (ctypes.c_long(each) if isinstance(each, int) else each for each in arguments)
    return _checked(_libc.syscall(*words))


def _checked(result: int) -> int:
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number))
    return result
