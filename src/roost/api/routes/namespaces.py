"""Namespaces."""

from aiohttp import web

from roost.api.access.needs import ANY_TOKEN, MANAGEMENT, Need, caller_of, needs
from roost.api.replies import reply, reply_empty, reply_list, watch
from roost.api.requests import Body, check_description, check_meta, name_of, read_body, row_of
from roost.api.services import state_of
from roost.api.views.cluster import namespace_view
from roost.model.cluster import NamespaceSpec
from roost.model.commands import DeleteNamespace, PutNamespace, Refused
from roost.server.watches import Topic

_IN_IT = Need(
    "any capability", lambda request, caller: caller.grants.namespace(request.match_info["id"])
)

routes = web.RouteTableDef()


class _Namespace(Body):
    name: str = ""
    description: str = ""
    meta: dict[str, str] = {}
    quota: str = ""
    capabilities: dict[str, object] = {}
    node_pool_configuration: dict[str, object] = {}
    vault_configuration: dict[str, object] = {}
    consul_configuration: dict[str, object] = {}


@routes.get("/v1/namespaces")
@needs(ANY_TOKEN)
async def list_namespaces(request: web.Request) -> web.StreamResponse:
    index = await watch(request, Topic("namespaces"))
    grants = caller_of(request).grants
    found = [each for each in state_of(request).namespaces if grants.namespace(each.spec.name)]
    return await reply_list(request, found, namespace_view, index, id_of=lambda n: n.spec.name)


@routes.get("/v1/namespace/{id}")
@needs(_IN_IT)
async def read_namespace(request: web.Request) -> web.Response:
    index = await watch(request, Topic("namespaces", "row", request.match_info["id"]))
    found = row_of(request, state_of(request).namespaces, "namespace")
    return reply(request, namespace_view(found), index)


@routes.put("/v1/namespace")
@routes.put("/v1/namespace/{id}")
@needs(MANAGEMENT)
async def apply(request: web.Request) -> web.Response:
    body = await read_body(request, _Namespace)
    name = name_of(request, "namespace", body.name)
    _check(body)
    command = PutNamespace((NamespaceSpec(name, body.description, body.meta),))
    return await reply_empty(request, command)


@routes.delete("/v1/namespace/{id}")
@needs(MANAGEMENT)
async def delete(request: web.Request) -> web.Response:
    return await reply_empty(request, DeleteNamespace(request.match_info["id"]))


def _check(body: _Namespace) -> None:
    check_meta(body.meta)
    check_description(body.description)
    asked = {
        "Quota": [body.quota],
        "Capabilities": body.capabilities.values(),
        "NodePoolConfiguration": body.node_pool_configuration.values(),
        "VaultConfiguration": body.vault_configuration.values(),
        "ConsulConfiguration": body.consul_configuration.values(),
    }
    for setting, values in asked.items():
        if any(each and each != "default" for each in values):
            raise Refused(f"a namespace's {setting} is not supported")
