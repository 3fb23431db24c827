"""The client's side of HTTP/1.1, as far as the command line needs it.

`http.client` imports `email` and `ssl`, which takes a quarter of a command's time. This follows no
redirect, so a token goes only where it was meant to.
"""

import select
import socket
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

OK, NO_CONTENT, SWITCHING_PROTOCOLS = 200, 204, 101

_READ_BYTES = 2**18
_LONGEST_LINE = 2**16
_MOST_HEADERS = 100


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
        self.unread = b""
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
        if not self.unread:
            self.unread = self.socket.recv(_READ_BYTES)
        if not self.unread:
            raise BadAnswer("it hung up without an answer")
        version, _, rest = self._line().partition(" ")
        if not version.startswith("HTTP/1."):
            raise BadAnswer("its answer is not HTTP")
        code, _, reason = rest.partition(" ")
        status, headers = _number(code), self._headers()
        if status < OK and status != SWITCHING_PROTOCOLS:  # The real answer follows.
            return self.receive()
        stays_open = version == "HTTP/1.1" and "close" not in headers.get("connection", "").lower()
        return Answer(status, reason, headers, self._body(status, headers, stays_open))

    def close(self) -> None:
        self.socket.close()

    def _headers(self) -> dict[str, str]:
        headers: dict[str, str] = {}
        for _ in range(_MOST_HEADERS):
            if not (line := self._line()):
                return headers
            name, _colon, value = line.partition(":")
            headers[name.lower()] = value.strip()
        raise BadAnswer("its answer has too many headers")

    def _body(self, status: int, headers: dict[str, str], stays_open: bool) -> Iterator[bytes]:
        if status == NO_CONTENT:
            pass
        elif headers.get("transfer-encoding", "").lower() == "chunked":
            while size := _number(self._line().partition(";")[0].strip(), 16):
                yield from self._pieces(size)
                if self._line():
                    raise BadAnswer("its answer is not HTTP")
            self._headers()
        elif "content-length" in headers:
            yield from self._pieces(_number(headers["content-length"]))
        else:
            while piece := self.unread or self.socket.recv(_READ_BYTES):
                self.unread = b""
                yield piece
        self._is_between_requests = stays_open and not self.unread

    def _pieces(self, size: int) -> Iterator[bytes]:
        while size:
            received = self.unread or self._more()
            piece, self.unread = received[:size], received[size:]
            size -= len(piece)
            yield piece

    def _line(self) -> str:
        while b"\n" not in self.unread:
            if len(self.unread) > _LONGEST_LINE:
                raise BadAnswer("its answer is not HTTP")
            self.unread += self._more()
        line, _, self.unread = self.unread.partition(b"\n")
        return line.removesuffix(b"\r").decode("latin-1")

    def _more(self) -> bytes:
        if received := self.socket.recv(_READ_BYTES):
            return received
        raise BadAnswer("its answer was cut short")


def _number(text: str, base: int = 10) -> int:
    try:
        if text.isalnum():  # So it has no sign.
            return int(text, base)
    except ValueError:
        pass
    raise BadAnswer("its answer is not HTTP")
