"""Answering: blocking queries, lists with their prefixes and pages, and Nomad's headers."""

import asyncio
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar
from urllib.parse import quote, unquote

import msgspec
from aiohttp import web

from roost.api.access.jobs import scrubber_of
from roost.api.access.needs import admit
from roost.api.filters import compile_filter
from roost.api.requests import flag, number
from roost.api.services import execute, server_of
from roost.api.slicing import ROWS_PER_SLICE, paced
from roost.api.views import Json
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
    data = msgspec.json.encode(scrubber_of(request)(body))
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
    id_of: Callable[[T], str] = lambda row: getattr(row, "id"),  # noqa: B009
    order: Callable[[T], str] | None = None,
    whole: Callable[[T], Json] | None = None,
) -> web.StreamResponse:
    """The rows whose id has the request's prefix, in `order` (by default, of id), a page of them.

    A filter sees the `whole` of a row, if `view` gives only a stub.
    A long list is sent in slices, with commits in between: `view` must bear with a later state.
    """
    order = order or id_of
    reverse = flag(request, "reverse")
    prefix = request.query.get("prefix", "")
    found = sorted((r for r in rows if id_of(r).startswith(prefix)), key=order, reverse=reverse)
    if start := unquote(request.query.get("next_token", "")):
        found = [r for r in found if (order(r) <= start if reverse else order(r) >= start)]
    headers = {}
    size = number(request, "per_page")
    found = await matching(request, found, whole or view, size + 1 if size else None)
    if size and len(found) > size:
        headers["X-Nomad-NextToken"] = quote(order(found[size]), safe="")
        del found[size:]
    if len(found) <= ROWS_PER_SLICE or "pretty" in request.query:
        response = reply(request, [view(row) for row in found], index)
        response.headers.update(headers)
        return response
    return await _stream(request, found, view, _headers(index) | headers)


async def matching(
    request: web.Request, rows: list[T], view: Callable[[T], Json], enough: int | None = None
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


async def _stream(
    request: web.Request, rows: Sequence[T], view: Callable[[T], Any], headers: dict[str, str]
) -> web.StreamResponse:
    response = web.StreamResponse(headers=headers)
    await response.prepare(request)
    scrubbed, separator = scrubber_of(request), b"["
    async for part in paced(rows):
        data = msgspec.json.encode(scrubbed(list(map(view, part))))
        await response.write(separator + data[1:-1])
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
