"""The cluster's servers and region."""

from aiohttp import web

from roost import __version__
from roost.api.replies import reply
from roost.api.services import SERVICES, server_of, state_of
from roost.api.views import NOMAD_VERSION, Json

routes = web.RouteTableDef()


@routes.get("/v1/status/leader")
async def leader(request: web.Request) -> web.Response:
    _ = server_of(request).leader  # Raises, with the reason, while there is none.
    return _reply(request, request.app[SERVICES].authority)


@routes.get("/v1/status/peers")
async def peers(request: web.Request) -> web.Response:
    return _reply(request, [request.app[SERVICES].authority])


@routes.get("/v1/regions")
async def regions(request: web.Request) -> web.Response:
    return _reply(request, ["global"])


@routes.get("/v1/agent/members")
async def members(request: web.Request) -> web.Response:
    member = _member(request)
    return _reply(
        request, {"ServerName": member["Name"], "ServerRegion": "global", "Members": [member]}
    )


@routes.get("/v1/agent/self")
async def agent(request: web.Request) -> web.Response:
    config = {"Region": "global", "Version": {"Version": NOMAD_VERSION, "Roost": __version__}}
    return _reply(request, {"config": config, "member": _member(request), "stats": {}})


def _member(request: web.Request) -> Json:
    authority = request.app[SERVICES].authority
    host, _, port = authority.rpartition(":")
    tags = {"region": "global", "port": port, "build": NOMAD_VERSION, "roost": __version__}
    address = host.strip("[]")
    return {"Name": authority, "Addr": address, "Port": int(port), "Status": "alive", "Tags": tags}


def _reply(request: web.Request, body: object) -> web.Response:
    return reply(request, body, state_of(request).index)
