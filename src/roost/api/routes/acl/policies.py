"""Policies. A client token sees those that it holds."""

import logging

from aiohttp import web
from msgspec import field

from roost.api.access.needs import ANY_TOKEN, MANAGEMENT, caller_of, needs
from roost.api.replies import reply, reply_list, watch
from roost.api.requests import Body, Forbidden, check_description, name_of, read_body
from roost.api.services import SERVICES, execute, state_of
from roost.api.views.acl import policy_stub, policy_view
from roost.model.acl.commands import DeletePolicy, PutPolicy
from roost.model.acl.records import ANONYMOUS, Policy, PolicySpec, Workload
from roost.model.commands import NotFound, Refused
from roost.model.problem import quoted
from roost.server.watches import Topic

_LONGEST_PART = 256
_TOPICS = (Topic("policies"), Topic("roles"), Topic("tokens"))

routes = web.RouteTableDef()

_log = logging.getLogger(__name__)


class _Policy(Body):
    name: str = ""
    description: str = ""
    rules: str = ""
    job_acl: dict[str, str | None] = field(default_factory=dict, name="JobACL")


@routes.get("/v1/acl/policies")
@routes.get("/v1/acl/policy/self")
@needs(ANY_TOKEN)
async def list_policies(request: web.Request) -> web.StreamResponse:
    index = await watch(request, *_TOPICS)
    return await reply_list(
        request, _visible(request), policy_stub, index, id_of=lambda each: each.spec.name
    )


@routes.get("/v1/acl/policy/{name}")
@needs(ANY_TOKEN)
async def read_policy(request: web.Request) -> web.Response:
    name = request.match_info["name"]
    index = await watch(request, Topic("policies", "row", name))
    if policy := next((each for each in _visible(request) if each.spec.name == name), None):
        return reply(request, policy_view(policy), index)
    if caller_of(request).grants.management:
        raise NotFound("ACL policy not found")  # Nomad's clients match on these very words.
    raise Forbidden("Permission denied: a client token reads only its own policies")


@routes.put("/v1/acl/policy/{name}")
@needs(MANAGEMENT)
async def apply(request: web.Request) -> web.Response:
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
async def delete(request: web.Request) -> web.Response:
    receipt = await execute(request, DeletePolicy(request.match_info["name"]))
    return reply(request, None, receipt.index)


def _visible(request: web.Request) -> list[Policy]:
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
