"""What a stack's own Traefik may know of its namespace, in place of Docker's list of containers."""

from aiohttp import web

from roost.api.access.needs import NODE_CREDENTIAL, caller_of, needs
from roost.api.replies import reply, watch
from roost.api.requests import Forbidden, row_of
from roost.api.services import state_of
from roost.model.allocation import Allocation
from roost.model.catalogue import LabelledReplica
from roost.model.network import INGRESS, address_text
from roost.model.stack import STACK_META
from roost.model.stack_records import service_name
from roost.server.catalogue import entries_of
from roost.server.watches import Topic
from roost.state.tables import Tables

routes = web.RouteTableDef()


@routes.get("/internal/containers/{id}")
@needs(NODE_CREDENTIAL)
async def list_for_proxy(request: web.Request) -> web.Response:
    index, state = await watch(request, Topic("allocations")), state_of(request)
    proxy = row_of(request, state.allocations, "allocation")
    if caller_of(request).node_id not in ("", proxy.node_id):
        raise Forbidden("Permission denied: a node asks only for its own allocations")
    space = state.versions[proxy.job_index].spec.namespace
    jobs = sorted({v.job for v in state.routed_versions[True] if v.spec.namespace == space})
    own = (each for job in jobs for each in state.relevant[job] if each.listed_services)
    found = [each for replica in own for each in _labelled(state, replica, proxy)]
    return reply(request, sorted(found, key=lambda each: each.id), index)


def _labelled(state: Tables, replica: Allocation, proxy: Allocation) -> list[LabelledReplica]:
    """Only with the networks that the proxy is on too, or it might choose another."""
    if replica.attachments and not replica.takes_connections:
        return []
    job, joined = state.versions[replica.job_index].spec, {e.network for e in proxy.attachments}
    places = (each for each in replica.attachments if each.network != INGRESS)
    shared = (each for each in places if each.network in joined or not joined)
    addresses = {each.network: address_text(each.address) for each in shared}
    exposed = [each.image_port for each in (replica.observed.tasks or {}).values()]
    return [
        LabelledReplica(
            id=f"{replica.id.replace('-', '')}{number:032x}",
            stack=job.meta.get(STACK_META, ""),
            service=service_name(job) + (f"-{number}" if number else ""),
            number=replica.slot + 1,
            labels=dict(tag.partition("=")[::2] for tag in entry.tags),
            addresses=addresses if replica.attachments else {"node": entry.service.address},
            port=entry.service.port or min(filter(None, exposed), default=0),
        )
        for number, entry in enumerate(entries_of(replica))
        if entry.service.healthy
    ]
