"""Nodes."""

from collections.abc import Iterable
from functools import partial

from aiohttp import web

from roost.api.access.jobs import audience_of
from roost.api.access.needs import cluster, needs, permitted
from roost.api.replies import reply, reply_list, watch
from roost.api.requests import flag, row_of
from roost.api.services import state_of
from roost.api.views.allocations import AllocationViews
from roost.api.views.nodes import node_stub, node_view
from roost.model.node import Node
from roost.server.watches import Topic

routes = web.RouteTableDef()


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
    return await reply_list(request, found, view, index, whole=whole)
