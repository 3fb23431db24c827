"""Allocations: a page of them, and a job's replicas."""

from collections import Counter
from collections.abc import Collection
from operator import attrgetter

from aiohttp import web

from roost.api.access.needs import capability, needs, visible
from roost.api.replies import reply
from roost.api.requests import namespace
from roost.api.services import state_of
from roost.api.slicing import paced
from roost.api.ui.listing import has_all, page_of, search_words
from roost.api.views import Json
from roost.api.views.fields import job_fields
from roost.core.versions import latest_recount
from roost.model.allocation import Allocation
from roost.model.registration import job_key
from roost.state.committed import Committed

_REPLICAS_DRAWN = 400  # Of each group. The others are only counted.

routes = web.RouteTableDef()


@routes.get("/internal/ui/allocations")
@needs(capability("read-job"))
async def list_allocations(request: web.Request) -> web.Response:
    state, shows, words = state_of(request), visible(request), search_words(request)
    present: list[tuple[str, Allocation]] = []
    past: list[tuple[str, Allocation]] = []
    async for some in paced(_asked_for(request)):
        for each in some:
            if shows(each.job) and (not words or _matches(each, words)):
                is_past = each.ended and not each.current
                (past if is_past else present).append((allocation_state(each), each))
    # Tables keep the order of creation, so this is the newest first, with no sort.
    page, about = page_of(request, [*reversed(present), *reversed(past)])
    return reply(request, about | {"Rows": [_row(state, each) for each in page]}, state.index)


@routes.get("/internal/ui/replicas")
@needs(capability("read-job"))
async def list_replicas(request: web.Request) -> web.Response:
    state, shows = state_of(request), visible(request)
    groups: dict[str, list[Allocation]] = {}
    async for some in paced(state.allocations_of_job[_job(request)]):
        for each in some:
            if each.current and shows(each.job):
                groups.setdefault(each.group, []).append(each)

    def progress(each: Allocation) -> str:
        word = allocation_state(each)
        return "outdated" if word == "running" and not state.is_current(each) else word

    answer = {
        name: {
            "States": Counter(map(progress, own)),
            "Replicas": [
                _row(state, each) | {"State": progress(each)}
                for each in sorted(own, key=attrgetter("slot"))[:_REPLICAS_DRAWN]
            ],
        }
        for name, own in groups.items()
    }
    return reply(request, answer, state.index)


def allocation_state(allocation: Allocation) -> str:
    if allocation.observed.status in ("failed", "lost", "unknown"):
        return allocation.observed.status
    if allocation.desired != "run":
        return "stopped" if allocation.ended else "stopping"
    if allocation.observed.status == "complete":
        return "complete"
    if allocation.health.verdict is False:
        return "unhealthy"
    if allocation.observed.status == "pending":
        has_restarted = any(task.restarts for task in (allocation.observed.tasks or {}).values())
        return "restarting" if has_restarted else "starting"
    return "running" if allocation.serves else "starting"


def _job(request: web.Request) -> str:
    return job_key(namespace(request), request.query.get("job", ""))


def _asked_for(request: web.Request) -> Collection[Allocation]:
    state = state_of(request)
    if "job" in request.query:
        return state.allocations_of_job[_job(request)]
    if node_id := request.query.get("node_id"):
        return state.allocations_on_node[node_id]
    return state.allocations.rows.values()


def _matches(each: Allocation, words: list[str]) -> bool:
    return has_all(words, each.id, f"{each.job}.{each.group}[{each.slot}]", each.node_name)


def _row(state: Committed, allocation: Allocation) -> Json:
    version = state.versions.get(allocation.job_index)
    if version and allocation.current:
        version = latest_recount(state, version)
    return {
        "ID": allocation.id,
        **job_fields(allocation.job),
        "Group": allocation.group,
        "Slot": allocation.slot,
        "Version": version.number if version else None,
        "NodeID": allocation.node_id,
        "NodeName": allocation.node_name,
        "State": allocation_state(allocation),
        "Canary": allocation.canary,
        "CreateTime": allocation.create_ns,
    }
