"""Variables.

A node names the allocation that it reads for in a header. Such a request writes nothing, and sees
only the paths of that allocation's job, group and tasks.
"""

from collections.abc import Collection
from typing import Any, NamedTuple

import msgspec
from aiohttp import web

from roost.api.replies import reply, reply_list, watch
from roost.api.requests import Body, Forbidden, namespace, number, read_body
from roost.api.services import SERVICES, execute, state_of
from roost.api.views import Json
from roost.api.views.times import stamps
from roost.model.commands import AddKey, Conflict, DeleteVariable, NotFound, PutVariable, Refused
from roost.model.limits import over_limit
from roost.model.problem import quoted
from roost.model.variable import Variable, job_files_prefix, variable_key
from roost.server.watches import Topic

ALLOCATION_HEADER = "X-Roost-Allocation"
MAX_VARIABLE_BYTES = 64 * 2**10

_PATH = "/v1/var/{path:.+}"
_NO_LOCKS = "locks on variables are not supported; use check-and-set, with cas"

routes = web.RouteTableDef()


class _Variable(Body):
    namespace: str = ""
    items: dict[str, str] = {}
    lock: dict[str, Any] | None = None


class _Scope(NamedTuple):
    namespace: str
    paths: Collection[str] | None = None  # None for all.
    files_prefix: str = ""

    def holds(self, path: str) -> bool:
        folder = path[: path.rfind("/") + 1]
        return self.paths is None or path in self.paths or folder == self.files_prefix


@routes.get("/v1/vars")
async def list_variables(request: web.Request) -> web.StreamResponse:
    scope = _scope(request)
    index = await watch(request, Topic("variables"))
    found = [
        each
        for each in state_of(request).variables
        if scope.namespace in ("*", each.namespace) and scope.holds(each.path)
    ]
    return await reply_list(
        request, found, _stub, index, id_of=lambda each: each.path, order=lambda each: each.key
    )


@routes.get(_PATH)
async def read_variable(request: web.Request) -> web.Response:
    scope, path = _scope(request), request.match_info["path"]
    if not scope.holds(path):
        allowed = ", ".join(scope.paths or ())
        raise Forbidden(f"Permission denied: this job may read {allowed}, not {quoted(path)}")
    key = variable_key(scope.namespace, path)
    index = await watch(request, Topic("variables", "row", key))
    variable = state_of(request).variables.get(key)
    if variable is None:
        raise NotFound("variable not found")  # Nomad's clients match on these very words.
    return reply(request, _whole(request, variable), index)


@routes.put(_PATH)
async def write_variable(request: web.Request) -> web.Response:
    _check_writable(request)
    body = await read_body(request, _Variable)
    _check(body)
    space, path = namespace(request, body.namespace), request.match_info["path"]
    keyring = request.app[SERVICES].keyring
    if not state_of(request).cluster.keyring:
        await execute(request, AddKey(keyring.new_key()))
    key = state_of(request).cluster.keyring[-1]
    sealed = keyring.seal(key, space, path, msgspec.json.encode(body.items))
    command = PutVariable(space, path, key.id, sealed, number(request, "cas"))
    try:
        receipt = await execute(request, command)
    except Conflict:
        return _conflict(request, space, path)
    # A later write may have shared the commit, and its index must not pass for this one's.
    stored = state_of(request).variables.get(variable_key(space, path))
    view = _stub(stored) if stored else _absent(space, path)
    return reply(request, view | {"ModifyIndex": receipt.index, "Items": body.items}, receipt.index)


@routes.delete(_PATH)
async def delete_variable(request: web.Request) -> web.Response:
    _check_writable(request)
    space, path = namespace(request), request.match_info["path"]
    try:
        receipt = await execute(request, DeleteVariable(space, path, number(request, "cas")))
    except Conflict:
        return _conflict(request, space, path)
    return web.Response(status=204, headers={"X-Nomad-Index": str(receipt.index)})


def _scope(request: web.Request) -> _Scope:
    allocation_id = request.headers.get(ALLOCATION_HEADER)
    if allocation_id is None:
        return _Scope(namespace(request))
    state = state_of(request)
    allocation = state.allocations.get(allocation_id)
    if allocation is None:
        raise Forbidden(f"Permission denied: there is no allocation {quoted(allocation_id)}")
    spec = state.versions[allocation.job_index].spec
    if namespace(request, spec.namespace) not in ("*", spec.namespace):
        raise Forbidden(f"Permission denied: this job may read the namespace {spec.namespace} only")
    # A run of a periodic job that was itself dispatched has a grandparent.
    parent = spec.parent_id and state.current_version(f"{spec.namespace}/{spec.parent_id}")
    job = f"nomad/jobs/{(parent and parent.spec.parent_id) or spec.parent_id or spec.id}"
    group = f"{job}/{allocation.group}"
    tasks = (f"{group}/{task.name}" for task in state.group_of(allocation).tasks)
    return _Scope(spec.namespace, ("nomad/jobs", job, group, *tasks), job_files_prefix(spec.id))


def _check_writable(request: web.Request) -> None:
    if ALLOCATION_HEADER in request.headers:
        raise Forbidden("Permission denied: a job may only read variables")
    if any(name.startswith("lock-") for name in request.query):
        raise Refused(_NO_LOCKS)


def _check(body: _Variable) -> None:
    if body.lock:
        raise Refused(_NO_LOCKS)
    if not body.items:
        raise Refused("a variable needs at least one entry in Items")
    size = sum(len(name.encode()) + len(value.encode()) for name, value in body.items.items())
    if size > MAX_VARIABLE_BYTES:
        raise Refused(over_limit("the size of Items", size, MAX_VARIABLE_BYTES))


def _conflict(request: web.Request, space: str, path: str) -> web.Response:
    """Clients expect the variable that won."""
    state = state_of(request)
    winner = state.variables.get(variable_key(space, path))
    view = _whole(request, winner) if winner else _absent(space, path)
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
