"""Roles: named sets of policies. A client token sees those that it holds."""

import re
import uuid

from aiohttp import web

from roost.api.access.needs import ANY_TOKEN, MANAGEMENT, caller_of, needs
from roost.api.replies import reply, reply_list, watch
from roost.api.requests import Body, Forbidden, check_description, name_of, read_body
from roost.api.services import execute, state_of
from roost.api.views.acl import role_view
from roost.model.acl.commands import DeleteRole, PutRole
from roost.model.acl.records import Role, RoleSpec
from roost.model.commands import NotFound
from roost.server.watches import Topic
from roost.state.table import Row, Table

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)

routes = web.RouteTableDef()


class Link(Body):
    """To a policy or a role."""

    id: str = ""
    name: str = ""


class _Role(Body):
    id: str = ""
    name: str = ""
    description: str = ""
    policies: list[Link] = []


@routes.get("/v1/acl/roles")
@needs(ANY_TOKEN)
async def list_roles(request: web.Request) -> web.StreamResponse:
    index = await watch(request, Topic("roles"), Topic("tokens"))
    return await reply_list(request, _visible(request), role_view, index)


@routes.get("/v1/acl/role/{id}")
@routes.get("/v1/acl/role/name/{name}")
@needs(ANY_TOKEN)
async def read_role(request: web.Request) -> web.Response:
    index, wanted = await watch(request, Topic("roles")), request.match_info
    for role in _visible(request):
        if role.id == wanted.get("id") or role.spec.name == wanted.get("name"):
            return reply(request, role_view(role), index)
    if caller_of(request).grants.management:
        raise NotFound("ACL role not found")  # Nomad's clients match on these very words.
    raise Forbidden("Permission denied: a client token reads only its own roles")


@routes.put("/v1/acl/role")
@routes.put("/v1/acl/role/{id}")
@needs(MANAGEMENT)
async def apply(request: web.Request) -> web.Response:
    body = await read_body(request, _Role)
    given = name_of(request, "role", body.id)
    check_description(body.description)
    policies = tuple(dict.fromkeys(link.name for link in body.policies))
    spec = RoleSpec(body.name, policies, body.description)
    is_new = not given or is_import(request, state_of(request).roles, given)
    command = PutRole(given or str(uuid.uuid4()), spec, is_new)
    receipt = await execute(request, command)
    role = state_of(request).roles.get(command.id)
    if role is None:
        raise NotFound("ACL role not found: it was deleted at once")
    return reply(request, role_view(role), receipt.index)


@routes.delete("/v1/acl/role/{id}")
@needs(MANAGEMENT)
async def delete(request: web.Request) -> web.Response:
    receipt = await execute(request, DeleteRole(request.match_info["id"]))
    return reply(request, None, receipt.index)


def is_uuid(text: str) -> bool:
    return bool(_UUID.fullmatch(text))


def is_import(request: web.Request, table: Table[Row], given: str) -> bool:
    """An update names its row in the path. Another cluster's export has its id in the body only."""
    return "id" not in request.match_info and is_uuid(given) and table.get(given) is None


def _visible(request: web.Request) -> list[Role]:
    caller = caller_of(request)
    held = caller.token.spec.roles if caller.token else ()
    return [each for each in state_of(request).roles if caller.grants.management or each.id in held]
