"""The overlay's encryption. Nomad has no such routes."""

from aiohttp import web

from roost.api.access.needs import cluster, needs
from roost.api.replies import reply
from roost.api.requests import Body, read_body
from roost.api.services import execute, server_of
from roost.core.network import encryption
from roost.model.commands import SetEncryption

_PATH = "/v1/operator/network/encryption"

routes = web.RouteTableDef()


class _Wanted(Body, forbid_unknown_fields=True):
    enabled: bool


@routes.get(_PATH)
@needs(cluster("operator", "read"))
async def read(request: web.Request) -> web.Response:
    return _reply_standing(request)


@routes.put(_PATH)
@needs(cluster("operator", "write"))
async def write(request: web.Request) -> web.Response:
    await execute(request, SetEncryption((await read_body(request, _Wanted)).enabled))
    return _reply_standing(request)


def _reply_standing(request: web.Request) -> web.Response:
    """It cannot block, since nodes' confirmations are no commits."""
    server = server_of(request)
    state, applied = server.state, server.leader.sessions.acknowledgements.standing
    view = {
        "Enabled": state.cluster.wants_encryption,
        "Stage": state.cluster.encryption,
        "Obstacles": [
            {"NodeID": node.id, "NodeName": node.name, "Reason": reason}
            for node, reason in encryption.obstacles(state, applied)
        ],
    }
    return reply(request, view, state.index)
