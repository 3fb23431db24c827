"""A WebSocket that never blocks, for a loop around `select`.

aiohttp's takes three times as long to import as a whole command takes to run.
"""

import os
import socket
import sys
from binascii import b2a_base64
from collections.abc import Iterator

from wsproto.connection import CLIENT, Connection
from wsproto.events import CloseConnection, Ping, TextMessage

_READ_BYTES = 2**18  # More than a TLS record, so none of one is left where `select` misses it.


class Closed(Exception):
    """Its text is the reason that the server gave, if it gave one."""


def handshake_headers() -> dict[str, str]:
    return {
        "Connection": "Upgrade",
        "Upgrade": "websocket",
        "Sec-WebSocket-Version": "13",
        "Sec-WebSocket-Key": b2a_base64(os.urandom(16), newline=False).decode(),
    }


class WebSocket:
    def __init__(self, line: socket.socket, unread: bytes) -> None:
        line.setblocking(False)
        self.socket = line
        self.unsent = bytearray()
        self._protocol = Connection(CLIENT, trailing_data=unread)
        self._fragments: list[str] = []
        self._not_ready: tuple[type[OSError], ...] = (BlockingIOError,)
        if ssl := sys.modules.get("ssl"):
            self._not_ready += (ssl.SSLWantReadError, ssl.SSLWantWriteError)

    def send(self, text: str) -> None:
        self.unsent += self._protocol.send(TextMessage(text))

    def flush(self) -> None:
        """Sends as much as there is room for."""
        try:
            del self.unsent[: self.socket.send(self.unsent)]
        except self._not_ready:
            pass
        except OSError:
            self.unsent.clear()  # `receive` tells of it, after what the server said before.

    def receive(self) -> Iterator[str]:
        """The whole messages that have come. Raises Closed."""
        yield from self._messages()
        try:
            received = self.socket.recv(_READ_BYTES)
        except self._not_ready:
            return
        except OSError:
            received = b""
        self._protocol.receive_data(received or None)
        yield from self._messages()

    def _messages(self) -> Iterator[str]:
        for event in self._protocol.events():
            match event:
                case CloseConnection():
                    raise Closed(event.reason or "")
                case Ping():
                    self.unsent += self._protocol.send(event.response())
                case TextMessage():
                    self._fragments.append(event.data)
                    if event.message_finished:
                        message, self._fragments = "".join(self._fragments), []
                        yield message
