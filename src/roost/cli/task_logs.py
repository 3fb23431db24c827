"""A task's output, read through the server."""

import codecs
import json
import time
from binascii import a2b_base64
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from threading import Thread
from typing import Literal, NamedTuple

from roost.cli.client import Client, NotFound, Unreachable, route
from roost.cli.output import Json

_FIRST_TAIL_BYTES = 2**13
_RESUME_BYTES = (2**16, 2**22, None)
_LONGEST_LINE = 2**20
_PATIENCE_S = 60
_RETRY_S = 0.25
_START = (0, 0)  # A place in a log is the number of a file, and an offset in that.


class _Piece(NamedTuple):
    file: int
    start: int
    data: bytes

    @property
    def end(self) -> tuple[int, int]:
        return self.file, self.start + len(self.data)

    def after(self, seen: tuple[int, int]) -> bytes:
        file, offset = seen
        return self.data[max(0, offset - self.start) :] if file == self.file else self.data


class TaskLog(NamedTuple):
    client: Client
    allocation_id: str
    task: str
    stream: Literal["stdout", "stderr"]

    def chunks(self, follow: bool, tail: int | None) -> Iterator[bytes]:
        """As the flags --follow and --tail ask."""
        end = None if tail is None else self.tail(tail)
        if follow:
            yield from self.follow(None if end is None else len(end))
        else:
            yield from self.read() if end is None else [end]

    def read(self, last_bytes: int | None = None) -> Iterator[bytes]:
        """All that the node has kept, or its end."""
        return self._stream(last_bytes, plain="true")

    def follow(self, last_bytes: int | None = None) -> Iterator[bytes]:
        """Until the task ends. After the loss of a server it goes on from the very next byte."""
        end = self._end()  # A node that is away from the start is not waited for.
        seen = end if last_bytes == 0 else None
        give_up_at, is_first, is_last = time.monotonic() + _PATIENCE_S, True, False
        while True:
            pieces = self._pieces_from(seen) if seen else self._pieces(last_bytes, follow="true")
            try:
                for piece in pieces:
                    give_up_at = time.monotonic() + _PATIENCE_S
                    if piece and piece.end > (seen or _START):
                        yield piece.after(seen or _START)
                        seen = piece.end
                if is_last:
                    return
                is_first = False
                is_last = self._has_ended()  # A stream also ends when the node loses its server.
            except NotFound:
                if is_first:
                    raise
                return  # The job was purged.
            except Unreachable:
                if time.monotonic() > give_up_at:
                    raise
            time.sleep(0 if is_last else _RETRY_S)

    def tail(self, lines: int) -> bytes:
        """The last `lines` lines. The API counts in bytes, so ask for more until they are there."""
        size = _FIRST_TAIL_BYTES
        while lines:
            end = b"".join(self.read(size))
            pieces = end.removesuffix(b"\n").rsplit(b"\n", lines)
            if len(pieces) > lines:
                return end[len(pieces[0]) + 1 :]
            if len(end) < size:
                return end
            size *= 8
        return b""

    def _end(self) -> tuple[int, int]:
        with suppress(NotFound):  # The task has not started.
            return max((each.end for each in self._pieces(1) if each), default=_START)
        return _START

    def _has_ended(self) -> bool:
        allocation = self.client.get(route("allocation", self.allocation_id))
        state = (allocation["TaskStates"] or {}).get(self.task, {}).get("State")
        return state == "dead" or allocation["ClientStatus"] in ("complete", "failed", "lost")

    def _pieces_from(self, seen: tuple[int, int]) -> Iterator[_Piece | None]:
        """The API cannot name a place in a log that rotates, so go back until they overlap."""
        for last_bytes in _RESUME_BYTES:
            pieces = self._pieces(last_bytes, follow="true")
            for first in pieces:
                if last_bytes and first and (first.file, first.start) > seen:
                    break
                yield from chain([first], pieces)
            else:
                return

    def _pieces(self, last_bytes: int | None, **query: str) -> Iterator[_Piece | None]:
        """With None for each sign that the stream lives."""
        for frame in _frames(self._stream(last_bytes, **query)):
            if data := a2b_base64(frame.get("Data", "")):
                yield _Piece(
                    int(frame["File"].rpartition(".")[2]), frame["Offset"] - len(data), data
                )
            else:
                yield None

    def _stream(self, last_bytes: int | None, **query: str) -> Iterator[bytes]:
        return self.client.stream(
            route("client", "fs", "logs", self.allocation_id),
            task=self.task,
            type=self.stream,
            origin="start" if last_bytes is None else "end",
            offset=last_bytes or 0,
            **query,
        )


def whole_lines(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """So that one stream's output never lands inside a line of the other's."""
    rest = b""
    for chunk in chunks:
        text = rest + chunk
        cut = len(text) if len(text) > _LONGEST_LINE else text.rfind(b"\n") + 1
        rest = text[cut:]
        yield text[:cut]
    if rest:
        yield rest + b"\n"


def as_they_come(*streams: Iterator[bytes]) -> Iterator[bytes]:
    from queue import Queue

    arrived: Queue[bytes | Exception | None] = Queue(maxsize=len(streams))

    def pump(stream: Iterator[bytes]) -> None:
        try:
            for chunk in stream:
                arrived.put(chunk)
        except Exception as error:  # The main thread raises it.
            arrived.put(error)
        arrived.put(None)

    for stream in streams:
        Thread(target=pump, args=(stream,), daemon=True).start()
    for _ in streams:
        for each in iter(arrived.get, None):
            if isinstance(each, Exception):
                raise each
            yield each


def _frames(chunks: Iterable[bytes]) -> Iterator[Json]:
    decoder, text = json.JSONDecoder(), ""
    for more in codecs.iterdecode(chunks, "utf-8"):
        text += more
        with suppress(json.JSONDecodeError):  # The rest has yet to come.
            while text:
                frame, end = decoder.raw_decode(text)
                text = text[end:]
                yield frame
