"""Answering: blocking queries, lists with their prefixes and pages, and Nomad's headers."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable
from functools import cache
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote, unquote

import msgspec
from aiohttp import web

from roost.api.access.jobs import scrubber_of
from roost.api.access.needs import admit, caller_of
from roost.api.filters import compile_filter
from roost.api.requests import flag, number
from roost.api.services import execute, server_of, state_of
from roost.api.sharing import MOST_ROWS, Shared
from roost.api.slicing import ROWS_PER_SLICE
from roost.api.views import Json, View
from roost.model.commands import Command, Receipt, Refused
from roost.model.duration import parse_duration
from roost.model.record import MINUTE, SECOND
from roost.server.watches import Topic

T = TypeVar("T")

DEFAULT_WAIT_NS = 5 * MINUTE
LONGEST_WAIT_NS = 10 * MINUTE
WATCHED_INDEX = web.RequestKey("watched_index", int)
"""Kept on the request, so that whoever is told "not found" can wait for the thing to come."""

_FILTER_SLICE_S = 0.01
_ID = attrgetter("id")


class Listing(NamedTuple):
    """The answer to a request for a list, before any of it is encoded."""

    rows: int
    slice_from: Callable[[int], bytes]  # The JSON of that row and those after it in its slice.
    next_token: str = ""


SHARED_LISTS = web.AppKey("shared_lists", Shared[Listing])


async def watch(request: web.Request, *topics: Topic) -> int:
    """Block if the request asks to. Returns the index of what is read before the next `await`."""
    watches = server_of(request).watches
    try:
        wait_ns = parse_duration(request.query.get("wait") or "0")
    except ValueError as error:
        raise Refused(f"the parameter wait is wrong: {error}") from None
    if past_index := number(request, "index"):
        wait_ns = min(wait_ns or DEFAULT_WAIT_NS, LONGEST_WAIT_NS)
        await watches.wait(topics, past_index, wait_ns / SECOND)
        admit(request)  # The caller's rights may have changed, or the row may have come to be.
    index = request[WATCHED_INDEX] = watches.index_of(topics)
    return index


def reply(request: web.Request, body: object, index: int) -> web.Response:
    return reply_encoded(request, msgspec.json.encode(scrubber_of(request)(body)), index)


def reply_encoded(request: web.Request, data: bytes, index: int) -> web.Response:
    """For JSON that has been scrubbed, or that quotes no stored job."""
    if "pretty" in request.query:
        data = msgspec.json.format(data, indent=4) + b"\n"
    return web.Response(body=data, headers=_headers(index))


def acknowledge(request: web.Request, receipt: Receipt, **more: object) -> web.Response:
    body = {
        "EvalID": receipt.evaluation_id,
        "EvalCreateIndex": receipt.index if receipt.evaluation_id else 0,
        "JobModifyIndex": receipt.job_index,
        "Index": receipt.index,
        **more,
    }
    return reply(request, body, receipt.index)


async def reply_empty(request: web.Request, command: Command) -> web.Response:
    """Executes a command whose answer, as in Nomad, has its index in the headers only."""
    return reply(request, None, (await execute(request, command)).index)


async def reply_index(request: web.Request, command: Command, **more: object) -> web.Response:
    """Executes a command whose answer is its index."""
    index = (await execute(request, command)).index
    return reply(request, {**more, "Index": index}, index)


async def reply_list(
    request: web.Request,
    rows: Iterable[T],
    view: Callable[[T], Json],
    index: int,
    *,
    id_of: Callable[[T], str] = _ID,
    order: Callable[[T], str] | None = None,
) -> web.StreamResponse:
    listing = await listing_of(request, rows, view, id_of=id_of, order=order)
    return await reply_listing(request, listing, index)


async def reply_shared(
    request: web.Request, make: Callable[[], Awaitable[Listing]], index: int
) -> web.StreamResponse:
    """For a list that depends on nothing but the state, the URL and the caller's grants.

    Those who ask for it at the same commit share one encoding, unless it is too long to keep.
    """
    shared = request.app[SHARED_LISTS]
    asked = tuple(each for each in request.query.items() if each[0] not in ("index", "wait"))
    key = (state_of(request).index, request.path, asked, caller_of(request).grants)
    if (listing := shared.get(key)) is None:
        listing = await make()
        if listing.rows <= MOST_ROWS:
            listing = listing._replace(slice_from=cache(listing.slice_from))
            shared.keep(key, listing, listing.rows)
    return await reply_listing(request, listing, index)


async def listing_of(
    request: web.Request,
    rows: Iterable[T],
    view: Callable[[T], Json | View],
    *,
    id_of: Callable[[T], str] = _ID,
    order: Callable[[T], str] | None = None,
    whole: Callable[[T], Json] | None = None,
) -> Listing:
    """The rows whose id has the request's prefix, in `order` (by default, of id), a page of them.

    A filter sees the `whole` of a row, which must be given if `view` gives only a stub.
    A long list is sent in slices, with commits in between: `view` must bear with a later state.
    """
    order = order or id_of
    reverse = flag(request, "reverse")
    if prefix := request.query.get("prefix"):
        rows = (row for row in rows if id_of(row).startswith(prefix))
    found = sorted(rows, key=order, reverse=reverse)
    if start := unquote(request.query.get("next_token", "")):
        found = [r for r in found if (order(r) <= start if reverse else order(r) >= start)]
    next_token, size = "", number(request, "per_page")
    found = await matching(request, found, whole or view, size + 1 if size else None)
    if size and len(found) > size:
        next_token = quote(order(found[size]), safe="")
        del found[size:]
    scrubbed = scrubber_of(request)

    def slice_from(row: int) -> bytes:
        views = list(map(view, found[row : row + ROWS_PER_SLICE]))
        return msgspec.json.encode(scrubbed(views))

    return Listing(len(found), slice_from, next_token)


async def matching(
    request: web.Request, rows: list[T], view: Callable[[T], Any], enough: int | None = None
) -> list[T]:
    """The rows that pass the request's filter. Commits go on meanwhile."""
    if not (expression := request.query.get("filter", "").strip()):
        return rows
    passes, found, rested_s = compile_filter(expression), [], time.monotonic()
    scrubbed = scrubber_of(request)  # Or a filter could guess at what the answer leaves out.
    for row in rows:
        if passes(scrubbed(view(row))):
            found.append(row)
            if len(found) == enough:
                break
        if time.monotonic() - rested_s > _FILTER_SLICE_S:
            await asyncio.sleep(0)
            rested_s = time.monotonic()
    return found


async def reply_listing(request: web.Request, listing: Listing, index: int) -> web.StreamResponse:
    headers = {"X-Nomad-NextToken": listing.next_token} if listing.next_token else {}
    starts = range(0, listing.rows, ROWS_PER_SLICE)
    parts = (memoryview(listing.slice_from(row))[1:-1] for row in starts)
    if len(starts) <= 1 or "pretty" in request.query:
        short = reply_encoded(request, b"[%b]" % b",".join(parts), index)
        short.headers.update(headers)
        return short
    response = web.StreamResponse(headers=_headers(index) | headers)
    await response.prepare(request)
    separator = b"["
    for part in parts:
        await response.write(separator + part)
        await asyncio.sleep(0)
        separator = b","
    await response.write_eof(b"]")
    return response


def _headers(index: int) -> dict[str, str]:
    return {
        "Content-Type": "application/json",
        "X-Nomad-Index": str(index),
        "X-Nomad-KnownLeader": "true",
        "X-Nomad-LastContact": "0",
    }
