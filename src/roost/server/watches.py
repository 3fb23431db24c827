"""Blocking queries: the index at which a topic last changed, and waiting for it to pass one.

A topic's index never falls. It may rise without a change, after a restart or a purge, which only
makes a reader look once more.
"""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import suppress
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


def service_topic(namespace: str, name: str) -> Topic:
    return Topic("services", "name", f"{namespace}/{name}")


class Watches:
    def __init__(self, state: Committed) -> None:
        self._waiting: dict[Topic, set[asyncio.Event]] = {}
        self._rows_awaited = 0
        self.restart(state)

    def restart(self, state: Committed) -> None:
        self._state = state
        self._changed: dict[Topic, int] = {}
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
        rows = [(table.name, row) for table, _, old, new in changes if (row := new or old)]
        jobs = {(name, row.job) for name, row in rows if name in _OF_JOBS}
        # A summary counts the job's children.
        jobs.update((name, row.parent) for name, row in rows if name == "jobs" and row.parent)
        nodes = {row.node_id for name, row in rows if name == "allocations"}
        topics = [Topic(name) for name in {name for name, _ in rows}]
        topics += [Topic(name, "job", job) for name, job in jobs]
        topics += [Topic("allocations", "node", node_id) for node_id in nodes]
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
            self._wake(Topic(table.name, "row", key) for table, key, _, _ in changes)

        gone = [
            Topic(n, "job", job) for _, job in jobs if not state.jobs.get(job) for n in _OF_JOBS
        ]
        nodes.update(row.id for name, row in rows if name == "nodes")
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

    def _wake(self, topics: Iterable[Topic]) -> None:
        for topic in topics:
            for event in self._waiting.get(topic, ()):
                event.set()
