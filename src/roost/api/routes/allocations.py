"""Allocations."""

from collections.abc import Iterable
from functools import cache, partial

from aiohttp import web
from msgspec.structs import asdict

from roost.api.access.jobs import audience_of
from roost.api.access.needs import capability, capability_over, needs, visible
from roost.api.filters import names_used
from roost.api.replies import (
    Listing,
    acknowledge,
    listing_of,
    reply,
    reply_listing,
    reply_shared,
    watch,
)
from roost.api.requests import flag, row_of
from roost.api.services import execute, state_of
from roost.api.views import Json
from roost.api.views.allocations import AllocationStub, AllocationViews
from roost.model.allocation import Allocation
from roost.model.commands import StopAllocation
from roost.server.watches import Topic

routes = web.RouteTableDef()


@routes.get("/v1/allocations")
@needs(capability("read-job"))
async def list_allocations(request: web.Request) -> web.StreamResponse:
    index = await watch(request, Topic("allocations"))
    shows = cache(visible(request))
    found = (each for each in state_of(request).allocations if shows(each.job))
    return await reply_shared(request, partial(_listing, request, found), index)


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
    return await reply_listing(request, await _listing(request, found), index)


async def _listing(request: web.Request, found: Iterable[Allocation]) -> Listing:
    rows = list(found)
    views = AllocationViews(state_of(request), rows)
    resources, tasks = flag(request, "resources"), flag(request, "task_states", True)
    view = views.with_resources if resources else views.stub
    expression = request.query.get("filter", "").strip()
    needs_whole = expression and not names_used(expression) <= {*AllocationStub.__struct_fields__}
    audience = audience_of(request)

    def filtered(each: Allocation) -> Json:
        return views.whole(each, audience) if needs_whole else asdict(views.stub(each))

    return await listing_of(request, rows, lambda each: view(each, tasks), whole=filtered)
