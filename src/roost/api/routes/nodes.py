"""Nodes: reading them, draining them, keeping work off them, and forgetting them."""

from collections.abc import Iterable
from functools import partial
from typing import Annotated

import msgspec
from aiohttp import web

from roost.api.access.jobs import audience_of
from roost.api.access.needs import cluster, needs, permitted
from roost.api.replies import listing_of, reply, reply_list, reply_shared, watch
from roost.api.requests import Body, check_meta, flag, read_body, row_of
from roost.api.services import execute, state_of
from roost.api.views.allocations import AllocationViews
from roost.api.views.nodes import node_stub, node_view
from roost.model.commands import Command, DrainNode, EvaluateJob, PurgeNode, Refused, SetEligibility
from roost.model.node import DrainSpec, Node
from roost.model.problem import quoted
from roost.server.watches import Topic

routes = web.RouteTableDef()


class _DrainSpec(Body):
    # The bounds leave room to add the time of day within 64 bits.
    deadline: Annotated[int, msgspec.Meta(ge=-(2**62), le=2**62)] | None = None
    ignore_system_jobs: bool | None = None
    move_volumes: bool = False


class _Drain(Body):
    drain_spec: _DrainSpec | None = None
    mark_eligible: bool = False  # It counts when a drain ends, but `nomad` always sends it.
    meta: dict[str, str] = {}


class _Eligibility(Body):
    eligibility: str


@routes.get("/v1/nodes")
@needs(cluster("node", "read"))
async def list_nodes(request: web.Request) -> web.StreamResponse:
    index = await watch(request, Topic("nodes"), Topic("peers"))
    return await reply_nodes(request, state_of(request).nodes, index)


@routes.get("/v1/node/{id}")
@needs(cluster("node", "read"))
async def read_node(request: web.Request) -> web.Response:
    own = (Topic(table, "row", request.match_info["id"]) for table in ("nodes", "peers"))
    index = await watch(request, *own, Topic("volumes"))
    state = state_of(request)
    node = row_of(request, state.nodes, "node")
    return reply(request, node_view(state, node, audience_of(request)), index)


@routes.get("/v1/node/{id}/allocations")
@needs(cluster("node", "read"))
async def list_allocations(request: web.Request) -> web.StreamResponse:
    index = await watch(request, Topic("allocations", "node", request.match_info["id"]))
    state, may_read = state_of(request), permitted(request, "read-job")
    found = [a for a in state.allocations_on_node[request.match_info["id"]] if may_read(a.job)]
    view = partial(AllocationViews(state, found).whole, audience=audience_of(request))
    return await reply_list(request, found, view, index)


async def reply_nodes(
    request: web.Request, found: Iterable[Node], index: int
) -> web.StreamResponse:
    resources, os = flag(request, "resources"), flag(request, "os")
    view = partial(node_stub, state_of(request), resources=resources, os=os)
    whole = partial(node_view, state_of(request), audience=audience_of(request))
    return await reply_shared(
        request, partial(listing_of, request, found, view, whole=whole), index
    )


@routes.put("/v1/node/{id}/drain")
@needs(cluster("node", "write"))
async def drain(request: web.Request) -> web.Response:
    body = await read_body(request, _Drain)
    check_meta(body.meta)
    spec = None
    if asked := body.drain_spec:
        spec = DrainSpec(asked.deadline or 0, bool(asked.ignore_system_jobs), asked.move_volumes)
    command = DrainNode(request.match_info["id"], spec, body.mark_eligible, body.meta)
    return await _update(request, command)


@routes.put("/v1/node/{id}/eligibility")
@needs(cluster("node", "write"))
async def set_eligibility(request: web.Request) -> web.Response:
    wanted = (await read_body(request, _Eligibility)).eligibility
    if wanted not in ("eligible", "ineligible"):
        raise Refused(f'Eligibility is {quoted(wanted)}; it must be "eligible" or "ineligible"')
    return await _update(request, SetEligibility(request.match_info["id"], wanted == "eligible"))


@routes.put("/v1/node/{id}/purge")
@needs(cluster("node", "write"))
async def purge(request: web.Request) -> web.Response:
    return await _update(request, PurgeNode(request.match_info["id"]))


@routes.put("/v1/node/{id}/evaluate")
@needs(cluster("node", "write"))
async def evaluate(request: web.Request) -> web.Response:
    """Evaluates the jobs that run on the node, and those that are meant for every node."""
    state = state_of(request)
    node = row_of(request, state.nodes, "node")
    present = {each.job for each in state.allocations_on_node[node.id] if each.live}
    specs = {each.job: state.versions[each.job_index].spec for each in state.jobs}
    jobs = [
        job
        for job, spec in specs.items()
        if not (spec.stop or spec.is_parent) and (job in present or spec.on_every_node)
    ]
    receipts = [await execute(request, EvaluateJob(job)) for job in sorted(jobs)]
    index = receipts[-1].index if receipts else state.index
    answer = {
        "EvalIDs": [each.evaluation_id for each in receipts] or None,
        "EvalCreateIndex": index if receipts else 0,
        "NodeModifyIndex": node.modify_index,
        "Index": index,
    }
    return reply(request, answer, index)


async def _update(request: web.Request, command: Command) -> web.Response:
    index = (await execute(request, command)).index
    answer = {"EvalIDs": None, "EvalCreateIndex": 0, "NodeModifyIndex": index, "Index": index}
    return reply(request, answer, index)
