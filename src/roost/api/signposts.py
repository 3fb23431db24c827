"""Each answer names its cluster, and one that a token has earned names the servers too."""

from aiohttp import web

from roost.api.services import SERVICES, server_of
from roost.model.signposts import CLUSTER_HEADER, SERVERS_HEADER


async def add_signposts(request: web.Request, response: web.StreamResponse) -> None:
    for cluster in server_of(request).state.clusters:
        response.headers[CLUSTER_HEADER] = cluster.id
    council = request.app[SERVICES].council
    # Some of an agent's own routes answer anyone.
    if council and response.status == 200 and not request.path.startswith("/v1/agent/"):
        response.headers[SERVERS_HEADER] = ",".join(each.address for each in council.roll.members)
