"""What only a node knows, fetched through the server: logs, checks and resource use."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import msgspec
from aiohttp import web

from roost.api.replies import reply
from roost.api.requests import flag, number, row_of
from roost.api.services import SERVICES, server_of, state_of
from roost.api.views.allocations import check_view
from roost.api.views.usage import allocation_usage_view, host_usage_view
from roost.model.commands import NotFound, Refused, Unavailable
from roost.model.messages import (
    Answer,
    CheckResult,
    Failure,
    HostUsage,
    LogChunk,
    Question,
    ReadChecks,
    ReadHostUsage,
    ReadLog,
    ReadTaskUsage,
    TaskUsage,
)
from roost.model.problem import did_you_mean, quoted

_KEEP_ALIVE_S = 10

routes = web.RouteTableDef()


@routes.get("/v1/client/fs/logs/{id}")
async def read_log(request: web.Request) -> web.StreamResponse:
    state = state_of(request)
    allocation = row_of(request, state.allocations, "allocation")
    task, names = request.query.get("task", ""), [t.name for t in state.group_of(allocation).tasks]
    if task not in names:
        raise Refused(f"the allocation has no task {quoted(task)}{did_you_mean(task, names)}")
    stream, origin = request.query.get("type"), request.query.get("origin") or "start"
    if stream not in ("stdout", "stderr"):
        raise Refused("the parameter type must be stdout or stderr")
    if origin not in ("start", "end"):
        raise Refused("the parameter origin must be start or end")
    question = ReadLog(
        allocation_id=allocation.id,
        task=task,
        stream="stdout" if stream == "stdout" else "stderr",
        origin="start" if origin == "start" else "end",
        offset=number(request, "offset") or 0,
        follow=flag(request, "follow"),
    )
    plain = flag(request, "plain")
    async with _ask(request, allocation.node_id, question) as answers:
        return await _relay(request, answers, plain)


@routes.get("/v1/client/allocation/{id}/stats")
async def read_allocation_usage(request: web.Request) -> web.Response:
    state = state_of(request)
    allocation = row_of(request, state.allocations, "allocation")
    async with _ask(request, allocation.node_id, ReadTaskUsage(allocation.id)) as answers:
        tasks = [each async for each in answers if isinstance(each, TaskUsage)]
    return reply(request, allocation_usage_view(tasks, time.time_ns()), state.index)


@routes.get("/v1/allocation/{id}/checks")
@routes.get("/v1/client/allocation/{id}/checks")
async def read_checks(request: web.Request) -> web.Response:
    state = state_of(request)
    allocation = row_of(request, state.allocations, "allocation")
    async with _ask(request, allocation.node_id, ReadChecks(allocation.id)) as answers:
        results = [each async for each in answers if isinstance(each, CheckResult)]
    return reply(request, {each.id: check_view(allocation, each) for each in results}, state.index)


@routes.get("/v1/client/stats")
async def read_host_usage(request: web.Request) -> web.Response:
    state, node_id = state_of(request), request.query.get("node_id", "")
    node = state.nodes.get(node_id)
    if node is None:
        raise NotFound(f"node {quoted(node_id)} not found; the parameter node_id takes a whole id")
    async with _ask(request, node_id, ReadHostUsage()) as answers:
        usage = await anext(answers, None)
    if not isinstance(usage, HostUsage):
        raise Unavailable("the node hung up before it answered")
    return reply(request, host_usage_view(usage, node.fingerprint, time.time_ns()), state.index)


@asynccontextmanager
async def _ask(
    request: web.Request, node_id: str, question: Question
) -> AsyncIterator[AsyncIterator[Answer]]:
    link = server_of(request).leader.sessions.link_to(node_id)
    if link is None:
        node = state_of(request).nodes.get(node_id)
        raise Unavailable(f"the node {quoted(node.name if node else node_id)} is not connected")
    async with request.app[SERVICES].calls.ask(link, question) as answers:
        first = await anext(answers, Failure(503, "the node hung up before it answered"))
        if isinstance(first, Failure):
            raise {400: Refused, 404: NotFound}.get(first.status, Unavailable)(first.reason)
        yield answers


async def _relay(
    request: web.Request, answers: AsyncIterator[Answer], plain: bool
) -> web.StreamResponse:
    """As text, or as Nomad's frames, with an empty one now and then to keep proxies patient."""
    kind = "text/plain; charset=utf-8" if plain else "application/json"
    response = web.StreamResponse(
        headers={"Content-Type": kind, "X-Content-Type-Options": "nosniff"}
    )
    await response.prepare(request)

    async def keep_alive() -> None:
        with suppress(ConnectionError):
            while not plain:
                await asyncio.sleep(_KEEP_ALIVE_S)
                await response.write(b"{}")

    keeping_alive = asyncio.create_task(keep_alive())
    try:
        with suppress(ConnectionError):
            async for chunk in answers:
                if isinstance(chunk, LogChunk):
                    frame = {"Data": chunk.data, "File": chunk.file, "Offset": chunk.offset}
                    await response.write(chunk.data if plain else msgspec.json.encode(frame))
    finally:
        keeping_alive.cancel()
    return response
