"""The open connections, and which of them to cut off: those that wait, trickle or do not read.

A connection is a stranger until it has carried a valid token. One with no request in progress is
idle, even while headers trickle in, and makes way when room is short, strangers first.
"""

import asyncio
import time
from collections import Counter, OrderedDict
from typing import Any

from aiohttp import StreamReader, hdrs, web

MAX_STRANGERS = 4096
MAX_HEAD_BYTES = 64 * 2**10
MAX_UNREAD_BYTES = 256 * 2**20
STRANGER_S = 10
IDLE_S = 300  # Also for a reader that takes nothing.
BODY_GRACE_S = 20
SLOWEST_BODY_BYTES_PER_S = 16 * 2**10
_END_OF_HEAD = b"\r\n\r\n"
_SAFE_S = 1  # A newcomer has this long to show its token, however many follow it.


class Connection(web.RequestHandler):
    def __init__(self, table: "Connections", server: web.Server, **options: Any) -> None:
        super().__init__(server, loop=asyncio.get_running_loop(), **options)
        self.opening: asyncio.Task[Any] | None = None
        self.is_known = self.is_node = False
        self.body: StreamReader | None = None  # Of the newest request.
        self.is_upgraded = False  # It is served, and may have gone over to another protocol.
        self._table = table
        self._head_bytes, self._has_head, self._tail = 0, False, b""
        self._wire: asyncio.Transport | None = None  # aiohttp forgets it before it is flushed.

    @property
    def unsent_bytes(self) -> int:
        return self._wire.get_write_buffer_size() if self._wire else 0

    def abort(self) -> None:
        if self._wire:
            self._wire.abort()
        elif self.opening:
            self.opening.cancel()

    def connection_made(self, transport: Any) -> None:
        self._wire = transport
        super().connection_made(transport)

    def connection_lost(self, exc: BaseException | None) -> None:
        self._wire = None
        self._table.forget(self)
        super().connection_lost(exc)

    def begin(self, request: web.BaseRequest) -> None:
        self._head_bytes, self._has_head, self._tail = 0, False, b""
        self.body = request.content
        self.is_upgraded = hdrs.UPGRADE in request.headers
        self._table.work(self)
        self._table.await_body(self)

    def data_received(self, data: bytes) -> None:
        if not self.is_upgraded and (self.body is None or self.body.is_eof()):
            # The read that ends a head may hold some of the body too, and is not counted.
            is_end = _END_OF_HEAD in self._tail + data[:3] or _END_OF_HEAD in data
            self._has_head, self._tail = self._has_head or is_end, (self._tail + data[-3:])[-3:]
            self._head_bytes += 0 if self._has_head else len(data)
        if self._head_bytes > MAX_HEAD_BYTES:
            self._table.cut(self, "headers")
        else:
            super().data_received(data)

    def pause_writing(self) -> None:
        super().pause_writing()
        self._table.stall(self)

    def resume_writing(self) -> None:
        self._table.unstall(self)
        super().resume_writing()


class Connections:
    def __init__(self, room: int) -> None:
        self.room = room
        self.cuts = Counter[str]()
        self._all: set[Connection] = set()
        # Each with the time since when, oldest first.
        self._strangers: OrderedDict[Connection, float] = OrderedDict()
        self._idle: OrderedDict[Connection, float] = OrderedDict()
        self._sending: dict[Connection, float] = {}
        self._stalled: OrderedDict[Connection, tuple[float, int]] = OrderedDict()
        self._unread_bytes = 0

    def __len__(self) -> int:
        return len(self._all)

    @property
    def has_room(self) -> bool:
        return len(self._all) < self.room and len(self._strangers) < MAX_STRANGERS

    def make_room(self, now_s: float) -> bool:
        """For one more. False if the newcomer has to wait."""
        if self.has_room:
            return True
        crowded = len(self._strangers) >= MAX_STRANGERS
        for waiting in (self._strangers,) if crowded else (self._strangers, self._idle):
            if oldest := _older_than(waiting, now_s - _SAFE_S):
                self.cut(oldest, "room")
                return True
        return False

    def add(self, connection: Connection) -> None:
        self._all.add(connection)
        self.rest(connection)

    def work(self, connection: Connection) -> None:
        self._strangers.pop(connection, None)
        self._idle.pop(connection, None)

    def rest(self, connection: Connection) -> None:
        connection.is_upgraded = False
        if connection in self._all:
            (self._idle if connection.is_known else self._strangers)[connection] = time.monotonic()

    def await_body(self, connection: Connection) -> None:
        if connection in self._all and connection.body and not connection.body.is_eof():
            self._sending[connection] = time.monotonic()

    def stall(self, connection: Connection) -> None:
        self.unstall(connection)
        if connection.is_node or connection not in self._all:  # A link has bounds of its own.
            return
        self._stalled[connection] = time.monotonic(), connection.unsent_bytes
        self._unread_bytes += connection.unsent_bytes
        while self._unread_bytes > MAX_UNREAD_BYTES and len(self._stalled) > 1:
            self.cut(next(iter(self._stalled)), "reader")

    def unstall(self, connection: Connection) -> None:
        self._unread_bytes -= self._stalled.pop(connection, (0, 0))[1]

    def cut(self, connection: Connection, reason: str) -> None:
        self.cuts[reason] += 1
        self.forget(connection)
        connection.abort()

    def forget(self, connection: Connection) -> None:
        self._all.discard(connection)
        self._sending.pop(connection, None)
        self.work(connection)
        self.unstall(connection)

    def sweep(self, now_s: float) -> None:
        for waiting, limit_s in ((self._strangers, STRANGER_S), (self._idle, IDLE_S)):
            while oldest := _older_than(waiting, now_s - limit_s):
                if oldest in self._stalled and oldest.is_known:  # It is still being answered.
                    del waiting[oldest]
                    waiting[oldest] = now_s
                else:
                    self.cut(oldest, "idle")
        for each, since_s in list(self._sending.items()):
            if each.body is None or each.body.is_eof():
                del self._sending[each]
            elif now_s - since_s > BODY_GRACE_S + each.body.total_bytes / SLOWEST_BODY_BYTES_PER_S:
                self.cut(each, "body")
        for each, (since_s, unsent_bytes) in list(self._stalled.items()):
            if each.unsent_bytes < unsent_bytes:
                self.stall(each)
            elif now_s - since_s > IDLE_S:
                self.cut(each, "reader")


def _older_than(waiting: OrderedDict[Connection, float], moment_s: float) -> Connection | None:
    oldest = next(iter(waiting), None)
    return oldest if oldest and waiting[oldest] <= moment_s else None
