"""Rolling restarts of a job's tasks."""

import uuid
from collections.abc import Iterable
from functools import partial
from operator import attrgetter

from aiohttp import web

from roost.api.access.needs import capability, needs
from roost.api.replies import reply_index, reply_list, watch
from roost.api.requests import JOB_PATH, Body, job_of, read_body
from roost.api.services import state_of
from roost.api.views import Json
from roost.api.views.times import stamps
from roost.model.allocation import Allocation
from roost.model.commands import CancelRestarts, Refused, RestartJob
from roost.model.record import HOUR
from roost.model.registration import slot_name, split_job_key
from roost.model.restart import Restart, RestartSpec
from roost.server.watches import Topic
from roost.state.committed import Committed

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
    view = partial(_restart_view, state)
    return await reply_list(request, found, view, index, order=lambda r: f"{r.create_index:019d}")


def _restart_view(state: Committed, restart: Restart) -> Json:
    namespace, job_id = split_job_key(restart.job)
    spec = restart.spec
    return {
        "ID": restart.id,
        "Namespace": namespace,
        "JobID": job_id,
        "Group": spec.group,
        "Task": spec.task,
        "BatchSize": spec.batch_size,
        "BatchWait": spec.batch_wait_ns,
        "Status": restart.status,
        "StatusDescription": state.error_of("restarts", restart.id) or restart.reason,
        "Remaining": restart.remaining,
        "Allocations": _reached(restart, state.allocations_of_job[restart.job]),
        **stamps(restart),
    }


def _reached(restart: Restart, allocations: Iterable[Allocation]) -> list[Json]:
    return [
        {"ID": a.id, "Name": slot_name(a.job, a.group, a.slot), "Stage": a.restart.stage}
        for a in sorted(allocations, key=attrgetter("group", "slot", "node_name"))
        if a.restart and a.restart.restart_id == restart.id
    ]
