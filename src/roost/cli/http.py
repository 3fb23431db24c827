"""Requests on a socket, whose answers llhttp parses.

`http.client` imports `email` and `ssl`, which takes a quarter of a command's time. This follows no
redirect, so a token goes only where it was meant to.
"""

import select
import socket
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import httptools

OK, NO_CONTENT, SWITCHING_PROTOCOLS = 200, 204, 101

_READ_BYTES = 2**18
_LONGEST_HEAD_BYTES = 2**20


class BadAnswer(OSError):
    pass


class Answer(NamedTuple):
    status: int
    reason: str
    headers: dict[str, str]  # By names in lower case.
    body: Iterator[bytes]  # As it comes.

    def header(self, name: str, default: str = "") -> str:
        return self.headers.get(name.lower(), default)


class Connection:
    """One request at a time. Its methods, and an answer's body, raise OSError."""

    def __init__(self, line: socket.socket, host: str) -> None:
        self.socket, self._host = line, host
        self.unread = b""  # What came after the answer that switched protocols.
        self._is_between_requests = False

    @property
    def is_reusable(self) -> bool:
        """Whether the last answer was read to its end, and the server has not hung up since."""
        if not self._is_between_requests:
            return False
        poller = select.poll()
        poller.register(self.socket, select.POLLIN)
        return not poller.poll(0)

    def send(
        self,
        method: str,
        target: str,
        headers: Mapping[str, str],
        body: bytes | Iterable[bytes] | None = None,
    ) -> None:
        self._is_between_requests = False
        lines = [f"{method} {target} HTTP/1.1", f"Host: {self._host}", "Accept-Encoding: identity"]
        lines += (f"{name}: {value}" for name, value in headers.items())
        if isinstance(body, bytes):
            lines.append(f"Content-Length: {len(body)}")
        elif body is not None:
            lines.append("Transfer-Encoding: chunked")
        if not all(map(str.isprintable, lines)):
            raise ValueError("a request's head holds a control character")
        head = "\r\n".join([*lines, "", ""]).encode()
        if body is None or isinstance(body, bytes):
            self.socket.sendall(head + (body or b""))
            return
        self.socket.sendall(head)
        for chunk in filter(None, body):
            self.socket.sendall(b"%x\r\n%b\r\n" % (len(chunk), chunk))
        self.socket.sendall(b"0\r\n\r\n")

    def receive(self) -> Answer:
        parts, head_bytes = _Parts(), 0
        while not parts.status:
            head_bytes += self._feed(parts)
            if not parts.status and head_bytes > _LONGEST_HEAD_BYTES:
                raise BadAnswer("its answer has too many headers")
        return Answer(parts.status, parts.reason, parts.headers, self._body(parts))

    def close(self) -> None:
        self.socket.close()

    def _body(self, parts: "_Parts") -> Iterator[bytes]:
        while True:
            pieces, parts.body = parts.body, []
            yield from pieces
            if parts.is_complete:
                self._is_between_requests = parts.stays_open
                return
            self._feed(parts)

    def _feed(self, parts: "_Parts") -> int:
        received = self.socket.recv(_READ_BYTES)
        if not received:
            if not parts.has_begun:
                raise BadAnswer("it hung up without an answer")
            if not parts.status or {"content-length", "transfer-encoding"} & parts.headers.keys():
                raise BadAnswer("its answer was cut short")
            parts.is_complete = True
        try:
            parts.parser.feed_data(received)
        except httptools.HttpParserUpgrade as upgrade:
            self.unread = received[upgrade.args[0] :]
        except httptools.HttpParserError:
            raise BadAnswer("its answer is not HTTP") from None
        return len(received)


class _Parts:
    """Of one answer, as its parser tells them."""

    def __init__(self) -> None:
        self.parser = httptools.HttpResponseParser(self)
        self.has_begun = self.is_complete = self.stays_open = False
        self.status = 0  # Until the head is whole.
        self.reason = ""
        self.headers: dict[str, str] = {}
        self.body: list[bytes] = []

    def on_message_begin(self) -> None:
        if self.is_complete:
            raise BadAnswer("a second answer")
        self.has_begun, self.reason, self.headers = True, "", {}

    def on_status(self, reason: bytes) -> None:
        self.reason += reason.decode("latin-1")

    def on_header(self, name: bytes, value: bytes) -> None:
        self.headers[name.decode("latin-1").lower()] = value.decode("latin-1").strip()

    def on_headers_complete(self) -> None:
        status = self.parser.get_status_code()
        if status >= OK or status == SWITCHING_PROTOCOLS:  # Or else the real answer follows.
            self.status = status

    def on_body(self, piece: bytes) -> None:
        self.body.append(piece)

    def on_message_complete(self) -> None:
        self.is_complete, self.stays_open = bool(self.status), self.parser.should_keep_alive()
