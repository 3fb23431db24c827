"""The client's side of a WebSocket (RFC 6455) that never blocks, for a loop around `select`.

aiohttp's takes three times as long to import as a whole command takes to run.
"""

import os
import socket
import sys
from binascii import b2a_base64
from collections.abc import Iterator

_TEXT, _CLOSE, _PING, _PONG = 1, 8, 9, 10
_FINAL = _MASKED = 0x80
_WIDTHS = {126: 2, 127: 8}  # These two lengths stand for a longer one, of so many bytes.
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
        self._unread, self._fragments = bytearray(unread), bytearray()
        self._not_ready: tuple[type[OSError], ...] = (BlockingIOError,)
        if ssl := sys.modules.get("ssl"):
            self._not_ready += (ssl.SSLWantReadError, ssl.SSLWantWriteError)

    def send(self, text: str) -> None:
        self._queue(_TEXT, text.encode())

    def flush(self) -> None:
        """Sends as much as there is room for."""
        try:
            del self.unsent[: self.socket.send(self.unsent)]
        except self._not_ready:
            pass
        except OSError:
            self.unsent.clear()  # `receive` tells of it, after what the server said before.

    def receive(self) -> Iterator[bytes]:
        """The whole messages that have come. Raises Closed."""
        yield from self._messages()
        try:
            received = self.socket.recv(_READ_BYTES)
        except self._not_ready:
            return
        except OSError:
            received = b""
        if not received:
            raise Closed
        self._unread += received
        yield from self._messages()

    def _messages(self) -> Iterator[bytes]:
        while frame := self._take_frame():
            first, payload = frame
            kind = first & 0x0F
            if kind == _CLOSE:
                raise Closed(payload[2:].decode(errors="replace"))
            if kind == _PING:
                self._queue(_PONG, payload)
            elif kind != _PONG:
                self._fragments += payload
                if first & _FINAL:
                    message, self._fragments = bytes(self._fragments), bytearray()
                    yield message

    def _take_frame(self) -> tuple[int, bytes] | None:
        unread = self._unread
        if len(unread) < 2:
            return None
        start = 2 + _WIDTHS.get(unread[1], 0)
        end = start + (int.from_bytes(unread[2:start]) if start > 2 else unread[1])
        if len(unread) < end:
            return None
        frame = unread[0], bytes(unread[start:end])
        del unread[:end]
        return frame

    def _queue(self, kind: int, payload: bytes) -> None:
        size, mask = len(payload), os.urandom(4)
        short = size if size < 126 else 126 if size < 2**16 else 127
        longer = size.to_bytes(_WIDTHS[short]) if short in _WIDTHS else b""
        masked = int.from_bytes(payload) ^ int.from_bytes((mask * (size // 4 + 1))[:size])
        self.unsent += bytes([_FINAL | kind, _MASKED | short]) + longer + mask
        self.unsent += masked.to_bytes(size)
