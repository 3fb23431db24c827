"""Bounds the requests in progress, and answers 429 past that. Half of all room is kept for nodes.

A token is looked at here only to choose a lane. What it may do is decided later.
"""

import logging
import resource
import time
from collections import Counter
from typing import NamedTuple, cast

from aiohttp import hdrs, web
from aiohttp.typedefs import Handler

from roost.api.access.needs import secret_of
from roost.api.limits.connections import Connection, Connections
from roost.api.limits.turns import Turns
from roost.api.requests import MAX_BODY_BYTES
from roost.api.services import SERVICES, server_of, state_of
from roost.model.messages import CALL_PATH, LINK_PATH
from roost.server import auth

MAX_CONNECTIONS = 100_000
MAX_REQUESTS = 20_000
MAX_BODIES_BYTES = 256 * 2**20
MAX_DELAY_S = 5
_SHARES = 4  # Any caller but a manager may fill one of so many parts.
_SMALL_BODY_BYTES = 16 * 2**10  # These are bounded by their number.
_SPARE_FILES = 128
_NODES_PATHS = (LINK_PATH, CALL_PATH.partition("{")[0])
_STRANGERS = ""

_log = logging.getLogger(__name__)


class _Sender(NamedTuple):
    lane: str
    is_manager: bool = False
    is_node: bool = False


class _Allowance:
    """So much for all clients together, and a share of that for each."""

    def __init__(self, most: int) -> None:
        self.most, self.used = most, 0
        self._of: dict[str, int] = {}

    def fits(self, sender: _Sender, amount: int) -> bool:
        own = self.most if sender.is_manager else self.most // _SHARES
        in_all = sender.is_node or self.used + amount <= self.most
        return not amount or (in_all and self._of.get(sender.lane, 0) + amount <= own)

    def change(self, sender: _Sender, amount: int) -> None:
        if not amount:
            return
        self.used += 0 if sender.is_node else amount
        if held := self._of.pop(sender.lane, 0) + amount:
            self._of[sender.lane] = held


class Admission:
    def __init__(self, room: int) -> None:
        self.connections, self.turns = Connections(room), Turns()
        self.requests = _Allowance(min(room // 2, MAX_REQUESTS))
        self.refusals = Counter[str]()
        self.writes = 0
        self.is_closing = False
        self._bodies = _Allowance(MAX_BODIES_BYTES)

    @web.middleware
    async def admit(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        connection, sender = cast(Connection, request.protocol), _sender(request)
        connection.is_known = sender.lane != _STRANGERS
        is_link = (sender.is_node or sender.is_manager) and request.path.startswith(_NODES_PATHS)
        connection.is_node = is_link
        connection.begin(request)
        try:
            if is_link and sender.is_manager:  # Any number of nodes may share that token.
                return await handler(request)
            body_bytes = _body_bytes(request)
            if excess := self._excess(sender, body_bytes):
                self.refusals[excess] += 1
                return _busy(excess)
            return await self._serve(request, handler, sender, body_bytes, is_link)
        finally:
            self.connections.rest(connection)

    def _excess(self, sender: _Sender, body_bytes: int) -> str:
        if not self.requests.fits(sender, 1):
            return "requests"
        if not self._bodies.fits(sender, body_bytes):
            return "uploads"
        return "work" if self.turns.delay_s(sender.lane) > MAX_DELAY_S else ""

    async def _serve(
        self, request: web.Request, handler: Handler, sender: _Sender, body_bytes: int, first: bool
    ) -> web.StreamResponse:
        is_write, began_s = request.method != "GET", time.monotonic()
        self.writes += is_write
        if not (is_write or first):
            server_of(request).runtime.note_read()
        self.requests.change(sender, 1)
        self._bodies.change(sender, body_bytes)
        try:
            work = handler(request)
            response = await (work if first else self.turns.run(sender.lane, work))
        finally:
            self.writes -= is_write
            self.requests.change(sender, -1)
            self._bodies.change(sender, -body_bytes)
        if self.is_closing:
            response.force_close()
        if _log.isEnabledFor(logging.DEBUG):
            # The route's pattern, since a path or a query may hold a secret.
            known = request.match_info.route.resource
            fields = {"method": request.method, "route": known.canonical if known else ""}
            took_ms = round(1000 * (time.monotonic() - began_s))
            outcome = {"status": response.status, "ms": took_ms, "client": request.remote}
            _log.debug("answered", extra=fields | outcome)
        return response


ADMISSION = web.AppKey("admission", Admission)


def limit(app: web.Application) -> None:
    """Call before the application runs, and let a `Listener` bring its connections."""
    files = resource.getrlimit(resource.RLIMIT_NOFILE)[0] - _SPARE_FILES
    if app[SERVICES].election:
        files //= 2  # What is passed on to the leader takes a second one.
    admission = app[ADMISSION] = Admission(max(min(files, MAX_CONNECTIONS), 2 * _SHARES))
    app.middlewares.insert(0, admission.admit)


def _sender(request: web.Request) -> _Sender:
    secret = secret_of(request)
    try:
        caller = auth.identify(state_of(request), secret, time.time_ns())
    except auth.Unidentified:
        return _Sender(_STRANGERS)
    if caller.node_id:
        return _Sender(f"node {caller.node_id}", is_node=True)
    if caller.token:
        return _Sender(caller.token.digest, is_manager=caller.token.spec.management)
    return _Sender(_STRANGERS)


def _body_bytes(request: web.Request) -> int:
    """The most of it that may come to be in memory."""
    if not request.body_exists:
        return 0
    if request.content_length is None or hdrs.CONTENT_ENCODING in request.headers:
        return MAX_BODY_BYTES
    size = min(request.content_length, MAX_BODY_BYTES)
    return size if size > _SMALL_BODY_BYTES else 0


def _busy(excess: str) -> web.Response:
    amount = "much" if excess == "work" else "many"
    text = f"the server has too {amount} {excess} in hand; try again shortly"
    response = web.Response(status=429, text=text, headers={hdrs.RETRY_AFTER: "1"})
    response.force_close()  # A refusal takes no turn, so the next try must pass the listener.
    return response
