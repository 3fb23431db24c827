"""Rolling restarts of a job's tasks."""

import uuid
from functools import partial

from aiohttp import web

from roost.api.access.needs import capability, needs
from roost.api.replies import reply_index, reply_list, watch
from roost.api.requests import JOB_PATH, Body, job_of, read_body
from roost.api.services import state_of
from roost.api.views.deployments import restart_view
from roost.model.commands import CancelRestarts, Refused, RestartJob
from roost.model.record import HOUR
from roost.model.restart import RestartSpec
from roost.server.watches import Topic

_LARGEST_BATCH = 1_000_000
_LONGEST_WAIT_NS = 365 * 24 * HOUR

routes = web.RouteTableDef()


class _Restart(Body):
    group: str = ""
    task: str = ""
    batch_size: int = 1
    batch_wait: int = 0


@routes.put(JOB_PATH + "/restart")
@needs(capability("alloc-lifecycle"))
async def begin(request: web.Request) -> web.Response:
    body = await read_body(request, _Restart, optional=True)
    if not 1 <= body.batch_size <= _LARGEST_BATCH:
        raise Refused(f"BatchSize must be from 1 to {_LARGEST_BATCH:,}")
    if not 0 <= body.batch_wait <= _LONGEST_WAIT_NS:
        raise Refused("BatchWait must be from 0 to a year, in nanoseconds")
    spec = RestartSpec(body.group, body.task, body.batch_size, body.batch_wait)
    command = RestartJob(job_of(request), str(uuid.uuid4()), spec)
    return await reply_index(request, command, RestartID=command.id)


@routes.put(JOB_PATH + "/restart/cancel")
@needs(capability("alloc-lifecycle"))
async def cancel(request: web.Request) -> web.Response:
    await read_body(request, Body, optional=True)
    return await reply_index(request, CancelRestarts(job_of(request)))


@routes.get(JOB_PATH + "/restarts")
@needs(capability("read-job"))
async def list_restarts(request: web.Request) -> web.StreamResponse:
    index = await watch(request, Topic("restarts"), Topic("errors"))
    state = state_of(request)
    found = state.restarts_of_job[job_of(request)]
    view = partial(restart_view, state)
    return await reply_list(request, found, view, index, order=lambda r: f"{r.create_index:019d}")
