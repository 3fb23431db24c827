"""The output of all of a job's or a stack's replicas, as one stream of JSON lines.

Nothing is gathered. A slow reader slows the nodes' reading of their files, and no task.
"""

import asyncio
import heapq
import time
from collections.abc import AsyncGenerator, Callable, Iterable
from contextlib import AsyncExitStack, aclosing, suppress
from typing import NamedTuple

import msgspec
from aiohttp import web

from roost.api.access.needs import capability, needs
from roost.api.requests import JOB_PATH, flag, job_of, namespace, no_such_job, number
from roost.api.routes.client.asking import ask, check_is_upgraded
from roost.api.services import server_of, state_of
from roost.model.allocation import Allocation
from roost.model.commands import NotFound, Refused
from roost.model.messages import Line, Lines, ReadLines
from roost.model.problem import quoted
from roost.model.regexps import compile_regexp
from roost.model.registration import slot_name
from roost.model.stack_records import stack_key
from roost.server.watches import Topic

MOST_TASKS = 200
_ALLOCATIONS = (Topic("allocations"),)
_REST_S = 0.2
_LINES_PER_WRITE = 500
_READER = capability("read-logs", "read-fs")

_Batches = AsyncGenerator[tuple[Line, ...], None]

routes = web.RouteTableDef()


class _Source(NamedTuple):
    allocation_id: str
    task: str


@routes.get(JOB_PATH + "/logs")
@needs(_READER)
async def of_job(request: web.Request) -> web.StreamResponse:
    if not state_of(request).jobs.get(job := job_of(request)):
        raise no_such_job(request)
    return await _Merger(request, lambda: [job]).run()


@routes.get("/v1/stack/{name}/logs")
@needs(_READER)
async def of_stack(request: web.Request) -> web.StreamResponse:
    space, name = namespace(request), request.match_info["name"]
    if not state_of(request).stacks.get(stack_key(space, name)):
        raise NotFound(f"stack {quoted(name)} not found")
    versions = state_of(request).stack_versions
    return await _Merger(request, lambda: (each.job for each in versions(space, name))).run()


