"""Accepts connections: a few in each round of the loop, and only while there is room for them.

The event loop's own server would accept all that come, and tell of none before its TLS handshake.
"""

import asyncio
import logging
import socket
import ssl
import time
from functools import partial
from typing import Any

from aiohttp import web
from aiohttp.http import HttpProcessingError

from roost.api.limits.admission import ADMISSION
from roost.api.limits.connections import Connection

_ACCEPTS_PER_ROUND = 32
_PAUSE_S = 0.05
_SWEEP_INTERVAL_S = 1
_READ_BUFFER_BYTES = 64 * 2**10
_LAST_CALL_S = 0.05
_DRAIN_S = 5
_WARNING_INTERVAL_S = 60

_log = logging.getLogger(__name__)
# Whoever sends malformed HTTP gets 400. It needs no token, so it must not fill the log as well.
# Nor is it a fault that a caller hangs up, as a node does on all but the first server to answer.
_CALLERS_DOING = (HttpProcessingError, ConnectionResetError)
_log.addFilter(
    lambda record: not (record.exc_info and isinstance(record.exc_info[1], _CALLERS_DOING))
)


class Listener:
    """It is open from the start."""

    def __init__(
        self, runner: web.AppRunner, listener: socket.socket, tls: ssl.SSLContext | None = None
    ) -> None:
        if runner.server is None:
            raise ValueError("the runner is not set up")
        self._server, self._listener, self._tls = runner.server, listener, tls
        self._admission = runner.app[ADMISSION]
        self._connections = self._admission.connections
        self._next_warning_s = 0.0
        self._loop = asyncio.get_running_loop()
        self._sweeper = self._loop.call_later(_SWEEP_INTERVAL_S, self._sweep)
        listener.setblocking(False)
        self._listen()

    async def close(self) -> None:
        """Takes no more connections, and lets the writes that have arrived be answered."""
        self._admission.is_closing = True
        while self._accept_one():  # Those that the kernel has accepted would be reset.
            pass
        self._loop.remove_reader(self._listener.fileno())
        self._listener.close()
        self._sweeper.cancel()
        give_up_s = time.monotonic() + _DRAIN_S
        await asyncio.sleep(_LAST_CALL_S)
        while self._admission.writes and time.monotonic() < give_up_s:
            await asyncio.sleep(_LAST_CALL_S)

    def _listen(self) -> None:
        if not self._admission.is_closing:
            self._loop.add_reader(self._listener.fileno(), self._accept)

    def _accept(self) -> None:
        # Room is made only for the first, since only that one is known to be there.
        if not self._make_room() or not self._accept_one():
            self._loop.remove_reader(self._listener.fileno())
            self._loop.call_later(_PAUSE_S, self._listen)
            return
        for _ in range(_ACCEPTS_PER_ROUND - 1):
            if not self._connections.has_room or not self._accept_one():
                return

    def _make_room(self) -> bool:
        now_s, connections = time.monotonic(), self._connections
        if connections.make_room(now_s):
            return True
        if len(connections) >= connections.room and now_s >= self._next_warning_s:
            self._next_warning_s = now_s + _WARNING_INTERVAL_S
            _log.warning(
                "all %d connections are in use, so new nodes and clients wait; "
                "raise the hard limit on open files",
                connections.room,
            )
        return False

    def _accept_one(self) -> bool:
        try:
            peer, _ = self._listener.accept()
        except OSError:  # Nobody is there, or the process is out of descriptors after all.
            return False
        connection = Connection(
            self._connections,
            self._server,
            logger=_log,
            access_log=None,
            read_bufsize=_READ_BUFFER_BYTES,
        )
        self._connections.add(connection)
        opening = self._loop.connect_accepted_socket(lambda: connection, peer, ssl=self._tls)
        connection.opening = self._loop.create_task(opening)
        connection.opening.add_done_callback(partial(self._opened, connection))
        return True

    def _opened(self, connection: Connection, task: asyncio.Task[Any]) -> None:
        connection.opening = None
        if task.cancelled() or task.exception():
            self._connections.forget(connection)

    def _sweep(self) -> None:
        self._sweeper = self._loop.call_later(_SWEEP_INTERVAL_S, self._sweep)
        self._connections.sweep(time.monotonic())
