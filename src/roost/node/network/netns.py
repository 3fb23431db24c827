"""Network namespaces that are kept by a mount on a file, so that they outlive the agent.

A namespace belongs to a thread, not to the process. So never await while inside one.
"""

import ctypes
import os
import shutil
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from roost.node.network import netns

_CLONE_NEWNET, _MS_BIND, _MNT_DETACH = 0x40000000, 0x1000, 2
_OWN = "/proc/thread-self/ns/net"
_libc = ctypes.CDLL(None, use_errno=True)


@contextmanager
def inside(path: Path) -> Iterator[None]:
    with path.open("rb", buffering=0) as namespace, _returning():
        _check(_libc.setns(namespace.fileno(), _CLONE_NEWNET), "enter a network namespace")
        yield


@contextmanager
def inside_new() -> Iterator[None]:
    """The namespace ends with the block, unless something holds it."""
    with _returning():
        _check(_libc.unshare(_CLONE_NEWNET), "make a network namespace")
        yield


def socket_in(path: Path, family: int, kind: int, protocol: int = 0) -> socket.socket:
    with inside(path):
        return socket.socket(family, kind, protocol)


def exists(path: Path) -> bool:
    """After a reboot the file is there, but nothing is mounted on it."""
    return path.exists() and path.stat().st_dev == Path(_OWN).stat().st_dev


def make(path: Path) -> None:
    path.touch()
    with inside_new():
        result = _libc.mount(_OWN.encode(), bytes(path), None, ctypes.c_ulong(_MS_BIND), None)
        _check(result, "mount a network namespace")


def release(path: Path) -> None:
    """The kernel ends the namespace, and its links, once no process or socket is in it."""
    if exists(path):
        _check(_libc.umount2(bytes(path), _MNT_DETACH), "unmount a network namespace")


@contextmanager
def _returning() -> Iterator[None]:
    with Path(_OWN).open("rb", buffering=0) as home:
        try:
            yield
        finally:
            if not os.path.samestat(os.fstat(home.fileno()), Path(_OWN).stat()):
                _check(_libc.setns(home.fileno(), _CLONE_NEWNET), "leave a network namespace")


def _check(result: int, purpose: str) -> None:
    if result:
        code = ctypes.get_errno()
        raise OSError(code, f"cannot {purpose}: {os.strerror(code)}")


@dataclass(frozen=True)
class NamespaceFolders:
    data_dir: Path

    def of(self, allocation_id: str) -> Path:
        return self._root / allocation_id

    def namespace(self, allocation_id: str) -> Path:
        return self.of(allocation_id) / "netns"

    def listed(self) -> list[str]:
        return sorted(each.name for each in self._root.iterdir()) if self._root.is_dir() else []

    def is_mounted(self, allocation_id: str) -> bool:
        return netns.exists(self.namespace(allocation_id))

    def make(self, allocation_id: str) -> None:
        if not self.is_mounted(allocation_id):
            self.of(allocation_id).mkdir(parents=True, exist_ok=True)
            netns.make(self.namespace(allocation_id))

    def remove(self, allocation_id: str) -> None:
        netns.release(self.namespace(allocation_id))
        shutil.rmtree(self.of(allocation_id))

    @property
    def _root(self) -> Path:
        return self.data_dir / "network"
