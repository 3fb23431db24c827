"""The cluster's servers and region, and this server's health."""

from aiohttp import web

from roost import __version__
from roost.api.access.needs import ANY_TOKEN, ANYONE, cluster, needs
from roost.api.replies import reply
from roost.api.services import SERVICES, Services, server_of, state_of
from roost.api.views import NOMAD_VERSION, Json
from roost.model.commands import Refused
from roost.model.problem import quoted
from roost.server.members import Listed

_STUCK_COMMIT_S = 10

routes = web.RouteTableDef()


@routes.get("/v1/agent/health")
@needs(ANYONE)
async def health(request: web.Request) -> web.Response:
    services, parts = request.app[SERVICES], {}
    for kind in request.query.getall("type", ["server"]):
        if kind not in ("server", "client"):
            raise Refused(f'the parameter type is {quoted(kind)}; it must be "server" or "client"')
        trouble = await _trouble(services) if kind == "server" else "client not enabled"
        parts[kind] = {"ok": not trouble, "message": trouble or "ok"}
    response = reply(request, parts, 1)  # The real index would tell a stranger of activity.
    response.set_status(200 if all(each["ok"] for each in parts.values()) else 500)
    return response


async def _trouble(services: Services) -> str:
    """Anyone may read this, so the cause, which names files and hosts, is left to the log."""
    server, election = services.server, services.election
    if election and election.leader is None:
        return "no leader"
    if services.reaches_leader and not await services.reaches_leader():
        return "the leader cannot be reached"
    if not election and not server.leads:
        return "the journal takes no writes"
    return "a commit is stuck" if server.timings.commit.running_s > _STUCK_COMMIT_S else ""


@routes.get("/v1/status/leader")
@needs(ANY_TOKEN)
async def leader(request: web.Request) -> web.Response:
    election = request.app[SERVICES].election
    if election is None:
        _ = server_of(request).leader  # Raises, with the reason, while there is none.
        return _reply(request, request.app[SERVICES].authority)
    if election.leader is None:
        raise election.leaderless
    return _reply(request, election.leader.name)


@routes.get("/v1/status/peers")
@needs(ANY_TOKEN)
async def peers(request: web.Request) -> web.Response:
    services = request.app[SERVICES]
    leased = services.election.members if services.election else ()
    return _reply(request, [each.name for each in leased] or [services.authority])


@routes.get("/v1/regions")
@needs(ANY_TOKEN)
async def regions(request: web.Request) -> web.Response:
    return _reply(request, ["global"])


@routes.get("/v1/agent/members")
@needs(cluster("node", "read"))
async def members(request: web.Request) -> web.Response:
    servers = request.app[SERVICES].members
    listed = await servers.last_known()
    as_nomad = {"ServerName": servers.name, "ServerRegion": "global"}
    own = {"Summary": servers.summary(listed), "Warning": servers.warning}
    return _reply(request, as_nomad | {"Members": list(map(_view, listed))} | own)


@routes.get("/v1/agent/self")
@needs(cluster("agent", "read"))
async def agent(request: web.Request) -> web.Response:
    config = {"Region": "global", "Version": {"Version": NOMAD_VERSION, "Roost": __version__}}
    services = request.app[SERVICES]
    leads = services.election.leads if services.election else True
    me = Listed(services.authority, True, "leader" if leads else "standby", __version__)
    return _reply(request, {"config": config, "member": _view(me), "stats": {}})


def _view(server: Listed) -> Json:
    host, _, port = server.name.rpartition(":")
    tags = {"region": "global", "port": port, "build": NOMAD_VERSION, "roost": server.version}
    return {
        "Name": server.name,
        "Addr": host.strip("[]"),
        "Port": int(port),
        "Status": "alive" if server.is_up else "failed",
        "Tags": tags | {"roost_role": server.role, "roost_etcd": server.peer},
    }


def _reply(request: web.Request, body: object) -> web.Response:
    return reply(request, body, state_of(request).index)
