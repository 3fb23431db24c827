"""`roost stack run`: one WebSocket starts a container, runs a command in it, and ends it."""

import asyncio
import secrets
from contextlib import suppress

import msgspec
from aiohttp import WSCloseCode, web

from roost.api.access.jobs import check_job
from roost.api.access.needs import both, capability, needs
from roost.api.requests import JOB_PATH, flag, job_of, no_such_job
from roost.api.routes.client.exec import command_of, converse, new_socket
from roost.api.services import execute, server_of, state_of
from roost.model.allocation import Allocation
from roost.model.commands import BeginOneOff, Refused, StopJob
from roost.model.messages import Execute
from roost.model.registration import job_key
from roost.server.watches import Topic

_ALLOCATIONS = (Topic("allocations"), Topic("evaluations"))
_ROOM_S = 30  # How long it waits for a place.

routes = web.RouteTableDef()


@routes.get(JOB_PATH + "/run")
@needs(both(capability("submit-job"), capability("alloc-exec")))
async def run(request: web.Request) -> web.WebSocketResponse:
    service = state_of(request).current_version(job_of(request))
    if service is None or not service.spec.in_stack or service.spec.parent_id:
        raise no_such_job(request)
    check_job(request, service.spec, "submit-job")
    argv, task, socket = command_of(request), request.query.get("task", ""), new_socket(request)
    begin = BeginOneOff(service.job, task, secrets.token_hex(4))
    job = job_key(service.spec.namespace, f"{service.spec.id}/run-{begin.suffix}")
    try:
        await asyncio.shield(execute(request, begin))
        await socket.prepare(request)
        try:
            allocation = await _running(request, job)
            user, terminal = request.query.get("user", ""), flag(request, "tty")
            question = Execute(allocation.id, task, argv, terminal, user, as_main=True)
            return await converse(request, allocation, question, socket)
        except Refused as refusal:  # The reason for closing is too short for it.
            with suppress(ConnectionError):
                await socket.send_str(msgspec.json.encode({"error": str(refusal)}).decode())
            await socket.close(code=WSCloseCode.INTERNAL_ERROR)
            return socket
    finally:
        with suppress(Refused):  # The next leader ends it.
            await asyncio.shield(execute(request, StopJob(job, purge=True)))


async def _running(request: web.Request, job: str) -> Allocation:
    server, now = server_of(request), asyncio.get_running_loop().time
    give_up_at = now() + _ROOM_S
    while True:
        seen, state = server.watches.index_of(_ALLOCATIONS), server.state
        for each in state.allocations_of_job[job]:
            if not each.live or each.observed.status == "unknown":
                raise Refused(f"its container did not start{each.failure_summary}")
            if any(task.state == "running" for task in (each.observed.tasks or {}).values()):
                return each
            give_up_at = now() + _ROOM_S
        if now() > give_up_at or not state.jobs.get(job):
            found = (e.shortfalls or {} for e in state.evaluations_of_job[job])
            why = (lack.sentences for each in found for lack in each.values())
            raise Refused(f"its container has no place to run. {next(why, '')}".strip())
        await server.watches.wait(_ALLOCATIONS, seen, 1)
