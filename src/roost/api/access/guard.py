"""Lets a request in, and ends one that is still open when its caller loses the right to it.

Only reads are ended, which is what streams and WebSockets begin as. A write runs to its answer.
"""

import asyncio
import time
from collections.abc import AsyncIterator

from aiohttp import web
from aiohttp.typedefs import Handler

from roost.api.access.needs import ANYONE, admit, need_of
from roost.api.requests import Forbidden
from roost.api.services import SERVICES
from roost.model.commands import Refused
from roost.model.record import SECOND
from roost.server.watches import Topic, Watches

_RIGHTS = tuple(map(Topic, ("tokens", "policies", "roles", "credentials")))
_IDLE_S = 3600
_REST_S = 0.25  # So that a burst of new tokens costs few rounds.


class Guard:
    def __init__(self) -> None:
        self._open: dict[asyncio.Timeout, web.Request] = {}

    @web.middleware
    async def let_in(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if need_of(request.match_info.handler) is ANYONE:
            return await handler(request)
        token = admit(request).token
        if request.method != "GET":
            return await handler(request)
        left_s = token.expires_ns / SECOND - time.time() if token and token.expires_ns else None
        try:
            async with asyncio.timeout(left_s) as leave:
                self._open[leave] = request
                try:
                    return await handler(request)
                finally:
                    del self._open[leave]
        except TimeoutError:
            if not leave.expired():
                raise
            _cut_if_begun(request)
            admit(request)  # For the reason.
            raise Forbidden("Permission denied: the token's rights have changed") from None
        except Refused:
            _cut_if_begun(request)
            raise

    async def on_duty(self, app: web.Application) -> AsyncIterator[None]:
        rounds = asyncio.create_task(self._make_rounds(app[SERVICES].server.watches))
        yield
        rounds.cancel()
        await asyncio.wait([rounds])

    async def _make_rounds(self, watches: Watches) -> None:
        while True:
            seen = watches.index_of(_RIGHTS)
            for leave, request in self._open.items():
                try:
                    admit(request)
                except Exception:  # The request asks again, and reports whatever it is.
                    if not leave.expired():
                        leave.reschedule(0)
            await asyncio.sleep(_REST_S)
            await watches.wait(_RIGHTS, seen, _IDLE_S)


def _cut_if_begun(request: web.Request) -> None:
    """A refusal cannot follow half an answer, and that must not pass for a whole one."""
    if request.writer.output_size and request.transport:
        request.transport.abort()
