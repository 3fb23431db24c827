"""Recent commits, for the event stream.

All readers share one bounded buffer of rows. Events are made from them only when one asks, so a
commit costs next to nothing while nobody listens. A reader that is left behind is told so.
"""

import asyncio
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from itertools import takewhile
from typing import NamedTuple

from roost.model.registration import JobVersion
from roost.state.tables import Change, Tables

MAX_COMMITS = 1000
MAX_CHANGES = 30_000

_TABLES = frozenset(
    {"jobs", "allocations", "deployments", "evaluations", "nodes", "pools", "stacks", "restarts"}
)


class Commit(NamedTuple):
    last_index: int
    changes: list[Change]
    versions: dict[int, JobVersion]  # Those that its rows refer to, which may be collected since.


class FellBehind(Exception):
    pass


class Feed:
    def __init__(self, state: Tables) -> None:
        self._news = asyncio.Event()
        self.restart(state)

    def restart(self, state: Tables) -> None:
        self._state = state
        self._commits: deque[Commit] = deque()
        self._size = 0
        self.floor = state.index  # Every commit after this index is at hand.
        self._announce()

    def publish(self, changes: Iterable[Change]) -> None:
        state = self._state
        kept, collected, needed = [], {}, set()
        for change in changes:
            table, _, old, new = change
            if table is state.versions and old:
                collected[old.create_index] = old
            elif table.name in _TABLES and (row := new or old):
                kept.append(change)
                if table is state.allocations or table is state.jobs:
                    needed.add(row.job_index)
        if not kept:
            return
        versions = {
            i: found for i in needed if (found := state.versions.get(i) or collected.get(i))
        }
        self._commits.append(Commit(state.index, kept, versions))
        self._size += len(kept)
        while len(self._commits) > (1 if self._size > MAX_CHANGES else MAX_COMMITS):
            oldest = self._commits.popleft()
            self._size -= len(oldest.changes)
            self.floor = oldest.last_index
        self._announce()

    async def after(self, index: int, timeout_s: float) -> list[Commit]:
        """The commits past `index`, oldest first; none if the time runs out before one comes."""
        if not self._after(index):
            with suppress(TimeoutError):
                async with asyncio.timeout(timeout_s):
                    await self._news.wait()
        return self._after(index)

    def _after(self, index: int) -> list[Commit]:
        if index < self.floor:
            raise FellBehind(f"this reader fell behind: the events up to {self.floor} are gone")
        return list(takewhile(lambda each: each.last_index > index, reversed(self._commits)))[::-1]

    def _announce(self) -> None:
        self._news.set()
        self._news = asyncio.Event()
