"""Makes and encodes an event once for all the readers that have the same rights.

What a reader is shown depends on its grants alone, so those are part of the key. It is kept for a
moment only, since payloads and masks are made from the state of the time.
"""

import asyncio
from collections.abc import Callable
from functools import cached_property
from operator import attrgetter
from typing import Any

import msgspec
from aiohttp import web

from roost.api.access.jobs import audience_of, scrubber_of
from roost.api.access.needs import admit
from roost.api.services import state_of
from roost.api.views.events import CommitEvents, Event, event_view
from roost.model.acl import Grants
from roost.server.feed import Commit

_KEPT_S = 1
_MOST_KEPT = 10_000  # Events, of about 2 kB each.


class ShownEvent:
    def __init__(self, event: Event, scrubbed: Callable[[Any], Any]) -> None:
        self._event, self._scrubbed = event, scrubbed
        self.index, self.namespace = event.at_index, event.namespace
        self.names = [f"{event.topic}:{key}" for key in ("*", event.key, *event.filter_keys)]
        """Each subscription that it matches."""

    @cached_property
    def encoded(self) -> bytes:
        return msgspec.json.encode(self._scrubbed(event_view(self._event)))


class SharedEvents:
    def __init__(self) -> None:
        self._kept: dict[tuple[int, Grants], list[ShownEvent]] = {}
        self._size = 0
        self._expiry: asyncio.TimerHandle | None = None

    def of(self, request: web.Request, commit: Commit) -> list[ShownEvent]:
        """Those that the caller may see with the rights that it has now, by index."""
        grants = admit(request).grants
        events = self._kept.get(key := (commit.last_index, grants))
        if events is None:
            every = CommitEvents(state_of(request), commit, audience_of(request))
            scrubbed = scrubber_of(request)
            events = [ShownEvent(each, scrubbed) for each in every if _may_see(grants, each)]
            events.sort(key=attrgetter("index"))
            self._keep(key, events)
        return events

    def _keep(self, key: tuple[int, Grants], events: list[ShownEvent]) -> None:
        if self._size > _MOST_KEPT:
            self._forget()
        self._kept[key] = events
        self._size += 1 + len(events)
        self._expiry = self._expiry or asyncio.get_running_loop().call_later(_KEPT_S, self._forget)

    def _forget(self) -> None:
        if self._expiry:
            self._expiry.cancel()
        self._kept, self._size, self._expiry = {}, 0, None


SHARED_EVENTS = web.AppKey("shared_events", SharedEvents)


def _may_see(grants: Grants, event: Event) -> bool:
    if event.topic == "Node":
        return grants.area("node", "read")
    if event.topic == "NodePool":
        return grants.node_pool(event.key, "read")
    return grants.namespace(event.namespace, "read-job")
