"""An allocation's files, and its tasks' logs."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Literal

import msgspec
from aiohttp import web

from roost.api.access.needs import capability_over, needs
from roost.api.replies import reply
from roost.api.requests import flag, number, row_of
from roost.api.routes.client.asking import HUNG_UP, ask, ask_for, task_named
from roost.api.services import state_of
from roost.api.views.tasks import file_view
from roost.model.allocation import Allocation
from roost.model.commands import Refused, Unavailable
from roost.model.messages import (
    Answer,
    FileInfo,
    Finished,
    ListFolder,
    LogChunk,
    ReadFile,
    ReadLog,
    StatFile,
)

_KEEP_ALIVE_S = 10

routes = web.RouteTableDef()


@routes.get("/v1/client/fs/logs/{id}")
@needs(capability_over("allocations", "read-logs", "read-fs"))
async def read_log(request: web.Request) -> web.StreamResponse:
    allocation = _allocation(request)
    task = task_named(request, allocation, request.query.get("task", ""))
    stream = request.query.get("type")
    if stream not in ("stdout", "stderr"):
        raise Refused("the parameter type must be stdout or stderr")
    question = ReadLog(
        allocation_id=allocation.id,
        task=task.name,
        stream="stdout" if stream == "stdout" else "stderr",
        origin=_origin(request),
        offset=number(request, "offset") or 0,
        follow=flag(request, "follow"),
    )
    return await _read(request, question, flag(request, "plain"))


@routes.get("/v1/client/fs/ls/{id}")
@needs(capability_over("allocations", "read-fs"))
async def list_folder(request: web.Request) -> web.Response:
    allocation = _allocation(request)
    question = ListFolder(allocation.id, request.query.get("path") or "/")
    async with ask(request, allocation.node_id, question) as call:
        answers = [each async for each in call.answers]
    if answers[-1:] != [Finished()]:
        raise Unavailable(HUNG_UP)
    files = [file_view(each) for each in answers if isinstance(each, FileInfo)]
    return reply(request, files, state_of(request).index)


@routes.get("/v1/client/fs/stat/{id}")
@needs(capability_over("allocations", "read-fs"))
async def stat_file(request: web.Request) -> web.Response:
    allocation = _allocation(request)
    question = StatFile(allocation.id, request.query.get("path") or "/")
    file = await ask_for(request, allocation.node_id, question, FileInfo)
    kind = "text/plain; charset=utf-8" if file.is_text else "application/octet-stream"
    return reply(request, file_view(file) | {"ContentType": kind}, state_of(request).index)


@routes.get("/v1/client/fs/cat/{id}")
@needs(capability_over("allocations", "read-fs"))
async def read_file(request: web.Request) -> web.StreamResponse:
    return await _read(request, ReadFile(_allocation(request).id, _path(request)), plain=True)


@routes.get("/v1/client/fs/readat/{id}")
@needs(capability_over("allocations", "read-fs"))
async def read_part(request: web.Request) -> web.StreamResponse:
    # Nomad's command line asks for the rest of a file with a limit of -1.
    limit = 0 if request.query.get("limit") == "-1" else number(request, "limit") or 0
    offset = number(request, "offset") or 0
    question = ReadFile(_allocation(request).id, _path(request), offset=offset, limit=limit)
    return await _read(request, question, plain=True)


@routes.get("/v1/client/fs/stream/{id}")
@needs(capability_over("allocations", "read-fs"))
async def stream_file(request: web.Request) -> web.StreamResponse:
    question = ReadFile(
        _allocation(request).id,
        _path(request),
        origin=_origin(request),
        offset=number(request, "offset") or 0,
        follow=flag(request, "follow", default=True),
    )
    return await _read(request, question, flag(request, "plain"))


def _allocation(request: web.Request) -> Allocation:
    return row_of(request, state_of(request).allocations, "allocation")


def _path(request: web.Request) -> str:
    if path := request.query.get("path"):
        return path
    raise Refused("the parameter path must name a file")


def _origin(request: web.Request) -> Literal["start", "end"]:
    origin = request.query.get("origin") or "start"
    if origin not in ("start", "end"):
        raise Refused("the parameter origin must be start or end")
    return "start" if origin == "start" else "end"


async def _read(
    request: web.Request, question: ReadLog | ReadFile, plain: bool
) -> web.StreamResponse:
    """As text, or as Nomad's frames."""
    kind = "text/plain; charset=utf-8" if plain else "application/json"
    response = web.StreamResponse(
        headers={"Content-Type": kind, "X-Content-Type-Options": "nosniff"}
    )
    async with ask(request, _allocation(request).node_id, question) as call:
        await response.prepare(request)
        finished = await _relay(call.answers, response, plain)
    if isinstance(question, ReadFile) and not finished and request.transport:
        request.transport.abort()  # Or a part of the file would pass for all of it.
    return response


async def _relay(answers: AsyncIterator[Answer], response: web.StreamResponse, plain: bool) -> bool:
    """Sends an empty frame now and then, to keep proxies patient. True if the node Finished."""

    async def keep_alive() -> None:
        with suppress(ConnectionError):
            while not plain:
                await asyncio.sleep(_KEEP_ALIVE_S)
                await response.write(b"{}")

    keeping_alive = asyncio.create_task(keep_alive())
    try:
        with suppress(ConnectionError):
            async for chunk in answers:
                if not isinstance(chunk, LogChunk):
                    return isinstance(chunk, Finished)
                frame = {"Data": chunk.data, "File": chunk.file, "Offset": chunk.offset}
                frame |= {"FileEvent": chunk.event} if chunk.event else {}
                if data := chunk.data if plain else msgspec.json.encode(frame):
                    await response.write(data)
    finally:
        keeping_alive.cancel()
    return False