class _Merger:
    def __init__(self, request: web.Request, jobs: Callable[[], Iterable[str]]) -> None:
        self._request, self._jobs, self._tasks = request, jobs, request.query.getall("task", ())
        self._question = ReadLines(
            allocation_id="",
            task="",
            since_ns=number(request, "since") or 0,
            tail=None if (tail := number(request, "tail")) is None else min(tail, 10**6),
            pattern=request.query.get("grep", ""),
            follow=flag(request, "follow"),
        )
        try:
            compile_regexp(self._question.pattern.encode())
        except (ValueError, UnicodeError) as error:
            raise Refused(f"the filter is not a regular expression: {error}") from None
        headers = {"Content-Type": "application/x-ndjson", "X-Content-Type-Options": "nosniff"}
        self._response = web.StreamResponse(headers=headers)
        self._seen_ns: dict[_Source, int] = {}  # The time of each one's last line.
        self._whole: set[_Source] = set()  # Those that can have no more.
        self._warned: set[str] = set()

    async def run(self) -> web.StreamResponse:
        await self._response.prepare(self._request)
        with suppress(ConnectionError):
            async with AsyncExitStack() as stack:
                found = await self._sources()
                streams = {
                    key: await stack.enter_async_context(aclosing(self._read(key, each)))
                    for key, each in found.items()
                }
                await self._merge(found, streams)
                if self._question.follow:
                    await self._follow(found, streams)
        return self._response

    async def _sources(self) -> dict[_Source, Allocation]:
        """The tasks that have started, those of the newest allocations first."""
        state = state_of(self._request)
        own = (each for job in self._jobs() for each in state.allocations_of_job[job])
        found = [
            (_Source(each.id, name), each)
            for each in sorted(own, key=lambda each: (each.ended, -each.create_index, each.id))
            for name, task in (each.observed.tasks or {}).items()
            if task.started_ns and (not self._tasks or name in self._tasks)
            if not (each.ended and each.observed.ended_ns < self._question.since_ns)
        ]
        if any(not each.ended for _, each in found[MOST_TASKS:]):
            await self._warn(f"only the newest {MOST_TASKS} tasks are shown")
        return dict(found[:MOST_TASKS])

    async def _read(self, key: _Source, allocation: Allocation, is_late: bool = False) -> _Batches:
        """An empty batch ends its history."""
        question = msgspec.structs.replace(self._question, allocation_id=key[0], task=key.task)
        if is_late:  # It began, or its node came back, while it was followed.
            since_ns = self._seen_ns.get(key, question.since_ns - 1) + 1
            question = msgspec.structs.replace(question, tail=None, since_ns=since_ns)
        had_ended = allocation.ended or (allocation.observed.tasks or {})[key.task].state == "dead"
        try:
            check_is_upgraded(self._request, allocation.node_id)
            async with ask(self._request, allocation.node_id, question) as call:
                async for answer in call.answers:
                    lines = answer.lines if isinstance(answer, Lines) else ()
                    self._seen_ns[key] = lines[-1].at_ns if lines else self._since_ns(key)
                    yield lines
        except NotFound:
            had_ended = True
        except Refused as refusal:
            await self._warn(str(refusal))
        if had_ended:
            self._whole.add(key)

    def _since_ns(self, key: _Source) -> int:
        """A tail of no lines must not turn into the whole log when it is taken up again."""
        return self._seen_ns.get(key, time.time_ns() if self._question.tail == 0 else 0)

    async def _merge(
        self,
        found: dict[_Source, Allocation],
        streams: dict[_Source, _Batches],
    ) -> None:
        """Their histories, by time."""
        waiting: dict[_Source, list[Line]] = {}
        heap: list[tuple[int, _Source]] = []

        async def refill(key: _Source) -> None:
            waiting[key] = waiting.get(key) or list(reversed(await anext(streams[key], ())))
            if waiting[key]:
                heapq.heappush(heap, (waiting[key][-1].at_ns, key))

        await asyncio.gather(*map(refill, streams))
        while heap:
            views: list[dict[str, object]] = []
            while heap and len(views) < _LINES_PER_WRITE:
                _, key = heapq.heappop(heap)
                views.append(_view(key, found[key], waiting[key].pop()))
                await refill(key)
            await self._write(views)

    async def _follow(
        self,
        found: dict[_Source, Allocation],
        streams: dict[_Source, _Batches],
    ) -> None:
        async def pump(key: _Source, of: Allocation, stream: _Batches) -> None:
            async with aclosing(stream):
                async for lines in stream:
                    await self._write([_view(key, of, each) for each in lines])
            await asyncio.sleep(1)  # Before it is asked again.

        watches = server_of(self._request).watches
        pumps = {key: asyncio.create_task(pump(key, found[key], e)) for key, e in streams.items()}
        try:
            while True:
                seen = watches.index_of(_ALLOCATIONS)
                for key in [key for key, each in pumps.items() if each.done()]:
                    pumps.pop(key).result()
                for key, each in (await self._sources()).items():
                    if key not in pumps and key not in self._whole:
                        pumps[key] = asyncio.create_task(
                            pump(key, each, self._read(key, each, True))
                        )
                await self._response.write(b"\n")  # So that a reader who has left is noticed.
                await asyncio.sleep(_REST_S)
                await watches.wait(_ALLOCATIONS, seen, 1)
        finally:
            for task in pumps.values():
                task.cancel()
            await asyncio.gather(*pumps.values(), return_exceptions=True)

    async def _warn(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            await self._write([{"Warning": text}])

    async def _write(self, views: list[dict[str, object]]) -> None:
        if views:
            await self._response.write(msgspec.json.Encoder().encode_lines(views))
            await asyncio.sleep(0)


def _view(key: _Source, allocation: Allocation, line: Line) -> dict[str, object]:
    return {
        "Time": line.at_ns,
        "AllocID": allocation.id,
        "Name": slot_name(allocation.job, allocation.group, allocation.slot),
        "NodeName": allocation.node_name,
        "Slot": allocation.slot,
        "Task": key.task,
        "Stream": line.stream,
        "Text": line.text.decode(errors="replace"),
    }
