"""Host volumes, the claims that bind slots to them, and sticky disks."""

import re
from functools import partial
from typing import Any

from aiohttp import web
from msgspec.structs import replace

from roost.api.access.needs import (
    capability,
    capability_over,
    capability_somewhere,
    demand,
    needs,
    permitted,
    visible,
)
from roost.api.replies import reply, reply_empty, reply_index, reply_list, watch
from roost.api.requests import Body, flag, namespace, read_body, row_of
from roost.api.services import execute, server_of, state_of
from roost.api.views.allocations import AllocationViews
from roost.api.views.volumes import PLUGIN, claim_view, disk_view, is_dynamic, volume_view
from roost.formats.nomad import decode_constraints
from roost.formats.nomad.validate.group import HOST_ACCESS_MODES
from roost.model.commands import DeleteClaim, DeleteDisk, DeleteVolume, NotFound, PutVolume, Refused
from roost.model.problem import did_you_mean, quoted
from roost.model.registration import split_job_key
from roost.model.volume import Volume, VolumeSpec
from roost.server.watches import Topic

_CREATE_WAIT_S = 10
MAX_PATH_BYTES = 4095
_LARGEST_ID = 2**32 - 2

routes = web.RouteTableDef()


class _Capability(Body):
    access_mode: str | None = None
    attachment_mode: str | None = None


class _AskedVolume(Body):
    id: str | None = None
    name: str | None = None
    namespace: str | None = None
    plugin_id: str | None = None
    node_id: str | None = None
    node_pool: str | None = None
    constraints: list[dict[str, Any]] | None = None
    requested_capabilities: list[_Capability] | None = None
    parameters: dict[str, str] | None = None
    host_path: str | None = None
    requested_capacity_min_bytes: int | None = None
    requested_capacity_max_bytes: int | None = None
    capacity_bytes: int | None = None


class _WithVolume(Body):
    volume: _AskedVolume


@routes.get("/v1/volumes")
@needs(capability("host-volume-read"))
async def list_volumes(request: web.Request) -> web.StreamResponse:
    """Nomad lists CSI volumes unless it is asked for host volumes, and Roost has none of those."""
    kind = request.query.get("type") or "csi"
    if kind not in ("host", "csi"):
        raise Refused(f"the parameter type is {quoted(kind)}; it must be host or csi")
    index = await watch(request, Topic("volumes"))
    state, shows = state_of(request), visible(request)
    listed = (each for each in state.volumes if is_dynamic(each) and shows(each.spec.namespace))
    listed = (each for each in listed if not each.is_spare or flag(request, "all"))
    found = [each for each in listed if kind == "host" and _is_wanted(request, each)]
    return await reply_list(request, found, partial(volume_view, state), index)


@routes.get("/v1/volume/host/{id}")
@needs(capability_over("volumes", "host-volume-read"))
async def read_volume(request: web.Request) -> web.Response:
    volume = _volume(request)
    topics = Topic("volumes", "row", volume.id), Topic("allocations", "node", volume.node_id)
    index = await watch(request, *topics)
    state, volume = state_of(request), _volume(request)
    may_read = permitted(request, "read-job")
    users = [
        each
        for each in state.allocations_on_node[volume.node_id]
        if may_read(each.job)
        and not each.ended
        and any(lease.volume_id == volume.id for lease in each.volumes)
    ]
    stubs = list(map(AllocationViews(state, users).stub, users))
    return reply(request, volume_view(state, volume) | {"Allocations": stubs}, index)


@routes.put("/v1/volume/host/create")
@needs(capability_somewhere("host-volume-create"))
async def create(request: web.Request) -> web.Response:
    body = await read_body(request, _WithVolume)
    return await _put(request, _to_create(body.volume, namespace(request)), body)


@routes.put("/v1/volume/host/register")
@needs(capability_somewhere("host-volume-register"))
async def register(request: web.Request) -> web.Response:
    body = await read_body(request, _WithVolume)
    return await _put(request, _to_register(body.volume, namespace(request)), body)


@routes.delete("/v1/volume/host/{id}")
@needs(capability_over("volumes", "host-volume-delete"))
async def delete(request: web.Request) -> web.Response:
    return await reply_index(
        request, DeleteVolume(request.match_info["id"], flag(request, "force"))
    )


@routes.get("/v1/volumes/claims")
@needs(capability("host-volume-read"))
async def list_claims(request: web.Request) -> web.StreamResponse:
    index = await watch(request, Topic("claims"))
    job, group, name = map(request.query.get, ("job_id", "task_group", "volume_name"))
    shows = visible(request)
    found = [
        each
        for each in state_of(request).claims
        if shows(each.job)
        and (not job or split_job_key(each.job)[1] == job)
        and (not group or each.group == group)
        and (not name or each.source == name)
    ]
    return await reply_list(request, found, partial(claim_view, state_of(request)), index)


@routes.delete("/v1/volumes/claim/{id}")
@needs(capability_over("claims", "host-volume-delete"))
async def delete_claim(request: web.Request) -> web.Response:
    return await reply_empty(request, DeleteClaim(request.match_info["id"]))


@routes.get("/v1/volumes/disks")
@needs(capability("host-volume-read"))
async def list_disks(request: web.Request) -> web.StreamResponse:
    index = await watch(request, Topic("disks"))
    state, shows = state_of(request), visible(request)
    found = [each for each in state.disks if shows(each.job)]
    return await reply_list(request, found, partial(disk_view, state), index)


