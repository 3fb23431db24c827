"""Host volumes, the claims that bind slots to them, and sticky disks."""

from functools import partial

from aiohttp import web

from roost.api.access.needs import (
    capability,
    capability_over,
    capability_somewhere,
    demand,
    needs,
    permitted,
    visible,
)
from roost.api.replies import reply, reply_list, watch
from roost.api.requests import flag, namespace, read_body, row_of
from roost.api.routes.volume_specs import WithVolume, to_create, to_register, warnings_for
from roost.api.services import execute, server_of, state_of
from roost.api.views.allocations import AllocationViews
from roost.api.views.volumes import claim_view, disk_view, is_dynamic, volume_view
from roost.model.commands import DeleteClaim, DeleteDisk, DeleteVolume, NotFound, PutVolume, Refused
from roost.model.problem import quoted
from roost.model.registration import split_job_key
from roost.model.volume import Volume
from roost.server.watches import Topic

_CREATE_WAIT_S = 10

routes = web.RouteTableDef()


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
    body = await read_body(request, WithVolume)
    return await _put(request, to_create(body.volume, namespace(request)), body)


@routes.put("/v1/volume/host/register")
@needs(capability_somewhere("host-volume-register"))
async def register(request: web.Request) -> web.Response:
    body = await read_body(request, WithVolume)
    return await _put(request, to_register(body.volume, namespace(request)), body)


@routes.delete("/v1/volume/host/{id}")
@needs(capability_over("volumes", "host-volume-delete"))
async def delete(request: web.Request) -> web.Response:
    receipt = await execute(request, DeleteVolume(request.match_info["id"], flag(request, "force")))
    return reply(request, {"Index": receipt.index}, receipt.index)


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
    receipt = await execute(request, DeleteClaim(request.match_info["id"]))
    return reply(request, None, receipt.index)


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
    receipt = await execute(request, DeleteDisk(request.match_info["id"]))
    return reply(request, None, receipt.index)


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


async def _put(request: web.Request, command: PutVolume, body: WithVolume) -> web.Response:
    demand(request, command.spec.namespace)
    receipt = await execute(request, command)
    volume = await _outcome(request, receipt.volume_id)
    if volume.state == "failed":
        advice = "delete it, or create it again with that id"
        raise Refused(f"volume {volume.id} failed on its node: {volume.error}; {advice}")
    answer = {
        "Volume": volume_view(state_of(request), volume),
        "Warnings": "\n".join(warnings_for(body.volume)),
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
