"""Network namespaces that are kept by a mount on a file, so that they outlive the agent.

A namespace belongs to a thread, not to the process. So never await while inside one.
"""

import os
import shutil
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from roost import syscalls
from roost.node.network import netns
from roost.syscalls import CLONE_NEWNET, in_order_to

_OWN = "/proc/thread-self/ns/net"


@contextmanager
def inside(path: Path) -> Iterator[None]:
    with path.open("rb", buffering=0) as namespace, _returning():
        with in_order_to("enter a network namespace"):
            syscalls.setns(namespace.fileno(), CLONE_NEWNET)
        yield


@contextmanager
def inside_new() -> Iterator[None]:
    """The namespace ends with the block, unless something holds it."""
    with _returning():
        with in_order_to("make a network namespace"):
            syscalls.unshare(CLONE_NEWNET)
        yield


def socket_in(path: Path, family: int, kind: int, protocol: int = 0) -> socket.socket:
    with inside(path):
        return socket.socket(family, kind, protocol)


def exists(path: Path) -> bool:
    """After a reboot the file is there, but nothing is mounted on it."""
    return path.exists() and path.stat().st_dev == Path(_OWN).stat().st_dev


def make(path: Path) -> None:
    path.touch()
    with inside_new(), in_order_to("mount a network namespace"):
        syscalls.mount(_OWN, path, flags=syscalls.MS_BIND)


def release(path: Path) -> None:
    """The kernel ends the namespace, and its links, once no process or socket is in it."""
    if exists(path):
        with in_order_to("unmount a network namespace"):
            syscalls.unmount_lazily(path)


def set_in_sysfs(path: str, value: int) -> None:
    """/sys shows the links of the namespace that mounted it, which need not be this thread's."""
    folder = Path(tempfile.mkdtemp(prefix="roost-sysfs-"))
    try:
        syscalls.mount("sysfs", folder, "sysfs")
        try:
            (folder / path).write_text(str(value))
        finally:
            syscalls.unmount_lazily(folder)
    finally:
        folder.rmdir()


@contextmanager
def _returning() -> Iterator[None]:
    with Path(_OWN).open("rb", buffering=0) as home:
        try:
            yield
        finally:
            if not os.path.samestat(os.fstat(home.fileno()), Path(_OWN).stat()):
                with in_order_to("leave a network namespace"):
                    syscalls.setns(home.fileno(), CLONE_NEWNET)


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
