"""Volumes, each with its node's name and its claims."""

from aiohttp import web

from roost.api.access.needs import capability, needs, visible
from roost.api.replies import reply
from roost.api.services import state_of
from roost.api.slicing import paced
from roost.api.ui.listing import natural_key
from roost.api.views import Json
from roost.api.views.volumes import claim_view, is_dynamic, volume_view

routes = web.RouteTableDef()


@routes.get("/internal/ui/volumes")
@needs(capability("host-volume-read"))
async def list_volumes(request: web.Request) -> web.Response:
    """One from a node's configuration belongs to no namespace, and shows once it is claimed."""
    state, shows = state_of(request), visible(request)
    rows: list[Json] = []
    async for some in paced(state.volumes):
        for volume in some:
            claims = [
                claim_view(state, c) for c in state.claims_on_volume[volume.id] if shows(c.job)
            ]
            if claims or (is_dynamic(volume) and shows(volume.spec.namespace)):
                more: Json = {
                    "NodeName": state.node_name(volume.node_id),
                    "Claims": claims,
                }
                rows.append(volume_view(state, volume) | more)
    rows.sort(key=lambda row: (natural_key(row["Name"]), natural_key(row["NodeName"])))
    return reply(request, rows, state.index)
