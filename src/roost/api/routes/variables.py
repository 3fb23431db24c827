"""Variables."""

from contextlib import suppress
from typing import Any

import msgspec
from aiohttp import web

from roost.api.access.needs import caller_of, needs
from roost.api.access.variables import checked_namespace, on_variable, scope_of
from roost.api.replies import reply, reply_list, watch
from roost.api.requests import Body, namespace, number, read_body
from roost.api.services import SERVICES, execute, state_of
from roost.api.views import Json
from roost.api.views.fields import stamps
from roost.model.commands import AddKey, Conflict, DeleteVariable, NotFound, PutVariable, Refused
from roost.model.limits import over_limit
from roost.model.variable import (
    MAX_EXTERNAL_BYTES,
    Variable,
    WrappedKey,
    further_parts,
    is_external,
    variable_key,
)
from roost.server.watches import Topic

MAX_VARIABLE_BYTES = 64 * 2**10
_MAX_EXTERNAL_VARIABLE_BYTES = MAX_EXTERNAL_BYTES * 3 // 2  # Room for it as base64.

_PATH = "/v1/var/{path:.+}"
_NO_LOCKS = "locks on variables are not supported; use check-and-set, with cas"

routes = web.RouteTableDef()


class _Variable(Body):
    namespace: str = ""
    items: dict[str, str] = {}
    lock: dict[str, Any] | None = None


@routes.get("/v1/vars")
@needs(on_variable("list"))
async def list_variables(request: web.Request) -> web.StreamResponse:
    index = await watch(request, Topic("variables"))
    scope = scope_of(request, caller_of(request))
    wanted = namespace(request, scope.home)
    found = [
        each
        for each in state_of(request).variables
        if wanted in ("*", each.namespace) and scope.allows(each.namespace, each.path, "list")
    ]
    return await reply_list(
        request, found, _stub, index, id_of=lambda each: each.path, order=lambda each: each.key
    )


@routes.get(_PATH)
@needs(on_variable("read"))
async def read_variable(request: web.Request) -> web.Response:
    space = checked_namespace(request, caller_of(request), "read")
    key = variable_key(space, request.match_info["path"])
    index = await watch(request, Topic("variables", "row", key))
    checked_namespace(request, caller_of(request), "read")  # A job's policies may have changed.
    variable = state_of(request).variables.get(key)
    if variable is None:
        raise NotFound("variable not found")  # Nomad's clients match on these very words.
    return reply(request, _whole(request, variable), index)


@routes.put(_PATH)
@needs(on_variable("write"))
async def write_variable(request: web.Request) -> web.Response:
    _refuse_locks(request)
    body = await read_body(request, _Variable)
    space = checked_namespace(request, caller_of(request), "write", body.namespace)
    path = request.match_info["path"]
    if body.lock:
        raise Refused(_NO_LOCKS)
    key_id, sealed = await seal(request, space, path, body.items)
    unused = _unused_parts(request, space, path, body.items)
    command = PutVariable(space, path, key_id, sealed, number(request, "cas"), unused)
    try:
        receipt = await execute(request, command)
    except Conflict:
        return _conflict(request, space, path)
    # A later write may have shared the commit, and its index must not pass for this one's.
    stored = state_of(request).variables.get(variable_key(space, path))
    view = _stub(stored) if stored else _absent(space, path)
    return reply(request, view | {"ModifyIndex": receipt.index, "Items": body.items}, receipt.index)


@routes.delete(_PATH)
@needs(on_variable("destroy"))
async def delete_variable(request: web.Request) -> web.Response:
    _refuse_locks(request)
    space = checked_namespace(request, caller_of(request), "destroy")
    path = request.match_info["path"]
    unused = _unused_parts(request, space, path, {})
    try:
        receipt = await execute(
            request, DeleteVariable(space, path, number(request, "cas"), unused)
        )
    except Conflict:
        return _conflict(request, space, path)
    return web.Response(status=204, headers={"X-Nomad-Index": str(receipt.index)})


def _refuse_locks(request: web.Request) -> None:
    if any(name.startswith("lock-") for name in request.query):
        raise Refused(_NO_LOCKS)


async def seal(
    request: web.Request, space: str, path: str, items: dict[str, str]
) -> tuple[str, bytes]:
    """The id of the key, and the items encrypted with it."""
    if not items:
        raise Refused("a variable needs at least one entry in Items")
    size = sum(len(name.encode()) + len(value.encode()) for name, value in items.items())
    limit = _MAX_EXTERNAL_VARIABLE_BYTES if is_external(path) else MAX_VARIABLE_BYTES
    if size > limit:
        raise Refused(over_limit("the size of Items", size, limit))
    key, keyring = await sealing_key(request), request.app[SERVICES].keyring
    return key.id, keyring.seal(key, space, path, msgspec.json.encode(items))


async def sealing_key(request: web.Request) -> WrappedKey:
    """The cluster's newest. Its first is made when it is first needed."""
    if not state_of(request).cluster.keyring:
        await execute(request, AddKey(request.app[SERVICES].keyring.new_key()))
    return state_of(request).cluster.keyring[-1]


def items_of(request: web.Request, variable: Variable) -> dict[str, str]:
    plain = request.app[SERVICES].keyring.unseal(state_of(request).cluster, variable)
    return msgspec.json.decode(plain, type=dict[str, str])


def _unused_parts(
    request: web.Request, space: str, path: str, items: dict[str, str]
) -> tuple[str, ...]:
    """Those of an external that `items` replace. They go in the same write."""
    parts: set[str] = set()
    if is_external(path) and (old := state_of(request).variables.get(variable_key(space, path))):
        with suppress(Refused):  # A variable that cannot be decrypted may still be replaced.
            parts = {*further_parts(path, items_of(request, old))} - {*further_parts(path, items)}
    if not parts:
        return ()
    scope = scope_of(request, caller_of(request))
    return tuple(each for each in sorted(parts) if scope.allows(space, each, "destroy"))


def _conflict(request: web.Request, space: str, path: str) -> web.Response:
    """Clients expect the variable that won. Its items are only for those who may read it."""
    state = state_of(request)
    winner = state.variables.get(variable_key(space, path))
    view = _stub(winner) | {"Items": None} if winner else _absent(space, path)
    if winner and scope_of(request, caller_of(request)).allows(space, path, "read"):
        view = _whole(request, winner)
    response = reply(request, view, state.index)
    response.set_status(409)
    return response


def _stub(variable: Variable) -> Json:
    return {"Namespace": variable.namespace, "Path": variable.path, **stamps(variable)}


def _whole(request: web.Request, variable: Variable) -> Json:
    plain = request.app[SERVICES].keyring.unseal(state_of(request).cluster, variable)
    return _stub(variable) | {"Items": msgspec.Raw(plain)}


def _absent(space: str, path: str) -> Json:
    zeros = dict.fromkeys(("CreateIndex", "ModifyIndex", "CreateTime", "ModifyTime"), 0)
    return {"Namespace": space, "Path": path, "Items": None, **zeros}
