"""The event stream: a line of JSON for each index, and an empty one as a heartbeat."""

import asyncio
import time
from collections.abc import Iterator
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

import msgspec
from aiohttp import web

from roost.api.access.needs import capability, cluster, either, needs
from roost.api.requests import namespace, number
from roost.api.services import server_of, state_of
from roost.api.shared_events import ShownEvent, events_shown
from roost.api.views.events import TOPICS
from roost.model.commands import Refused
from roost.model.problem import quoted
from roost.server.feed import FellBehind

HEARTBEAT_S = 10
STALL_S = 60  # A reader that takes nothing for this long is cut off.
_EVENTS_PER_SLICE = 100

routes = web.RouteTableDef()


class _Subscription(NamedTuple):
    namespace: str
    names: set[str]  # Each a topic and a key.

    def among(self, events: list[ShownEvent], first_index: int) -> list[ShownEvent]:
        space, names = self
        return [
            each
            for each in events
            if not names.isdisjoint(each.names)
            and (space == "*" or each.namespace in ("", space))
            and each.index >= first_index
        ]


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
                for data in _slices(wanted.among(events_shown(request, commit), first)):
                    await _write(response, data)
                seen = commit.last_index
    except FellBehind as error:
        await response.write_eof(msgspec.json.encode({"Error": str(error)}) + b"\n")
    except TimeoutError:
        if request.transport:
            request.transport.abort()
    return response


def _subscription(request: web.Request) -> _Subscription:
    wanted = _Subscription(namespace(request), set())
    for each in request.query.getall("topic", ["*"]):
        topic, _, key = each.partition(":")
        if topic != "*" and topic not in TOPICS:
            raise Refused(f"there is no topic {quoted(topic)}; Roost has {', '.join(TOPICS)}")
        wanted.names.update(f"{name}:{key or '*'}" for name in TOPICS if topic in ("*", name))
    return wanted


def _slices(events: list[ShownEvent]) -> Iterator[bytes]:
    """A line for each index, cut and joined into slices of equally many events. One at least."""
    parts: list[bytes] = []
    room = _EVENTS_PER_SLICE
    for index, group in groupby(events, attrgetter("index")):
        separator = b'{"Index":%d,"Events":[' % index
        for each in group:
            if not room:
                yield b"".join(parts)
                parts, room = [], _EVENTS_PER_SLICE
            parts += separator, each.encoded
            separator, room = b",", room - 1
        parts.append(b"]}\n")
    yield b"".join(parts)


async def _write(response: web.StreamResponse, data: bytes) -> None:
    if data:
        async with asyncio.timeout(STALL_S):
            await response.write(data)
    await asyncio.sleep(0)  # A reader that keeps up would otherwise hold the loop.
