"""Keeps the latest answer to each query of one task's templates.

An answer stands until the server gives another. So a server that is away, or that stops knowing
the allocation, changes nothing.
"""

import asyncio
import random
from collections.abc import Awaitable, Callable, Set
from contextlib import suppress

from roost.formats.templates import Query
from roost.node.templates.source import Answer, ServerAway

_FIRST_RETRY_S, _SLOWEST_RETRY_S = 0.1, 3.0
_PAUSE_S = 0.05  # Between answers, so that a busy catalogue is read in batches.


class Watches:
    def __init__(self, ask: Callable[[Query, int], Awaitable[Answer]]) -> None:
        self.answers: dict[Query, Answer] = {}
        self.trouble = ""  # Why a query has had no answer yet.
        self._ask = ask
        self._followers: dict[Query, asyncio.Task[None]] = {}
        self._news = asyncio.Event()

    def follow_only(self, queries: Set[Query]) -> None:
        for query in self._followers.keys() - queries:
            self._followers.pop(query).cancel()
            self.answers.pop(query, None)
        for query in queries - self._followers.keys():
            self._followers[query] = asyncio.create_task(self._follow(query))

    async def news(self, timeout_s: float | None) -> None:
        """Returns once something has happened since it last returned, or the time is up."""
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout_s):
                await self._news.wait()
        self._news.clear()

    async def _follow(self, query: Query) -> None:
        index, retry_s = 0, _FIRST_RETRY_S
        while True:
            try:
                answer = await self._ask(query, index)
            except ServerAway as error:
                if query not in self.answers:
                    self.trouble = str(error)
                    self._news.set()
            else:
                known = self.answers.get(query)
                if known is None or (not answer.forbidden and answer != known):
                    self.answers[query], self.trouble = answer, ""
                    self._news.set()
                if not answer.forbidden:
                    index, retry_s = max(answer.index, 1), _FIRST_RETRY_S
                    await asyncio.sleep(_PAUSE_S)
                    continue
            index = 0  # The server that comes back may have been restored to an earlier one.
            await asyncio.sleep(retry_s * random.uniform(0.5, 1))
            retry_s = min(2 * retry_s, _SLOWEST_RETRY_S)
