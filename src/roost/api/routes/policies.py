"""Policies, and roles, which are named sets of them. A client token sees those that it holds."""

import logging
import re
import uuid

from aiohttp import web
from msgspec import field

from roost.api.access.needs import ANY_TOKEN, MANAGEMENT, caller_of, needs
from roost.api.replies import reply, reply_empty, reply_list, watch
from roost.api.requests import Body, Forbidden, check_description, name_of, read_body
from roost.api.services import SERVICES, execute, state_of
from roost.api.views.acl import policy_stub, policy_view, role_view
from roost.model.acl import (
    ANONYMOUS,
    DeletePolicy,
    DeleteRole,
    Policy,
    PolicySpec,
    PutPolicy,
    PutRole,
    Role,
    RoleSpec,
    Workload,
)
from roost.model.commands import NotFound, Refused
from roost.model.problem import quoted
from roost.server.watches import Topic
from roost.state.table import Row, Table

_LONGEST_PART = 256
_TOPICS = (Topic("policies"), Topic("roles"), Topic("tokens"))
_log = logging.getLogger(__name__)
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)

routes = web.RouteTableDef()


class _Policy(Body):
    name: str = ""
    description: str = ""
    rules: str = ""
    job_acl: dict[str, str | None] = field(default_factory=dict, name="JobACL")


class Reference(Body):
    """To a policy or a role."""

    id: str = ""
    name: str = ""


class _Role(Body):
    id: str = ""
    name: str = ""
    description: str = ""
    policies: list[Reference] = []


@routes.get("/v1/acl/policies")
@routes.get("/v1/acl/policy/self")
@needs(ANY_TOKEN)
async def list_policies(request: web.Request) -> web.StreamResponse:
    index = await watch(request, *_TOPICS)
    return await reply_list(
        request, _visible_policies(request), policy_stub, index, id_of=lambda each: each.spec.name
    )


@routes.get("/v1/acl/policy/{name}")
@needs(ANY_TOKEN)
async def read_policy(request: web.Request) -> web.Response:
    name = request.match_info["name"]
    index = await watch(request, Topic("policies", "row", name))
    if policy := next(
        (each for each in _visible_policies(request) if each.spec.name == name), None
    ):
        return reply(request, policy_view(policy), index)
    if caller_of(request).grants.management:
        raise NotFound("ACL policy not found")  # Nomad's clients match on these very words.
    raise Forbidden("Permission denied: a client token reads only its own policies")


@routes.put("/v1/acl/policy/{name}")
@needs(MANAGEMENT)
async def apply_policy(request: web.Request) -> web.Response:
    body = await read_body(request, _Policy)
    name = name_of(request, "policy", body.name, "name")
    check_description(body.description)
    workload = _workload(body.job_acl)
    rules = await request.app[SERVICES].parser.parse_policy(body.rules)
    spec = PolicySpec(name, body.rules, rules, body.description, workload)
    receipt = await execute(request, PutPolicy(spec))
    for warning in rules.warnings:  # Nomad's command line does not show them.
        _log.warning("policy %s, %s", quoted(name), warning)
    return reply(request, {"Warnings": rules.warnings}, receipt.index)


@routes.delete("/v1/acl/policy/{name}")
@needs(MANAGEMENT)
async def delete_policy(request: web.Request) -> web.Response:
    return await reply_empty(request, DeletePolicy(request.match_info["name"]))


def _visible_policies(request: web.Request) -> list[Policy]:
    state, caller = state_of(request), caller_of(request)
    if caller.grants.management:
        return list(state.policies)
    if caller.token is None:
        return state.grants.policies_of((ANONYMOUS,))
    return state.grants.policies_of(caller.token.spec.policies, caller.token.spec.roles)


def _workload(given: dict[str, str | None]) -> Workload | None:
    """A key that was skipped would attach the policy to more tasks than were meant."""
    parts = dict.fromkeys(("namespace", "jobid", "group", "task"), "")
    for key, value in given.items():
        if key.lower() not in parts:
            raise Refused(f"JobACL takes Namespace, JobID, Group and Task, not {quoted(key)}")
        if len(value or "") > _LONGEST_PART:
            raise Refused(f"JobACL's {key} is over the limit of {_LONGEST_PART} characters")
        parts[key.lower()] = value or ""
    return Workload(*parts.values()) if any(parts.values()) else None


@routes.get("/v1/acl/roles")
@needs(ANY_TOKEN)
async def list_roles(request: web.Request) -> web.StreamResponse:
    index = await watch(request, Topic("roles"), Topic("tokens"))
    return await reply_list(request, _visible_roles(request), role_view, index)


@routes.get("/v1/acl/role/{id}")
@routes.get("/v1/acl/role/name/{name}")
@needs(ANY_TOKEN)
async def read_role(request: web.Request) -> web.Response:
    index, wanted = await watch(request, Topic("roles")), request.match_info
    for role in _visible_roles(request):
        if role.id == wanted.get("id") or role.spec.name == wanted.get("name"):
            return reply(request, role_view(role), index)
    if caller_of(request).grants.management:
        raise NotFound("ACL role not found")  # Nomad's clients match on these very words.
    raise Forbidden("Permission denied: a client token reads only its own roles")


@routes.put("/v1/acl/role")
@routes.put("/v1/acl/role/{id}")
@needs(MANAGEMENT)
async def apply_role(request: web.Request) -> web.Response:
    body = await read_body(request, _Role)
    given = name_of(request, "role", body.id)
    check_description(body.description)
    policies = tuple(dict.fromkeys(named.name for named in body.policies))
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
async def delete_role(request: web.Request) -> web.Response:
    return await reply_empty(request, DeleteRole(request.match_info["id"]))


def is_uuid(text: str) -> bool:
    return bool(_UUID.fullmatch(text))


def is_import(request: web.Request, table: Table[Row], given: str) -> bool:
    """An update names its row in the path. Another cluster's export has its id in the body only."""
    return "id" not in request.match_info and is_uuid(given) and table.get(given) is None


def _visible_roles(request: web.Request) -> list[Role]:
    caller = caller_of(request)
    held = caller.token.spec.roles if caller.token else ()
    return [each for each in state_of(request).roles if caller.grants.management or each.id in held]
