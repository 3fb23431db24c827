"""Nodes, with what fills them. Those that take no work come first."""

from collections import Counter
from collections.abc import Callable

from aiohttp import web

from roost.api.access.needs import cluster, needs, permitted
from roost.api.replies import reply
from roost.api.services import state_of
from roost.api.slicing import paced
from roost.api.ui.listing import has_all, natural_key, page_of, search_words
from roost.api.views import Json
from roost.model.node import SHORT_OF_DISK, Node
from roost.model.registration import split_job_key
from roost.state.committed import Committed

_ORDER = ("down", "disconnected", SHORT_OF_DISK, "draining", "ineligible", "ready")

routes = web.RouteTableDef()


@routes.get("/internal/ui/nodes")
@needs(cluster("node", "read"))
async def list_nodes(request: web.Request) -> web.Response:
    state, words = state_of(request), search_words(request)
    found, totals = [], Counter[str]()
    async for some in paced(state.nodes):
        for node in some:
            own = node.fingerprint
            if has_all(words, own.id, own.name, own.datacenter, own.node_pool, *own.meta.values()):
                found.append((_ORDER.index(_state(node)), natural_key(own.name), own.id, node))
                totals.update(_amounts(state, node) if node.status == "ready" else {})
    page, about = page_of(request, [(_ORDER[rank], node) for rank, _, _, node in sorted(found)])
    may_read, rows = permitted(request, "read-job"), []
    async for some in paced(page):
        rows += [_row(state, each) | {"Fill": _fill(state, each, may_read)} for each in some]
    return reply(request, about | {"Totals": totals, "Rows": rows}, state.index)


def _state(node: Node) -> str:
    return "ready" if node.takes_work else node.unavailability


def _amounts(state: Committed, node: Node) -> dict[str, int]:
    held = [each.resources for each in state.allocations_on_node[node.id] if not each.ended]
    return {
        "Allocations": len(held),
        "CPU": node.fingerprint.capacity.cpu_mhz,
        "Memory": node.fingerprint.capacity.memory_mb,
        "HeldCPU": sum(each.cpu_mhz for each in held),
        "HeldMemory": sum(each.memory_mb for each in held),
    }


def _row(state: Committed, node: Node) -> Json:
    own = node.fingerprint
    return {
        "ID": own.id,
        "Name": own.name,
        "State": _state(node),
        "Since": node.status_changed_ns,
        "Datacenter": own.datacenter,
        "Rack": own.meta.get("rack", ""),
        **_amounts(state, node),
    }


def _fill(state: Committed, node: Node, may_read: Callable[[str], bool]) -> list[Json]:
    """By job. Those that the caller may not read are lumped together, with no name."""
    shares: dict[str, Json] = {}
    for each in state.allocations_on_node[node.id]:
        if not each.ended:
            job = each.job if may_read(each.job) else "/"
            space, job_id = split_job_key(job)
            empty = {"Namespace": space, "JobID": job_id, "Count": 0, "CPU": 0, "Memory": 0}
            share = shares.setdefault(job, empty)
            share["Count"] += 1
            share["CPU"] += each.resources.cpu_mhz
            share["Memory"] += each.resources.memory_mb
    return [shares[job] for job in sorted(shares)]
