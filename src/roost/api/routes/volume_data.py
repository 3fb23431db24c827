"""What is in volumes: their sizes, and their files as tar streams of any length."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress

from aiohttp import web

from roost.api.access.needs import both, capability, capability_over, needs, visible
from roost.api.replies import reply
from roost.api.requests import STALL_S, namespace, row_of, streamed_body
from roost.api.routes.client.asking import HUNG_UP, ask, ask_for
from roost.api.services import execute, server_of, state_of
from roost.api.views.volumes import volume_view
from roost.host.lifetime import run_until
from roost.model.commands import (
    DeleteVolume,
    FinishImport,
    PutVolume,
    Receipt,
    Refused,
    Unavailable,
)
from roost.model.messages import (
    Chunk,
    Failure,
    Finished,
    MeasureVolumes,
    Pack,
    Unpack,
    VolumeSizes,
    Written,
)
from roost.model.problem import quoted
from roost.model.volume import Volume, VolumeSpec
from roost.server.calls import CallStream

_MEASURE_S = 3
_NODES_AT_ONCE = 64
# A job that provisions can read and write any volume that Roost made, so this gives no more.
DATA_RIGHTS = "host-volume-create", "submit-job"

routes = web.RouteTableDef()


@routes.get("/v1/volumes/sizes")
@needs(capability("host-volume-read"))
async def list_sizes(request: web.Request) -> web.Response:
    state, shows, id = state_of(request), visible(request), request.query.get("volume_id")
    asked = [v for v in state.volumes if shows(v.spec.namespace) and id in (None, "", v.id)]
    return reply(request, await measure(request, asked), state.index)


async def measure(request: web.Request, volumes: Iterable[Volume]) -> dict[str, int]:
    """Bytes by id, of those that Roost made and that their nodes have measured in time."""
    state, sizes, turns = state_of(request), dict[str, int](), asyncio.Semaphore(_NODES_AT_ONCE)
    ids: dict[str, list[str]] = {}
    for each in volumes:
        node = state.nodes.get(each.node_id)
        if each.origin == "created" and each.path and node and node.fingerprint.copies_as:
            ids.setdefault(node.id, []).append(each.id)

    async def ask_node(node_id: str) -> None:
        with suppress(Refused):
            async with turns:
                question = MeasureVolumes(tuple(ids[node_id]))
                found = (await ask_for(request, node_id, question, VolumeSizes)).size_bytes
            sizes.update((id, found[id]) for id in ids[node_id] if id in found)

    with suppress(TimeoutError):
        async with asyncio.timeout(_MEASURE_S):
            await asyncio.gather(*map(ask_node, ids))
    return sizes


@routes.get("/v1/volume/host/{id}/export")
@needs(both(*(capability_over("volumes", each) for each in DATA_RIGHTS)))
async def export(request: web.Request) -> web.StreamResponse:
    """If the node fails halfway, the answer is cut off, and so cannot pass for a whole one."""
    state = state_of(request)
    volume = row_of(request, state.volumes, "volume")
    name, node = quoted(volume.spec.name), state.nodes.get(volume.node_id)
    if volume.origin != "created":
        raise Refused(f"the folder of the volume {name} is the operator's own, and not Roost's")
    if volume.state not in ("ready", "moving", "retired", "failed") or not volume.path:
        raise Refused(f"volume {name} is {volume.state}, and has no files to export")
    if node and not node.fingerprint.copies_as:
        raise Refused(f"node {quoted(node.name)} has a Roost that is too old to export volumes")
    headers = {"Content-Type": "application/x-tar", "Cache-Control": "no-store"}
    response, piece = web.StreamResponse(headers=headers), None
    async with ask(request, volume.node_id, Pack("volume", volume.id)) as call:
        await response.prepare(request)
        with suppress(TimeoutError):
            while isinstance(piece := await anext(call.answers, None), Chunk):
                async with asyncio.timeout(STALL_S):
                    await response.write(piece.data)
    if not isinstance(piece, Finished) and request.transport:
        request.transport.abort()
    return response


@routes.put("/v1/volume/host/import")
@needs(both(*map(capability, DATA_RIGHTS)))
async def import_volume(request: web.Request) -> web.Response:
    if (space := namespace(request)) == "*":
        raise Refused("a volume is imported into one namespace, and not into *")
    spec = VolumeSpec(name=request.query.get("name", ""), namespace=space, mode=0o755)
    command = PutVolume(spec, node_id=request.query.get("node_id", ""), imports=True)
    server = server_of(request)
    making = asyncio.ensure_future(execute(request, command))
    try:
        volume = server.state.volumes[(await asyncio.shield(making)).volume_id]
        async with ask(request, volume.node_id, Unpack("volume", volume.id)) as call:
            path = await run_until(_feed(request, call), _outcome(call))
        receipt = await execute(request, FinishImport(volume.id, path))
    except BaseException:
        await asyncio.shield(_abandon(request, making))
        raise
    view = volume_view(server.state, server.state.volumes.get(volume.id) or volume)
    return reply(request, {"Volume": view, "Index": receipt.index}, receipt.index)


async def _abandon(request: web.Request, making: asyncio.Future[Receipt]) -> None:
    """If this fails too, the next leader does it."""
    with suppress(Refused):
        await execute(request, DeleteVolume((await making).volume_id, if_importing=True))


async def _feed(request: web.Request, call: CallStream) -> str:
    with suppress(ConnectionError):  # The other direction tells of that.
        async for data in streamed_body(request, "archive"):
            await call.send(Chunk(data))
        await call.send(Finished())
    return await asyncio.Future()


async def _outcome(call: CallStream) -> str:
    answer = await anext(call.answers, Failure(503, HUNG_UP))
    if isinstance(answer, Written):
        return answer.path
    is_final = isinstance(answer, Failure) and answer.status == web.HTTPBadRequest.status_code
    raise (Refused if is_final else Unavailable)(getattr(answer, "reason", HUNG_UP))
