"""The system calls that Python 3.11 lacks, most of which move a process between namespaces."""

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager

_CLONE_NEWNS = 0x00020000
_CLONE_NEWPID = 0x20000000
_CLONE_NEWNET = 0x40000000
_MS_BIND = 0x1000
_MS_REC = 0x4000
_MS_SLAVE = 0x80000
_PR_SET_CHILD_SUBREAPER = 36
_AT_FDCWD = -100
_RENAME_EXCHANGE = 2

_libc = ctypes.CDLL(None, use_errno=True)


def adopt_orphans() -> None:
    """Descendants that lose their parent then become our children, and not init's."""
    _libc.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def swap_files(one: str, other: str) -> bool:
    """In one step. False if either is missing, or the file system or the C library cannot."""
    swap = getattr(_libc, "renameat2", None)
    places = _AT_FDCWD, os.fsencode(one), _AT_FDCWD, os.fsencode(other)
    return swap is not None and swap(*places, _RENAME_EXCHANGE) == 0


def join_network(path: str) -> None:
    namespace = os.open(path, os.O_RDONLY)
    _check(_libc.setns(namespace, _CLONE_NEWNET))
    os.close(namespace)


@contextmanager
def children_in_new_pid_namespace() -> Iterator[None]:
    """The first child is its process 1."""
    own = os.open("/proc/self/ns/pid", os.O_RDONLY)
    _check(_libc.unshare(_CLONE_NEWPID))
    try:
        yield
    finally:
        _check(_libc.setns(own, _CLONE_NEWPID))
        os.close(own)


def separate_mounts() -> None:
    """The machine's later mounts still reach us, but ours do not reach the machine."""
    _check(_libc.unshare(_CLONE_NEWNS))
    _check(_libc.mount(None, b"/", None, ctypes.c_ulong(_MS_REC | _MS_SLAVE), None))


@contextmanager
def mounts_set_apart() -> Iterator[None]:
    """What is mounted meanwhile lives on only in the namespaces that are made meanwhile."""
    own = os.open("/proc/self/ns/mnt", os.O_RDONLY)
    separate_mounts()
    try:
        yield
    finally:
        _check(_libc.setns(own, _CLONE_NEWNS))
        os.close(own)


def bind(source: str, target: str, recursive: bool = False) -> None:
    paths, flags = map(os.fsencode, (source, target)), _MS_BIND | (_MS_REC if recursive else 0)
    _check(_libc.mount(*paths, None, ctypes.c_ulong(flags), None))


def mount(source: str, target: str, kind: str, options: str) -> None:
    words = map(os.fsencode, (source, target, kind))
    _check(_libc.mount(*words, ctypes.c_ulong(0), os.fsencode(options)))


def _check(result: int) -> None:
    if result:
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number))
