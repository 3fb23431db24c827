"""The keeper's end of its socket. It never blocks, so a frozen agent holds up no task's output."""

import socket
from collections import deque

from roost.keeper import wire
from roost.keeper.poller import Poller

_READ_BYTES = 32 * 1024


class Connection:
    def __init__(self, peer: socket.socket, poller: Poller) -> None:
        peer.setblocking(False)
        self.closed = False
        self.received: deque[wire.Message] = deque()
        self._peer, self._poller = peer, poller
        self._unread = bytearray()
        self._unsent = bytearray()
        self._told: dict[str, str] = {}
        poller.watch(peer.fileno(), self._read)

    def send(self, message: wire.Message) -> None:
        self._unsent += wire.encode(message)

    def tell(self, statuses: list[wire.Status]) -> None:
        """Sends those whose state is news to the agent."""
        for status in statuses:
            if status.state != self._told.get(status.run, "starting"):
                self.send(status)
        self._told = {status.run: status.state for status in statuses}

    def flush(self) -> None:
        if self.closed or not self._unsent:
            return
        try:
            del self._unsent[: self._peer.send(self._unsent)]
        except BlockingIOError:
            pass
        except OSError:
            self.close()
            return
        self._poller.watch_for_room(self._peer.fileno(), bool(self._unsent))

    def close(self) -> None:
        if not self.closed:
            self.closed = True
            self._poller.forget(self._peer.fileno())
            self._peer.close()

    def _read(self) -> None:
        try:
            data = self._peer.recv(_READ_BYTES)
            self._unread += data
            if b"\n" in data:
                *lines, self._unread = self._unread.split(b"\n")
                self.received += (wire.decode(bytes(line)) for line in lines)
        except BlockingIOError:
            return
        except (OSError, ValueError):
            data = b""
        if not data:
            self.close()
