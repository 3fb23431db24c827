"""What a route needs of its caller. A route that declares nothing is refused.

A need is checked before the handler runs, and again whenever rights may have changed under a
request that is still open. Where only the body tells what is acted on, the handler adds `demand`.
A list keeps the rows that `visible` lets through.
"""

import time
from collections.abc import Callable
from functools import cache
from typing import NamedTuple, TypeVar

from aiohttp import web
from aiohttp.typedefs import Handler

from roost.api.requests import Forbidden, namespace
from roost.api.services import state_of
from roost.model.acl import Area, Level
from roost.model.problem import quoted
from roost.server.auth import Caller, identify

HandlerT = TypeVar("HandlerT", bound=Handler)


class Need(NamedTuple):
    name: str  # As docs/reference/api.md and refusals give it.
    is_met: Callable[[web.Request, Caller], bool]  # Never asked about a management token.
    capabilities: tuple[str, ...] = ()  # In a namespace. One of them is enough.


ANYONE = Need("nothing", lambda _, __: True)
"""No token is looked at. The handler checks whatever secret it takes."""
ANY_TOKEN = Need("any token", lambda _, caller: not caller.node_id)
"""Or none, where there is a policy for the anonymous. A node's credential is no token."""
MANAGEMENT = Need("management", lambda _, __: False)
NODE_CREDENTIAL = Need("a node's credential", lambda _, caller: bool(caller.node_id))
"""The handler checks that it is the right node's."""

_NEEDS: dict[Handler, Need] = {}
_UNDECLARED = "Permission denied: this route does not say what it needs, which is a bug"
_CALLER = web.RequestKey("caller", Caller)


def cluster(area: Area, level: Level) -> Need:
    return Need(f"{area}:{level}", lambda _, caller: caller.grants.area(area, level))


def capability(*any_of: str) -> Need:
    """In the namespace that the request names. For "*", in some namespace."""
    return _in(namespace, any_of)


def capability_somewhere(*any_of: str) -> Need:
    """In some namespace. If the body names one, the handler must `demand` it there."""
    return _in(lambda _: "*", any_of)


def capability_over(table: str, *any_of: str) -> Need:
    """In the namespace of the row whose id is in the path, whichever one the request names."""

    def owner(request: web.Request) -> str:
        row = state_of(request).by_name[table].get(request.match_info["id"])
        if row is None:
            return "*"
        if table == "volume_moves":
            return str(row.namespace)
        return str(row.spec.namespace if table == "volumes" else row.job.partition("/")[0])

    return _in(owner, any_of)


def either(first: Need, second: Need) -> Need:
    return Need(
        f"{first.name} or {second.name}",
        lambda request, caller: first.is_met(request, caller) or second.is_met(request, caller),
        first.capabilities + second.capabilities,
    )


def both(first: Need, second: Need) -> Need:
    return Need(
        f"{first.name} and {second.name}",
        lambda request, caller: first.is_met(request, caller) and second.is_met(request, caller),
    )


def needs(need: Need) -> Callable[[HandlerT], HandlerT]:
    def declare(handler: HandlerT) -> HandlerT:
        _NEEDS[handler] = need
        return handler

    return declare


def need_of(handler: Handler) -> Need | None:
    return _NEEDS.get(handler)


def admit(request: web.Request) -> Caller:
    """The caller as of now. Raises a refusal unless it has what the route needs."""
    caller = request[_CALLER] = identify(state_of(request), secret_of(request), time.time_ns())
    if request.match_info.http_exception is None:  # Or it is told that there is no such route.
        need = _need(request)
        if not (caller.grants.management or need.is_met(request, caller)):
            raise lacking(need.name, "in its namespace" if need.capabilities else "")
    return caller


def is_admitted(request: web.Request) -> bool:
    """A route that looks at no token has no caller."""
    return _CALLER in request


def caller_of(request: web.Request) -> Caller:
    return request[_CALLER]


def secret_of(request: web.Request) -> str:
    if secret := request.headers.get("X-Nomad-Token"):
        return secret
    scheme, _, bearer = request.headers.get("Authorization", "").partition(" ")
    return bearer if scheme.lower() == "bearer" else ""


def demand(request: web.Request, space: str, *any_of: str) -> None:
    """Refuses a caller that has none of the capabilities there: by default, of the route's."""
    any_of = any_of or _need(request).capabilities
    if not caller_of(request).grants.namespace(space, *any_of):
        raise lacking(" or ".join(any_of), f"in the namespace {quoted(space)}")


def permitted(request: web.Request, *any_of: str) -> Callable[[str], bool]:
    """Whether the caller has one of the capabilities in a namespace, or in that of a job's key."""
    grants = caller_of(request).grants
    if grants.management:
        return lambda _: True
    # The empty name is that of what belongs to the cluster, which no pattern reaches.
    has = cache(lambda space: bool(space) and grants.namespace(space, *any_of))
    return lambda key: has(key.partition("/")[0])


def visible(request: web.Request, *any_of: str) -> Callable[[str], bool]:
    """As `permitted`, within what the request asks for. By default, for the route's need."""
    is_permitted = permitted(request, *(any_of or _need(request).capabilities))
    if (wanted := namespace(request)) == "*":
        return is_permitted
    allowed = is_permitted(wanted)
    return lambda key: allowed and key.partition("/")[0] == wanted


def lacking(what: str, where: str = "") -> Forbidden:
    """Nomad's clients match on its first two words."""
    return Forbidden(f"Permission denied: this needs {what} {where}".rstrip())


def _in(space_of: Callable[[web.Request], str], any_of: tuple[str, ...]) -> Need:
    def is_met(request: web.Request, caller: Caller) -> bool:
        if (space := space_of(request)) == "*":
            return caller.grants.some_namespace(*any_of)
        return bool(space) and caller.grants.namespace(space, *any_of)

    return Need(" or ".join(any_of), is_met, any_of)


def _need(request: web.Request) -> Need:
    if (need := need_of(request.match_info.handler)) is None:
        raise Forbidden(_UNDECLARED)
    return need
