"""Replacing the authority that the cluster made for itself."""

import time
from typing import TYPE_CHECKING

from aiohttp import web

from roost.api.access.needs import ANY_TOKEN, MANAGEMENT, cluster, needs
from roost.api.replies import reply, reply_index, watch
from roost.api.requests import flag
from roost.api.services import SERVICES, state_of
from roost.core.keys import nodes_on_old_authority
from roost.model.commands import Refused
from roost.model.rotation import DropBridges
from roost.server.watches import Topic

if TYPE_CHECKING:
    from roost.server.authority import OwnAuthority

_PATH = "/v1/operator/authority"

routes = web.RouteTableDef()


@routes.get(_PATH)
@needs(ANY_TOKEN)
async def read_authority(request: web.Request) -> web.Response:
    index = await watch(request, Topic("authorities"))
    record = _own(request).record
    body = {
        "Certificate": record.certificate,
        "Next": record.successor.certificate if record.successor else "",
        "Retired": record.retired,
        "Bridges": len(record.bridges),
    }
    return reply(request, body, index)


@routes.get(f"{_PATH}/nodes")
@needs(cluster("node", "read"))
async def list_nodes_behind(request: web.Request) -> web.Response:
    index = await watch(request, Topic("authorities"), Topic("nodes"))
    nodes = nodes_on_old_authority(state_of(request))
    return reply(request, [{"ID": n.id, "Name": n.name, "Status": n.status} for n in nodes], index)


@routes.put(f"{_PATH}/rotate")
@needs(MANAGEMENT)
async def rotate(request: web.Request) -> web.Response:
    own, force = _own(request), flag(request, "force")
    is_unannounced = own.needs_notice and not (own.record.successor or force)
    only_prepares = flag(request, "prepare") or is_unannounced
    tokens = sum(each.expires_ns > time.time_ns() for each in state_of(request).invitations)
    index = (await (own.prepare() if only_prepares else own.rotate())).index
    body = {"Rotated": not only_prepares, "RevokedJoinTokens": 0 if only_prepares else tokens}
    return reply(request, body | {"Index": index}, index)


@routes.put(f"{_PATH}/retire")
@needs(MANAGEMENT)
async def retire(request: web.Request) -> web.Response:
    _own(request)
    return await reply_index(request, DropBridges(flag(request, "force")))


def _own(request: web.Request) -> "OwnAuthority":
    tls = request.app[SERVICES].tls
    if tls is None:
        raise Refused("this cluster does not use TLS, so it has no authority")
    if tls.is_operators:
        raise Refused("the authority is your own --tls-ca; to change it, change that file")
    return tls.own
