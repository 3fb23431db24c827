"""A network namespace, held open so that sockets can be made in it."""

import ctypes
import os
import socket

_CLONE_NEWNET = 0x40000000
_libc = ctypes.CDLL(None, use_errno=True)


class Namespace:
    def __init__(self, path: str) -> None:
        self._fd = os.open(path, os.O_RDONLY | os.O_NONBLOCK)

    def is_at(self, path: str) -> bool:
        try:
            return os.path.samestat(os.fstat(self._fd), os.stat(path))  # noqa: PTH116
        except OSError:
            return False

    def socket(self, family: int, kind: int) -> socket.socket:
        """A socket stays in the namespace that it was made in, and keeps that alive."""
        home = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
        try:
            _enter(self._fd)
            try:
                return socket.socket(family, kind)
            finally:
                _enter(home)
        finally:
            os.close(home)

    def close(self) -> None:
        os.close(self._fd)


def _enter(fd: int) -> None:
    if _libc.setns(fd, _CLONE_NEWNET):
        code = ctypes.get_errno()
        raise OSError(code, f"cannot enter the network namespace: {os.strerror(code)}")
