"""Allocations."""

from collections.abc import Iterable
from functools import partial

from aiohttp import web

from roost.api.access.jobs import audience_of
from roost.api.access.needs import capability, capability_over, needs, visible
from roost.api.replies import acknowledge, reply, reply_list, watch
from roost.api.requests import flag, row_of
from roost.api.services import execute, state_of
from roost.api.views.allocations import AllocationViews
from roost.model.allocation import Allocation
from roost.model.commands import StopAllocation
from roost.server.watches import Topic

routes = web.RouteTableDef()


@routes.get("/v1/allocations")
@needs(capability("read-job"))
async def list_allocations(request: web.Request) -> web.StreamResponse:
    index = await watch(request, Topic("allocations"))
    shows = visible(request)
    found = [each for each in state_of(request).allocations if shows(each.job)]
    return await reply_allocations(request, found, index)


@routes.get("/v1/allocation/{id}")
@needs(capability_over("allocations", "read-job"))
async def read_allocation(request: web.Request) -> web.Response:
    index = await watch(request, Topic("allocations", "row", request.match_info["id"]))
    state = state_of(request)
    allocation = row_of(request, state.allocations, "allocation")
    view = AllocationViews(state, [allocation]).whole(allocation, audience_of(request))
    return reply(request, view, index)


@routes.put("/v1/allocation/{id}/stop")
@needs(capability_over("allocations", "alloc-lifecycle"))
async def stop(request: web.Request) -> web.Response:
    command = StopAllocation(request.match_info["id"], flag(request, "no_shutdown_delay"))
    return acknowledge(request, await execute(request, command))


async def reply_allocations(
    request: web.Request, found: Iterable[Allocation], index: int
) -> web.StreamResponse:
    rows = list(found)
    views = AllocationViews(state_of(request), rows)
    resources, tasks = flag(request, "resources"), flag(request, "task_states", True)
    whole = partial(views.whole, audience=audience_of(request))
    return await reply_list(
        request, rows, lambda each: views.stub(each, resources, tasks), index, whole=whole
    )
