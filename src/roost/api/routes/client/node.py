"""A node's resource use and meta. The node keeps its meta, and the server's copy places work."""

import re
import time

from aiohttp import web
from msgspec.structs import replace

from roost.api.access.needs import cluster, needs
from roost.api.replies import reply
from roost.api.requests import Body, read_body
from roost.api.routes.client.asking import ask_for, link_to, node_named
from roost.api.services import SERVICES, execute, state_of
from roost.api.views.tasks import host_usage_view
from roost.model.commands import Refused, RegisterNode
from roost.model.messages import ApplyMeta, HostUsage, NodeMeta, ReadHostUsage
from roost.model.problem import quoted

_NAME = re.compile(r"[\w-]+(\.[\w-]+)*")

routes = web.RouteTableDef()


class _Apply(Body):
    meta: dict[str, str | None] = {}
    node_id: str = ""


@routes.get("/v1/client/metadata")
@needs(cluster("node", "read"))
async def read_meta(request: web.Request) -> web.Response:
    meta = await ask_for(request, _node_id(request), ApplyMeta({}), NodeMeta)
    return _reply(request, meta)


@routes.put("/v1/client/metadata")
@needs(cluster("node", "write"))
async def apply_meta(request: web.Request) -> web.Response:
    body = await read_body(request, _Apply)
    if not body.meta:
        raise Refused("Meta must set or unset at least one name")
    for name in body.meta:
        if not _NAME.fullmatch(name):
            raise Refused(f"the name {quoted(name)} must be letters, digits, _ and -, with dots")
    node_id = _node_id(request, body.node_id)
    async with request.app[SERVICES].calls.turn(node_id):
        return _reply(request, await _apply(request, node_id, ApplyMeta(body.meta)))


async def _apply(request: web.Request, node_id: str, question: ApplyMeta) -> NodeMeta:
    link = link_to(request, node_id)
    try:
        meta = await ask_for(request, node_id, question, NodeMeta)
        # Only a node that is still linked may be registered, since that marks it as ready.
        link = link_to(request, node_id)
        node = node_named(request, node_id)
        await execute(request, RegisterNode(replace(node.fingerprint, meta=meta.effective)))
    except BaseException as error:
        if type(error) is not Refused:
            link.close()  # The node may have taken the change. Its next Hello tells.
        raise
    return meta


def _node_id(request: web.Request, in_body: str = "") -> str:
    """A request that names no node means the only one, as on Nomad's development agent."""
    if named := request.query.get("node_id") or in_body:
        return node_named(request, named).id
    nodes = list(state_of(request).nodes)
    if len(nodes) != 1:
        raise Refused("name the node with the parameter node_id, or with -node-id")
    return nodes[0].id


def _reply(request: web.Request, meta: NodeMeta) -> web.Response:
    body = {"Meta": meta.effective, "Static": meta.static, "Dynamic": meta.dynamic}
    return reply(request, body, state_of(request).index)


@routes.get("/v1/client/stats")
@needs(cluster("node", "read"))
async def read_host_usage(request: web.Request) -> web.Response:
    node = node_named(request, request.query.get("node_id", ""))
    usage = await ask_for(request, node.id, ReadHostUsage(), HostUsage)
    view = host_usage_view(usage, node.fingerprint, time.time_ns())
    return reply(request, view, state_of(request).index)