@routes.delete("/v1/volumes/disk/{id}")
@needs(capability_over("disks", "host-volume-delete"))
async def delete_disk(request: web.Request) -> web.Response:
    return await reply_empty(request, DeleteDisk(request.match_info["id"]))


def _is_wanted(request: web.Request, volume: Volume) -> bool:
    node_id, pool = request.query.get("node_id"), request.query.get("node_pool") or "all"
    node = state_of(request).nodes.get(volume.node_id)
    in_pool = pool == "all" or (node is not None and node.fingerprint.node_pool == pool)
    return in_pool and (not node_id or volume.node_id == node_id)


def _volume(request: web.Request) -> Volume:
    volume = row_of(request, state_of(request).volumes, "volume")
    if not is_dynamic(volume):
        raise NotFound(f"volume {quoted(volume.id)} not found")
    return volume


async def _put(request: web.Request, command: PutVolume, body: _WithVolume) -> web.Response:
    demand(request, command.spec.namespace)
    receipt = await execute(request, command)
    volume = await _outcome(request, receipt.volume_id)
    if volume.state == "failed":
        advice = "delete it, or create it again with that id"
        raise Refused(f"volume {volume.id} failed on its node: {volume.error}; {advice}")
    answer = {
        "Volume": volume_view(state_of(request), volume),
        "Warnings": "\n".join(_warnings_for(body.volume)),
        "Index": receipt.index,
    }
    return reply(request, answer, receipt.index)


async def _outcome(request: web.Request, volume_id: str) -> Volume:
    """Gives its node a moment: `nomad volume create` would watch a failed volume for ever."""
    server = server_of(request)
    volume = server.state.volumes.get(volume_id)
    node = server.state.nodes.get(volume.node_id) if volume else None
    if volume and volume.state == "pending" and node and node.status == "ready":
        topic = Topic("volumes", "row", volume_id)
        await server.watches.wait([topic], volume.modify_index, _CREATE_WAIT_S)
        volume = server.state.volumes.get(volume_id)
    if volume is None:
        raise NotFound("the volume was deleted meanwhile")
    return volume


def _to_create(asked: _AskedVolume, namespace: str) -> PutVolume:
    if asked.plugin_id not in (None, "", PLUGIN):
        raise Refused(f'plugin_id is {quoted(asked.plugin_id or "")}; the only plug-in is "mkdir"')
    if asked.host_path and not asked.id:
        raise Refused("host_path is for registering a folder that exists, not for creating one")
    command = _command(asked, namespace)
    return replace(command, spec=_with_parameters(command.spec, asked.parameters or {}))


def _to_register(asked: _AskedVolume, namespace: str) -> PutVolume:
    path = asked.host_path or ""
    if not asked.node_id:
        raise Refused("node_id is missing: it names the node that has the folder")
    if not path.startswith("/") or "\0" in path or len(path.encode()) > MAX_PATH_BYTES:
        raise Refused(f"host_path is {quoted(path)}; it must be an absolute path")
    if asked.parameters:
        raise Refused("parameters are for creating a volume; a registered folder is left as it is")
    return _command(asked, namespace)


def _warnings_for(asked: _AskedVolume) -> list[str]:
    capacities = {
        "capacity_min": asked.requested_capacity_min_bytes,
        "capacity_max": asked.requested_capacity_max_bytes,
        "capacity": asked.capacity_bytes,
    }
    consequence = "a volume is a folder, and can fill its node's disk"
    return [f"{name} is not enforced: {consequence}" for name, size in capacities.items() if size]


def _command(asked: _AskedVolume, namespace: str) -> PutVolume:
    modes = map(_access_mode, asked.requested_capabilities or [_Capability()])
    return PutVolume(
        spec=VolumeSpec(
            name=asked.name or "",
            namespace=asked.namespace or namespace,
            access_modes=tuple(dict.fromkeys(modes)),
        ),
        id=asked.id or "",
        node_id=asked.node_id or "",
        node_pool=asked.node_pool or "",
        constraints=decode_constraints(asked.constraints or []),
        path=asked.host_path or "",
    )


def _access_mode(capability: _Capability) -> str:
    attachment = capability.attachment_mode or "file-system"
    if attachment != "file-system":
        raise Refused(f'attachment_mode is {quoted(attachment)}; a folder is a "file-system"')
    mode = capability.access_mode or "single-node-writer"
    if mode not in HOST_ACCESS_MODES:
        raise Refused(f"access_mode is {quoted(mode)}; it must be {', '.join(HOST_ACCESS_MODES)}")
    return mode


def _with_parameters(spec: VolumeSpec, parameters: dict[str, str]) -> VolumeSpec:
    for name, text in parameters.items():
        if name == "mode":
            if not re.fullmatch("0?[0-7]{1,4}", text):
                raise Refused(f'the parameter mode is {quoted(text)}; it must be octal, as "0750"')
            spec = replace(spec, mode=int(text, 8))
        elif name in ("uid", "gid"):
            if not re.fullmatch("[0-9]{1,10}", text) or int(text) > _LARGEST_ID:
                raise Refused(f"the parameter {name} is {quoted(text)}; it must be a numeric id")
            spec = replace(spec, **{name: int(text)})
        else:
            hint = did_you_mean(name, ("mode", "uid", "gid"))
            raise Refused(f"{PLUGIN} takes mode, uid and gid, not {quoted(name)}{hint}")
    return spec
