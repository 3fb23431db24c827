"""Tasks where they run: checks' results, resource use, signals and restarts."""

import time

from aiohttp import web

from roost.api.access.needs import capability_over, needs
from roost.api.replies import reply
from roost.api.requests import Body, read_body, row_of
from roost.api.routes.client.asking import ask, ask_for, check_is_upgraded, task_named
from roost.api.services import state_of
from roost.api.views.tasks import allocation_usage_view, check_view
from roost.model.commands import Refused
from roost.model.messages import (
    CheckResult,
    ListProcesses,
    Processes,
    ReadChecks,
    ReadTaskUsage,
    RestartTasks,
    SignalTasks,
    TaskUsage,
)

routes = web.RouteTableDef()


class _Signal(Body):
    signal: str = ""
    task: str = ""


class _Restart(Body):
    task_name: str = ""
    all_tasks: bool = False


@routes.get("/v1/client/allocation/{id}/stats")
@needs(capability_over("allocations", "read-job"))
async def read_allocation_usage(request: web.Request) -> web.Response:
    state = state_of(request)
    allocation = row_of(request, state.allocations, "allocation")
    async with ask(request, allocation.node_id, ReadTaskUsage(allocation.id)) as call:
        tasks = [each async for each in call.answers if isinstance(each, TaskUsage)]
    return reply(request, allocation_usage_view(tasks, time.time_ns()), state.index)


@routes.get("/v1/client/allocation/{id}/processes")
@needs(capability_over("allocations", "alloc-exec", "read-fs"))  # Arguments may hold secrets.
async def list_processes(request: web.Request) -> web.Response:
    state = state_of(request)
    allocation = row_of(request, state.allocations, "allocation")
    check_is_upgraded(request, allocation.node_id)
    listed = await ask_for(request, allocation.node_id, ListProcesses(allocation.id), Processes)
    views = [
        {
            "Task": e.task,
            "PID": e.pid,
            "CPU": e.cpu_percent,
            "RSS": e.rss_bytes,
            "Command": e.command,
        }
        for e in listed.found
    ]
    return reply(request, views, state.index)


@routes.get("/v1/allocation/{id}/checks")
@routes.get("/v1/client/allocation/{id}/checks")
@needs(capability_over("allocations", "read-job"))
async def read_checks(request: web.Request) -> web.Response:
    state = state_of(request)
    allocation = row_of(request, state.allocations, "allocation")
    async with ask(request, allocation.node_id, ReadChecks(allocation.id)) as call:
        results = [each async for each in call.answers if isinstance(each, CheckResult)]
    return reply(request, {each.id: check_view(allocation, each) for each in results}, state.index)


@routes.put("/v1/client/allocation/{id}/signal")
@needs(capability_over("allocations", "alloc-lifecycle"))
async def signal(request: web.Request) -> web.Response:
    body = await read_body(request, _Signal, optional=True)
    name = "SIG" + (body.signal or "KILL").upper().removeprefix("SIG")
    return await _order(request, SignalTasks(request.match_info["id"], body.task, name))


@routes.put("/v1/client/allocation/{id}/restart")
@needs(capability_over("allocations", "alloc-lifecycle"))
async def restart(request: web.Request) -> web.Response:
    body = await read_body(request, _Restart, optional=True)
    if body.task_name and body.all_tasks:
        raise Refused("give either TaskName or AllTasks, not both")
    order = RestartTasks(request.match_info["id"], body.task_name, body.all_tasks)
    return await _order(request, order)


async def _order(request: web.Request, order: SignalTasks | RestartTasks) -> web.Response:
    state = state_of(request)
    allocation = row_of(request, state.allocations, "allocation")
    if order.task:
        task_named(request, allocation, order.task)
    async with ask(request, allocation.node_id, order):
        return reply(request, {"Index": state.index}, state.index)
