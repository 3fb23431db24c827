"""Each answer names its cluster, and one that a token has earned names the servers too."""

from aiohttp import web

from roost.api.access.needs import ANYONE, need_of
from roost.api.services import SERVICES, server_of
from roost.model.cluster_headers import CLUSTER_HEADER, SERVERS_HEADER


async def add_signposts(request: web.Request, response: web.StreamResponse) -> None:
    for cluster in server_of(request).state.clusters:
        response.headers[CLUSTER_HEADER] = cluster.id
    election = request.app[SERVICES].election
    if election and response.status == 200 and need_of(request.match_info.handler) is not ANYONE:
        response.headers[SERVERS_HEADER] = ",".join(each.address for each in election.roll.members)
