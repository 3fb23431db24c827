"""Moving volumes to other nodes."""

import uuid
from functools import partial
from typing import Annotated

import msgspec
from aiohttp import web

from roost.api.access.needs import Need, both, capability, capability_over, needs, visible
from roost.api.replies import reply_index, reply_list, watch
from roost.api.requests import Body, read_body
from roost.api.services import SERVICES, state_of
from roost.api.views.volumes import move_view
from roost.model.commands import CancelVolumeMove, MoveVolume, Refused
from roost.model.volume_move import MoveOptions
from roost.server.watches import Topic

routes = web.RouteTableDef()


class _Move(Body, forbid_unknown_fields=True):
    node_id: str = ""
    bytes_per_second: Annotated[int, msgspec.Meta(ge=0, le=2**40)] = 0
    force: bool = False


def _to_move(table: str) -> Need:
    return both(*(capability_over(table, f"host-volume-{each}") for each in ("create", "delete")))


@routes.put("/v1/volume/host/{id}/move")
@needs(_to_move("volumes"))
async def begin(request: web.Request) -> web.Response:
    body = await read_body(request, _Move)
    if not body.node_id:
        raise Refused("NodeID is missing: it names the node that the volume is to go to")
    options = MoveOptions(body.bytes_per_second, body.force)
    command = MoveVolume(str(uuid.uuid4()), request.match_info["id"], body.node_id, options)
    return await reply_index(request, command, MoveID=command.id)


@routes.delete("/v1/volumes/move/{id}")
@needs(_to_move("volume_moves"))
async def cancel(request: web.Request) -> web.Response:
    return await reply_index(request, CancelVolumeMove(request.match_info["id"]))


@routes.get("/v1/volumes/moves")
@needs(capability("host-volume-read"))
async def list_moves(request: web.Request) -> web.StreamResponse:
    index = await watch(request, Topic("volume_moves"), Topic("errors"))
    state, shows = state_of(request), visible(request)
    found = [each for each in state.volume_moves if shows(each.namespace)]
    view = partial(move_view, state, request.app[SERVICES].transfers.progress)
    return await reply_list(request, found, view, index, order=lambda m: f"{m.create_index:019d}")
