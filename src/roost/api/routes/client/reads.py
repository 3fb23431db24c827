"""Checks' results and resource use."""

import time

from aiohttp import web

from roost.api.access.needs import capability_over, cluster, needs
from roost.api.replies import reply
from roost.api.requests import row_of
from roost.api.routes.client.asking import ask, ask_for, node_named
from roost.api.services import state_of
from roost.api.views.allocations import check_view
from roost.api.views.usage import allocation_usage_view, host_usage_view
from roost.model.messages import (
    CheckResult,
    HostUsage,
    ReadChecks,
    ReadHostUsage,
    ReadTaskUsage,
    TaskUsage,
)

routes = web.RouteTableDef()


@routes.get("/v1/client/allocation/{id}/stats")
@needs(capability_over("allocations", "read-job"))
async def read_allocation_usage(request: web.Request) -> web.Response:
    state = state_of(request)
    allocation = row_of(request, state.allocations, "allocation")
    async with ask(request, allocation.node_id, ReadTaskUsage(allocation.id)) as line:
        tasks = [each async for each in line.answers if isinstance(each, TaskUsage)]
    return reply(request, allocation_usage_view(tasks, time.time_ns()), state.index)


@routes.get("/v1/allocation/{id}/checks")
@routes.get("/v1/client/allocation/{id}/checks")
@needs(capability_over("allocations", "read-job"))
async def read_checks(request: web.Request) -> web.Response:
    state = state_of(request)
    allocation = row_of(request, state.allocations, "allocation")
    async with ask(request, allocation.node_id, ReadChecks(allocation.id)) as line:
        results = [each async for each in line.answers if isinstance(each, CheckResult)]
    return reply(request, {each.id: check_view(allocation, each) for each in results}, state.index)


@routes.get("/v1/client/stats")
@needs(cluster("node", "read"))
async def read_host_usage(request: web.Request) -> web.Response:
    node = node_named(request, request.query.get("node_id", ""))
    usage = await ask_for(request, node.id, ReadHostUsage(), HostUsage)
    view = host_usage_view(usage, node.fingerprint, time.time_ns())
    return reply(request, view, state_of(request).index)
