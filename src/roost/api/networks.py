"""Overlay networks. Nomad has no such routes."""

from functools import partial
from operator import attrgetter

from aiohttp import web

from roost.api.access import caller_of, capability_somewhere, cluster, either, needs, permitted
from roost.api.replies import reply, reply_list, watch
from roost.api.requests import Body, read_body, row_of
from roost.api.services import execute, state_of
from roost.api.views.networks import network_stub, network_view
from roost.model.commands import DeleteNetwork, PutNetwork
from roost.server.watches import Topic

_PATH = "/v1/network/{id:.+}"  # Any text, so that a wrong name is refused as one.
# All namespaces share the networks, so a capability in any of them will do.
_READ = either(capability_somewhere("read-job"), cluster("node", "read"))
_WRITE = either(capability_somewhere("submit-job"), cluster("node", "write"))
_COUNTS = Topic("networks"), Topic("leases")

routes = web.RouteTableDef()


class _Wanted(Body, forbid_unknown_fields=True):
    """A misspelt key would otherwise get a subnet that nobody asked for."""

    subnet: str = ""


@routes.get("/v1/networks")
@needs(_READ)
async def list_networks(request: web.Request) -> web.StreamResponse:
    index = await watch(request, *_COUNTS)
    state = state_of(request)
    view = partial(network_stub, state)
    return await reply_list(request, state.networks, view, index, id_of=attrgetter("name"))


@routes.get(_PATH)
@needs(_READ)
async def read_network(request: web.Request) -> web.Response:
    index = await watch(request, *_COUNTS, Topic("publications"), Topic("allocations"))
    return await _reply_network(request, index)


@routes.put(_PATH)
@needs(_WRITE)
async def create(request: web.Request) -> web.Response:
    body = await read_body(request, _Wanted, optional=True)
    receipt = await execute(request, PutNetwork(request.match_info["id"], body.subnet))
    return await _reply_network(request, receipt.index)


@routes.delete(_PATH)
@needs(_WRITE)
async def delete(request: web.Request) -> web.Response:
    receipt = await execute(request, DeleteNetwork(request.match_info["id"]))
    return reply(request, {"Index": receipt.index}, receipt.index)


async def _reply_network(request: web.Request, index: int) -> web.Response:
    state = state_of(request)
    network = row_of(request, state.networks, "network")
    sees_all = caller_of(request).grants.management
    view = await network_view(state, network, None if sees_all else permitted(request, "read-job"))
    return reply(request, view, index)
