"""The keeper's event loop: asyncio would double its memory and its time to start."""

import select
from collections.abc import Callable


class Poller:
    def __init__(self) -> None:
        self._epoll = select.epoll()
        self._callbacks: dict[int, Callable[[], object]] = {}

    def watch(self, fd: int, callback: Callable[[], object]) -> None:
        """Calls back whenever `fd` is readable."""
        self._epoll.register(fd, select.EPOLLIN)
        self._callbacks[fd] = callback

    def watch_for_room(self, fd: int, wanted: bool) -> None:
        """Whether to call back when `fd` is writable, too."""
        self._epoll.modify(fd, select.EPOLLIN | (select.EPOLLOUT if wanted else 0))

    def forget(self, fd: int) -> None:
        self._epoll.unregister(fd)
        del self._callbacks[fd]

    def poll(self, timeout_ns: int) -> None:
        ready = [(fd, self._callbacks[fd]) for fd, _ in self._epoll.poll(max(0, timeout_ns) / 1e9)]
        for fd, callback in ready:
            # An earlier callback may have closed this descriptor, and another reused its number.
            if self._callbacks.get(fd) is callback:
                callback()
