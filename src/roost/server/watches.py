"""Blocking queries: the index at which a topic last changed, and waiting for it to pass one.

A topic's index never falls. It may rise without a change, after a restart or a purge, which only
makes a reader look once more.
"""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import groupby
from operator import itemgetter
from typing import Literal, NamedTuple

from roost.server.catalogue import changed_entries
from roost.state.committed import Committed
from roost.state.table import Key
from roost.state.tables import Change

_OF_JOBS = ("jobs", "versions", "deployments", "evaluations", "allocations")


class Topic(NamedTuple):
    table: str
    scope: Literal["all", "row", "job", "node", "name"] = "all"
    key: Key = ""


_AnyTopic = tuple[str, str, Key]  # It equals a Topic, and is far cheaper to make.


def service_topic(namespace: str, name: str) -> Topic:
    return Topic("services", "name", f"{namespace}/{name}")


class Watches:
    def __init__(self, state: Committed) -> None:
        self._waiting: dict[_AnyTopic, set[asyncio.Event]] = {}
        self._rows_awaited = 0
        self.restart(state)

    def restart(self, state: Committed) -> None:
        self._state = state
        self._changed: dict[_AnyTopic, int] = {}
        self._floor = max(state.index, 1)  # For topics that are not in `_changed`.
        self._wake(list(self._waiting))

    def index_of(self, topics: Iterable[Topic]) -> int:
        return max(map(self._index_of, topics))

    async def wait(self, topics: Sequence[Topic], past_index: int, timeout_s: float) -> None:
        event, rows = asyncio.Event(), sum(topic.scope == "row" for topic in topics)
        self._rows_awaited += rows
        for topic in topics:
            self._waiting.setdefault(topic, set()).add(event)
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(timeout_s):
                    while self.index_of(topics) <= past_index:
                        await event.wait()
                        event.clear()
        finally:
            self._rows_awaited -= rows
            for topic in topics:
                self._waiting[topic].discard(event)
                if not self._waiting[topic]:
                    del self._waiting[topic]

    def publish(self, changes: Sequence[Change]) -> None:
        state = self._state
        topics: list[_AnyTopic] = []
        jobs: set[str] = set()
        nodes: set[str] = set()
        for table, own in groupby(changes, itemgetter(0)):
            if not (rows := [row for _, _, old, new in own if (row := new or old)]):
                continue
            touched = {row.job for row in rows} if table.name in _OF_JOBS else set()
            if table is state.jobs:  # A summary counts the job's children.
                touched.update(row.parent for row in rows if row.parent)
            elif table is state.allocations:
                hosts = {row.node_id for row in rows}
                topics += [("allocations", "node", node_id) for node_id in hosts]
                nodes |= hosts
            elif table is state.nodes:
                nodes.update(row.id for row in rows)
            topics += [Topic(table.name), *((table.name, "job", job) for job in touched)]
            jobs |= touched
        services = {
            (entry.namespace, entry.service.name)
            for table, _, old, new in changes
            if table is state.allocations
            and ((new and new.observed.services) or (old and old.observed.services))
            for entries in changed_entries(old, new)
            for entry in entries
        }
        if services:
            topics += [Topic("services"), *(service_topic(*each) for each in services)]
        self._changed.update(dict.fromkeys(topics, state.index))
        self._wake(topics)
        if self._rows_awaited:
            self._wake((table.name, "row", key) for table, key, _, _ in changes)

        gone = [Topic(n, "job", job) for job in jobs if not state.jobs.get(job) for n in _OF_JOBS]
        gone += [Topic("allocations", "node", each) for each in nodes if not state.nodes.get(each)]
        gone += [service_topic(*each) for each in services if not state.providers_of[each]]
        for topic in gone:
            self._changed.pop(topic, None)
            self._floor = state.index

    def _index_of(self, topic: Topic) -> int:
        if topic.scope != "row":
            return self._changed.get(topic, self._floor)
        row = self._state.by_name[topic.table].get(topic.key)
        if row is None:
            return self._index_of(Topic(topic.table))
        restores = (cluster.restore_index for cluster in self._state.clusters)
        return max((int(row.modify_index), *restores))

    def _wake(self, topics: Iterable[_AnyTopic]) -> None:
        for topic in filter(self._waiting.__contains__, topics):
            for event in self._waiting[topic]:
                event.set()
