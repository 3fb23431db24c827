"""The event stream: a line of JSON for each index, and an empty one as a heartbeat."""

import asyncio
import time
from collections.abc import Callable
from itertools import groupby
from operator import attrgetter

import msgspec
from aiohttp import web

from roost.api.access.jobs import audience_of, scrubber_of
from roost.api.access.needs import admit, capability, cluster, either, needs
from roost.api.requests import namespace, number
from roost.api.services import server_of, state_of
from roost.api.views.events import TOPICS, CommitEvents, Event, event_view
from roost.model.acl import Grants
from roost.model.commands import Refused
from roost.model.problem import quoted
from roost.server.feed import Commit, FellBehind

HEARTBEAT_S = 10
STALL_S = 60  # A reader that takes nothing for this long is cut off.
_EVENTS_PER_SLICE = 100

routes = web.RouteTableDef()


@routes.get("/v1/event/stream")
@needs(either(capability("read-job"), cluster("node", "read")))
async def stream(request: web.Request) -> web.StreamResponse:
    wanted, feed = _subscription(request), server_of(request).feed
    # An index that is yet to come means "from now on".
    first = min(number(request, "index") or 0, state_of(request).index + 1)
    seen = max(first - 1, feed.floor)
    response = web.StreamResponse(headers={"Content-Type": "application/json"})
    if 0 < first <= feed.floor:  # Not an error, since Nomad's clients expect the oldest event kept.
        response.headers["X-Roost-Missed-Through"] = str(feed.floor)
    await response.prepare(request)
    next_beat_s = 0.0
    try:
        while True:
            commits = await feed.after(seen, next_beat_s - time.monotonic())
            if time.monotonic() >= next_beat_s:
                await _write(response, b"{}\n")
                next_beat_s = time.monotonic() + HEARTBEAT_S
            for commit in commits:
                await _send(request, response, commit, lambda e: e.at_index >= first and wanted(e))
                seen = commit.last_index
    except FellBehind as error:
        await response.write_eof(msgspec.json.encode({"Error": str(error)}) + b"\n")
    except TimeoutError:
        if request.transport:
            request.transport.abort()
    return response


def _subscription(request: web.Request) -> Callable[[Event], bool]:
    space = namespace(request)
    keys: dict[str, set[str]] = {topic: set() for topic in TOPICS}
    for each in request.query.getall("topic", ["*"]):
        topic, _, key = each.partition(":")
        if topic != "*" and topic not in TOPICS:
            raise Refused(f"there is no topic {quoted(topic)}; Roost has {', '.join(TOPICS)}")
        for name in TOPICS if topic == "*" else [topic]:
            keys[name].add(key or "*")

    def wanted(event: Event) -> bool:
        in_scope = space == "*" or event.namespace in ("", space)
        return in_scope and not keys[event.topic].isdisjoint(("*", event.key, *event.filter_keys))

    return wanted


def _may_see(grants: Grants, event: Event) -> bool:
    if event.topic == "Node":
        return grants.area("node", "read")
    if event.topic == "NodePool":
        return grants.node_pool(event.key, "read")
    return grants.namespace(event.namespace, "read-job")


async def _send(
    request: web.Request,
    response: web.StreamResponse,
    commit: Commit,
    wanted: Callable[[Event], bool],
) -> None:
    index_of, grants = attrgetter("at_index"), admit(request).grants
    asked_for = filter(wanted, CommitEvents(state_of(request), commit, audience_of(request)))
    scrubbed = scrubber_of(request)
    found = sorted((each for each in asked_for if _may_see(grants, each)), key=index_of)
    for index, group in groupby(found, index_of):
        events = list(group)
        for start in range(0, len(events), _EVENTS_PER_SLICE):
            end = start + _EVENTS_PER_SLICE
            data = msgspec.json.encode(scrubbed(list(map(event_view, events[start:end]))))[1:-1]
            opening = b"," if start else b'{"Index":%d,"Events":[' % index
            await _write(response, opening + data + (b"]}\n" if end >= len(events) else b""))
    await asyncio.sleep(0)


async def _write(response: web.StreamResponse, data: bytes) -> None:
    async with asyncio.timeout(STALL_S):
        await response.write(data)
    await asyncio.sleep(0)  # A reader that keeps up would otherwise hold the loop.
