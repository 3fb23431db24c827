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
_REST_S = 0.25  # So that a burst of new tokens costs few checks.


class Guard:
    def __init__(self) -> None:
        self._open: dict[asyncio.Timeout, web.Request] = {}

    @web.middleware
    async def check(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if need_of(request.match_info.handler) is ANYONE:
            return await handler(request)
        token = admit(request).token
        if request.method != "GET":
            return await handler(request)
        left_s = token.expires_ns / SECOND - time.time() if token and token.expires_ns else None
        try:
            async with asyncio.timeout(left_s) as deadline:
                self._open[deadline] = request
                try:
                    return await handler(request)
                finally:
                    del self._open[deadline]
        except TimeoutError:
            if not deadline.expired():
                raise
            _cut_if_begun(request)
            admit(request)  # For the reason.
            raise Forbidden("Permission denied: the token's rights have changed") from None
        except Refused:
            _cut_if_begun(request)
            raise

    async def running(self, app: web.Application) -> AsyncIterator[None]:
        rechecking = asyncio.create_task(self._recheck_on_changes(app[SERVICES].server.watches))
        yield
        rechecking.cancel()
        await asyncio.wait([rechecking])

    async def _recheck_on_changes(self, watches: Watches) -> None:
        while True:
            seen = watches.index_of(_RIGHTS)
            for deadline, request in self._open.items():
                try:
                    admit(request)
                except Exception:  # The request asks again, and reports whatever it is.
                    if not deadline.expired():
                        deadline.reschedule(0)
            await asyncio.sleep(_REST_S)
            await watches.wait(_RIGHTS, seen, _IDLE_S)


def _cut_if_begun(request: web.Request) -> None:
    """A refusal cannot follow half an answer, and that must not pass for a whole one."""
    if request.writer.output_size and request.transport:
        request.transport.abort()
