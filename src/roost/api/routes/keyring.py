"""The keyring. Nomad's root keys are Roost's data keys, and a rotation changes its root key too."""

import asyncio
import uuid
from contextlib import suppress

from aiohttp import web

from roost.api.access.needs import ANYONE, caller_of, cluster, either, lacking, needs
from roost.api.replies import reply, reply_index, watch
from roost.api.requests import Forbidden, flag
from roost.api.routes.variables import sealing_key
from roost.api.services import SERVICES, execute, server_of, state_of
from roost.api.views import Json
from roost.core.keys import key_use
from roost.model.cluster import Cluster
from roost.model.commands import Conflict, Refused, Unavailable
from roost.model.problem import quoted
from roost.model.rotation import ROOT_KEY_PATH, BeginRotation, RemoveKey
from roost.server.key_rotation import CLUSTER

_ALGORITHM = "aes256-gcm"
_SWITCH_S = 10  # How long an answer waits for the new key to become active.
_LOOK_S = 0.1
_MOST_KEY_BYTES = 8192
_READER = either(cluster("operator", "read"), cluster("operator", "keyring-read"))
_ROTATOR = either(cluster("operator", "write"), cluster("operator", "keyring-rotate"))

routes = web.RouteTableDef()


@routes.get("/v1/operator/keyring/keys")
@needs(_READER)
async def list_keys(request: web.Request) -> web.Response:
    await _ensure_key(request)
    index = await watch(request, *CLUSTER)
    return reply(request, _views(state_of(request).cluster), index)


@routes.put("/v1/operator/keyring/rotate")
@needs(_ROTATOR)
async def rotate(request: web.Request) -> web.Response:
    if (algorithm := request.query.get("algo") or _ALGORITHM) != _ALGORITHM:
        raise Refused(f'the parameter algo is {quoted(algorithm)}; it must be "{_ALGORITHM}"')
    if request.query.get("publish_time", "") not in ("", "0"):
        raise Refused("no key is published ahead, since Roost's sign no identities; use -now")
    is_full = request.query.get("full") == "" or flag(request, "full")
    command = BeginRotation(str(uuid.uuid4()), is_full, flag(request, "force"))
    if command.skips_absent and not caller_of(request).grants.management:
        raise lacking("management", "to leave servers behind")
    rotator, watches = request.app[SERVICES].rotator, server_of(request).watches
    rotator.check_can_begin()
    await execute(request, command)
    key_id = _views(state_of(request).cluster)[0]["KeyID"]
    with suppress(TimeoutError):
        async with asyncio.timeout(_SWITCH_S):
            while state_of(request).cluster.rotation and not rotator.is_held:
                await watches.wait(CLUSTER, watches.index_of(CLUSTER), _LOOK_S)
    state = state_of(request)
    for view in _views(state.cluster):
        if view["KeyID"] == key_id:
            return reply(request, {"Key": view, "Index": state.index}, state.index)
    raise Conflict("the rotation was called off")


@routes.get("/v1/operator/keyring/rotation")
@needs(either(_READER, cluster("operator", "keyring-rotate")))
async def read_rotation(request: web.Request) -> web.Response:
    await _ensure_key(request)
    rotator, state = request.app[SERVICES].rotator, state_of(request)
    _ = server_of(request).leader  # Nobody else knows.
    use = key_use(state)
    body = {
        "Stage": rotator.stage,
        "Obstacles": rotator.obstacles,
        "KeyFile": str(rotator.root_key.file),
        "OwnKeyFile": rotator.root_key.is_operators,
        "Keys": [each | {"Values": use[each["KeyID"]]} for each in _views(state.cluster)],
    }
    return reply(request, body, state.index)


@routes.delete("/v1/operator/keyring/key/{id}")
@needs(either(cluster("operator", "write"), cluster("operator", "keyring-delete")))
async def remove_key(request: web.Request) -> web.Response:
    """Where Nomad's `force` gives up the values under the key, this saves them first."""
    key_id = request.match_info["id"]
    is_old = any(each.id == key_id for each in state_of(request).cluster.keyring[:-1])
    rotator = request.app[SERVICES].rotator
    if flag(request, "force") and is_old and (damage := await rotator.rekey([key_id])):
        raise Conflict(damage)
    return await reply_index(request, RemoveKey(key_id))


@routes.put(ROOT_KEY_PATH)
@needs(ANYONE)
async def receive_root_key(request: web.Request) -> web.Response:
    """The body is encrypted with the root key in use, which shows that a server sent it."""
    is_short = 0 < (request.content_length or 0) <= _MOST_KEY_BYTES
    if not (is_short and await request.app[SERVICES].rotator.receive(await request.read())):
        raise Forbidden("Permission denied")
    return web.Response(status=204)


async def _ensure_key(request: web.Request) -> None:
    """Nomad's clients expect an active one."""
    with suppress(Unavailable):
        await sealing_key(request)


def _views(own: Cluster) -> list[Json]:
    """Newest first. Release 0.1.0 gave its keys no date."""
    views = []
    for key in own.keyring:
        state = (
            "active" if key is own.keyring[-1] else "rekeying" if key.is_rekeying else "inactive"
        )
        birth = (key.create_index or own.create_index, key.create_ns or own.create_ns)
        views.append(_view(key.id, state, *birth))
    if new := own.rotation:
        views.append(_view(new.key_id, "prepublished", new.create_index, new.create_ns))
    return views[::-1]


def _view(key_id: str, state: str, index: int, create_ns: int) -> Json:
    return {
        "KeyID": key_id,
        "Algorithm": _ALGORITHM,
        "State": state,
        "CreateTime": create_ns,
        "CreateIndex": index,
        "ModifyIndex": index,
        "PublishTime": 0,
    }
