"""Asks the server for what templates read, and keeps the latest answer to each query.

A question names an allocation, and the server then answers with that job's rights alone. Tasks that
have the same rights to a query share one watch on it. A task's first answer is always to a question
that was put after it came, so it is neither stale nor one that the server would now refuse.

An answer stands until the server gives another. So a server that is away, or that stops knowing the
allocation, changes nothing.
"""

from __future__ import annotations

import asyncio
import json
import random
from collections.abc import Hashable, Set
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import quote

from roost.node.link.contact import BLOCK_S, Contact, Reply
from roost.node.link.errors import LinkError

if TYPE_CHECKING:
    from roost.formats.templates import Query

_FIRST_RETRY_S, _SLOWEST_RETRY_S = 0.1, 3.0
_CATALOGUE = ("service", "services")
# Between answers, so that changes are read in batches. A list has more of them than a variable.
_LIST_PAUSE_S, _VARIABLE_PAUSE_S = 0.05, 0.005


class ServerAway(Exception):
    pass


@dataclass(frozen=True)
class Answer:
    index: int = field(compare=False)
    data: Any = None  # None if there is no such thing.
    forbidden: bool = False


class Reader(NamedTuple):
    """A task, as the server knows it."""

    namespace: str
    allocation_id: str
    task: str
    role: Hashable  # All that its rights to variables follow from.

    def key(self, query: Query) -> Hashable:
        """Readers of the same key get the same answer. Any task may read the catalogue."""
        return query, self.namespace, None if query.kind in _CATALOGUE else self.role


class ServerSource:
    def __init__(self, contact: Contact) -> None:
        self.contact = contact
        self._shared: dict[Hashable, _SharedWatch] = {}

    def subscribe(self, query: Query, watches: Watches) -> None:
        if (key := watches.reader.key(query)) not in self._shared:
            self._shared[key] = _SharedWatch(self, query)
        self._shared[key].add(watches)

    def unsubscribe(self, query: Query, watches: Watches) -> None:
        if not self._shared[key := watches.reader.key(query)].remove(watches):
            del self._shared[key]

    async def ask(self, query: Query, reader: Reader, index: int) -> Answer:
        """With an index, waits a while for an answer that is newer."""
        parameters = {"namespace": reader.namespace}
        path = f"/v1/{query.kind}"
        if query.kind == "vars":
            parameters["prefix"] = query.name
        elif query.name:
            path += f"/{quote(query.name)}"
        if index:
            parameters |= {"index": str(index), "wait": f"{BLOCK_S}s"}
        headers = {
            "X-Roost-Allocation": reader.allocation_id,
            "X-Roost-Task": quote(reader.task, safe=""),
        }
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
    """What one task follows."""

    def __init__(self, source: ServerSource, reader: Reader) -> None:
        self.reader = reader
        self.answers: dict[Query, Answer] = {}
        self.trouble = ""  # Why a query has had no answer yet.
        self._source = source
        self._followed: Set[Query] = frozenset()
        self._news = asyncio.Event()

    def follow_only(self, queries: Set[Query]) -> None:
        for query in self._followed - queries:
            self._source.unsubscribe(query, self)
            self.answers.pop(query, None)
        for query in queries - self._followed:
            self._source.subscribe(query, self)
        self._followed = frozenset(queries)

    async def news(self, timeout_s: float | None) -> None:
        """Returns once something has happened since it last returned, or the time is up."""
        loop = asyncio.get_running_loop()
        timer = None if timeout_s is None else loop.call_later(timeout_s, self._news.set)
        try:
            await self._news.wait()
        finally:
            if timer:
                timer.cancel()
        self._news.clear()

    def hear(self, query: Query, answer: Answer) -> None:
        known = self.answers.get(query)
        if known is None or (not answer.forbidden and answer is not known):
            self.answers[query], self.trouble = answer, ""
            self._news.set()

    def hear_trouble(self, query: Query, trouble: str) -> None:
        if query not in self.answers:
            self.trouble = trouble
            self._news.set()


class _SharedWatch:
    def __init__(self, source: ServerSource, query: Query) -> None:
        self._source, self._query = source, query
        self._members: list[Watches] = []  # The last one speaks for all.
        self._askers: set[Watches] = set()  # Those for whom the open question was put.
        self._latest: Answer | None = None
        self._follower: asyncio.Task[None] | None = None
        self._is_waiting = True  # For news or to try again, which a newcomer need not wait for.

    def add(self, member: Watches) -> None:
        self._members.append(member)
        if self._is_waiting:
            self._cancel()
            self._is_waiting, self._follower = False, asyncio.create_task(self._follow())

    def remove(self, member: Watches) -> bool:
        """Returns whether any is left."""
        self._members.remove(member)
        self._askers.discard(member)
        if not self._members:
            self._cancel()
        return bool(self._members)

    def _cancel(self) -> None:
        if self._follower:
            self._follower.cancel()

    async def _follow(self) -> None:
        index, retry_s = 0, _FIRST_RETRY_S
        while True:
            newcomers = self._newcomers()
            speaker, self._askers = (newcomers or self._members)[-1], set(self._members)
            index = 0 if newcomers else index
            self._is_waiting = bool(index)
            try:
                answer = await self._source.ask(self._query, speaker.reader, index)
            except ServerAway as error:
                for member in self._members:
                    member.hear_trouble(self._query, str(error))
            else:
                self._tell(answer, speaker)
                if not answer.forbidden:
                    index, retry_s = max(answer.index, 1), _FIRST_RETRY_S
                    if not self._newcomers():
                        is_list = self._query.kind != "var"
                        await self._rest(_LIST_PAUSE_S if is_list else _VARIABLE_PAUSE_S)
                    continue
                if self._newcomers() or speaker not in self._members:
                    continue
            index = 0  # The server that comes back may have been restored to an earlier one.
            await self._rest(retry_s * random.uniform(0.5, 1))
            retry_s = min(2 * retry_s, _SLOWEST_RETRY_S)

    def _newcomers(self) -> list[Watches]:
        return [each for each in self._members if self._query not in each.answers]

    def _tell(self, answer: Answer, speaker: Watches) -> None:
        if not answer.forbidden:
            if self._latest is None or answer != self._latest:
                self._latest = answer
            for member in self._askers:
                member.hear(self._query, self._latest)
        elif speaker in self._askers:  # Perhaps its allocation has ended, so another speaks next.
            speaker.hear(self._query, answer)
            self._members.remove(speaker)
            self._members.insert(0, speaker)

    async def _rest(self, seconds: float) -> None:
        self._is_waiting = True
        await asyncio.sleep(seconds)
