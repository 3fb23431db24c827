"""Overlay networks. Nomad has no such routes."""

from functools import partial
from operator import attrgetter

from aiohttp import web

from roost.api.access.needs import (
    caller_of,
    capability_somewhere,
    cluster,
    either,
    lacking,
    needs,
    permitted,
)
from roost.api.replies import reply, reply_index, reply_list, watch
from roost.api.requests import Body, namespace, read_body, row_of
from roost.api.services import execute, state_of
from roost.api.views.networks import network_stub, network_view
from roost.model.commands import DeleteNetwork, NotFound, PutNetwork
from roost.model.network import EVERY_NAMESPACE, INGRESS, OverlayNetwork
from roost.model.problem import quoted
from roost.server.watches import Topic

_PATH = "/v1/network/{id:.+}"  # Any text, so that a wrong name is refused as one.
# Names are the cluster's, so only the handler knows in which namespace the capability is needed.
_READ = either(capability_somewhere("read-job"), cluster("node", "read"))
_WRITE = either(capability_somewhere("submit-job"), cluster("node", "write"))
_COUNTS = Topic("networks"), Topic("leases")

routes = web.RouteTableDef()


class _Wanted(Body, forbid_unknown_fields=True):
    """A misspelt key would otherwise get a subnet that nobody asked for."""

    subnet: str = ""
    internal: bool | None = None
    shared_with: tuple[str, ...] | None = None
    share: tuple[str, ...] | None = None
    unshare: tuple[str, ...] | None = None


@routes.get("/v1/networks")
@needs(_READ)
async def list_networks(request: web.Request) -> web.StreamResponse:
    index = await watch(request, *_COUNTS)
    state = state_of(request)
    view = partial(network_stub, state)
    shown = [each for each in state.networks if _may_see(request, each)]
    return await reply_list(request, shown, view, index, id_of=attrgetter("name"))


@routes.get(_PATH)
@needs(_READ)
async def read_network(request: web.Request) -> web.Response:
    index = await watch(request, *_COUNTS, Topic("publications"), Topic("allocations"))
    if not _may_see(request, row_of(request, state_of(request).networks, "network")):
        raise NotFound(f"network {quoted(request.match_info['id'])} not found")
    return await _reply_network(request, index)


@routes.put(_PATH)
@needs(_WRITE)
async def create(request: web.Request) -> web.Response:
    body = await read_body(request, _Wanted, optional=True)
    name, space = request.match_info["id"], namespace(request)
    _demand_write(request, "" if name == INGRESS else space)
    command = PutNetwork(
        name, body.subnet, space, body.internal, body.shared_with, body.share, body.unshare
    )
    receipt = await execute(request, command)
    return await _reply_network(request, receipt.index)


@routes.delete(_PATH)
@needs(_WRITE)
async def delete(request: web.Request) -> web.Response:
    network = row_of(request, state_of(request).networks, "network")
    _demand_write(request, network.namespace)
    return await reply_index(request, DeleteNetwork(network.name, network.namespace))


def _may_see(request: web.Request, network: OverlayNetwork) -> bool:
    """Whoever may read the jobs of a namespace that may join it."""
    grants = caller_of(request).grants
    if grants.management or grants.area("node", "read") or network.admits(EVERY_NAMESPACE):
        return True
    return any(map(permitted(request, "read-job"), (network.namespace, *network.shared_with)))


def _demand_write(request: web.Request, owner: str) -> None:
    """An empty `owner` is the cluster."""
    grants = caller_of(request).grants
    if grants.management or grants.area("node", "write"):
        return
    if not owner:
        raise lacking("node:write")
    if not grants.namespace(owner, "submit-job"):
        raise lacking("submit-job", "in the network's namespace")


async def _reply_network(request: web.Request, index: int) -> web.Response:
    state = state_of(request)
    network = row_of(request, state.networks, "network")
    sees_all = caller_of(request).grants.management
    view = await network_view(state, network, None if sees_all else permitted(request, "read-job"))
    return reply(request, view, index)
