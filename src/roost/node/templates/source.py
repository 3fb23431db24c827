"""Asks the server for what templates read, and keeps the latest answer to each query.

A question names its allocation, and the server then answers with that job's rights alone. An answer
stands until the server gives another. So a server that is away, or that stops knowing the
allocation, changes nothing.
"""

import asyncio
import json
import random
from collections.abc import Awaitable, Callable, Set
from contextlib import suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any
from urllib.parse import quote

from roost.formats.templates import Query
from roost.node.link.contact import BLOCK_S, Contact, Reply
from roost.node.link.errors import LinkError

_FIRST_RETRY_S, _SLOWEST_RETRY_S = 0.1, 3.0
_PAUSE_S = 0.05  # Between answers, so that a busy catalogue is read in batches.


class ServerAway(Exception):
    pass


@dataclass(frozen=True)
class Answer:
    index: int = field(compare=False)
    data: Any = None  # None if there is no such thing.
    forbidden: bool = False


class ServerSource:
    def __init__(self, contact: Contact) -> None:
        self.contact = contact

    async def ask(
        self, query: Query, namespace: str, allocation_id: str, task: str, index: int
    ) -> Answer:
        """With an index, waits a while for an answer that is newer."""
        parameters = {"namespace": namespace}
        path = f"/v1/{query.kind}"
        if query.kind == "vars":
            parameters["prefix"] = query.name
        elif query.name:
            path += f"/{quote(query.name)}"
        if index:
            parameters |= {"index": str(index), "wait": f"{BLOCK_S}s"}
        headers = {"X-Roost-Allocation": allocation_id, "X-Roost-Task": quote(task, safe="")}
        try:
            return _answer(await self.contact.read(path, parameters, headers))
        except (LinkError, ValueError):
            raise ServerAway("it cannot be reached") from None


def _answer(reply: Reply) -> Answer:
    if reply.status == HTTPStatus.FORBIDDEN:
        return Answer(0, forbidden=True)
    # A proxy whose server is away may say 404 too, but gives no index.
    if reply.news_index is None or reply.status not in (HTTPStatus.OK, HTTPStatus.NOT_FOUND):
        raise ServerAway(f"it answered HTTP {reply.status}")
    data = json.loads(reply.body) if reply.status == HTTPStatus.OK else None
    return Answer(int(reply.news_index), data)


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
