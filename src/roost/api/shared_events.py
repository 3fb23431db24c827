"""Makes and encodes an event once for all the readers that have the same rights."""

from collections.abc import Callable
from functools import cached_property
from operator import attrgetter
from typing import Any

import msgspec
from aiohttp import web

from roost.api.access.jobs import audience_of, scrubber_of
from roost.api.access.needs import admit
from roost.api.services import state_of
from roost.api.sharing import Shared
from roost.api.views.events import CommitEvents, Event, event_view
from roost.model.acl import Grants
from roost.server.feed import Commit


class ShownEvent:
    def __init__(self, event: Event, scrubbed: Callable[[Any], Any]) -> None:
        self._event, self._scrubbed = event, scrubbed
        self.index, self.namespace = event.at_index, event.namespace
        self.names = [f"{event.topic}:{key}" for key in ("*", event.key, *event.filter_keys)]
        """Each subscription that it matches."""

    @cached_property
    def encoded(self) -> bytes:
        return msgspec.json.encode(self._scrubbed(event_view(self._event)))


SHARED_EVENTS = web.AppKey("shared_events", Shared[list[ShownEvent]])


def events_shown(request: web.Request, commit: Commit) -> list[ShownEvent]:
    """Those that the caller may see with the rights that it has now, by index."""
    shared, grants = request.app[SHARED_EVENTS], admit(request).grants
    if (events := shared.get(key := (commit.last_index, grants))) is None:
        every = CommitEvents(state_of(request), commit, audience_of(request))
        scrubbed = scrubber_of(request)
        events = [ShownEvent(each, scrubbed) for each in every if _may_see(grants, each)]
        events.sort(key=attrgetter("index"))
        shared.keep(key, events, len(events))
    return events


def _may_see(grants: Grants, event: Event) -> bool:
    if event.topic == "Node":
        return grants.area("node", "read")
    if event.topic == "NodePool":
        return grants.node_pool(event.key, "read")
    return grants.namespace(event.namespace, "read-job")
