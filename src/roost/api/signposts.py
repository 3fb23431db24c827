"""Each answer names its cluster, and one that a token has earned names the servers too."""

from aiohttp import web

from roost.api.access import ANYONE, need_of
from roost.api.services import SERVICES, server_of
from roost.model.signposts import CLUSTER_HEADER, SERVERS_HEADER


async def add_signposts(request: web.Request, response: web.StreamResponse) -> None:
    for cluster in server_of(request).state.clusters:
        response.headers[CLUSTER_HEADER] = cluster.id
    council = request.app[SERVICES].council
    if council and response.status == 200 and need_of(request.match_info.handler) is not ANYONE:
        response.headers[SERVERS_HEADER] = ",".join(each.address for each in council.roll.members)
