"""Answering: blocking queries, lists with their prefixes and pages, and Nomad's headers."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar
from urllib.parse import quote, unquote

import msgspec
from aiohttp import web

from roost.api.requests import flag, number
from roost.api.services import server_of
from roost.model.commands import Receipt, Refused
from roost.model.duration import parse_duration
from roost.model.record import MINUTE, SECOND
from roost.server.watches import Topic

T = TypeVar("T")

DEFAULT_WAIT_NS = 5 * MINUTE
LONGEST_WAIT_NS = 10 * MINUTE
_ROWS_PER_SLICE = 500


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
    return watches.index_of(topics)


def reply(request: web.Request, body: object, index: int) -> web.Response:
    data = msgspec.json.encode(body)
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


async def reply_list(
    request: web.Request,
    rows: Iterable[T],
    view: Callable[[T], object],
    index: int,
    *,
    id_of: Callable[[T], str] = lambda row: getattr(row, "id"),  # noqa: B009
    order: Callable[[T], str] | None = None,
) -> web.StreamResponse:
    """The rows whose id has the request's prefix, in `order` (by default, of id), a page of them.

    A long list is sent in slices, with commits in between: `view` must bear with a later state.
    """
    if request.query.get("filter"):
        raise Refused("the parameter filter is not supported yet")
    order = order or id_of
    reverse = flag(request, "reverse")
    prefix = request.query.get("prefix", "")
    found = sorted((r for r in rows if id_of(r).startswith(prefix)), key=order, reverse=reverse)
    if start := unquote(request.query.get("next_token", "")):
        found = [r for r in found if (order(r) <= start if reverse else order(r) >= start)]
    headers = {}
    if (size := number(request, "per_page")) and len(found) > size:
        headers["X-Nomad-NextToken"] = quote(order(found[size]), safe="")
        del found[size:]
    if len(found) <= _ROWS_PER_SLICE or "pretty" in request.query:
        response = reply(request, [view(row) for row in found], index)
        response.headers.update(headers)
        return response
    return await _stream(request, found, view, _headers(index) | headers)


async def _stream(
    request: web.Request, rows: Sequence[T], view: Callable[[T], Any], headers: dict[str, str]
) -> web.StreamResponse:
    response = web.StreamResponse(headers=headers)
    await response.prepare(request)
    for start in range(0, len(rows), _ROWS_PER_SLICE):
        data = msgspec.json.encode([view(row) for row in rows[start : start + _ROWS_PER_SLICE]])
        await response.write((b"," if start else b"[") + data[1:-1])
        await asyncio.sleep(0)
    await response.write_eof(b"]")
    return response


def _headers(index: int) -> dict[str, str]:
    return {
        "Content-Type": "application/json",
        "X-Nomad-Index": str(index),
        "X-Nomad-KnownLeader": "true",
        "X-Nomad-LastContact": "0",
    }
