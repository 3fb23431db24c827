"""Jobs, each summed up in a word, with those that need an operator first."""

import asyncio
from collections.abc import Sequence
from operator import attrgetter

from aiohttp import web

from roost.api.access import capability, needs, visible
from roost.api.replies import reply
from roost.api.services import state_of
from roost.api.ui.allocations import allocation_state
from roost.api.ui.listing import has_all, paced, page_of, sought
from roost.api.views import Json
from roost.core.deployments import canaries_ready
from roost.model.allocation import Allocation
from roost.model.registration import JobVersion, Registration
from roost.model.stack import STACK_META
from roost.state.committed import Committed

_JOBS_PER_SLICE = 50
_TROUBLE = ("failed", "degraded", "waiting", "promotable", "paused")
_ORDER = (*_TROUBLE, "deploying", "starting", "running", "scheduled", "complete", "stopped")

routes = web.RouteTableDef()


@routes.get("/internal/ui/jobs")
@needs(capability("read-job"))
async def list_jobs(request: web.Request) -> web.Response:
    rows, words, parent = await _rows(request), sought(request), request.query.get("parent")
    rows = [
        each
        for each in rows
        if parent in (None, each["ParentID"])
        and has_all(words, each["ID"], each["Namespace"], each["Stack"], each["Type"])
    ]
    page, about = page_of(request, [(each["State"], each) for each in rows])
    totals = {
        "Troubled": sum(each["Troubled"] for each in rows),
        "Running": sum(each["Running"] for each in rows),
    }
    return reply(request, about | totals | {"Rows": page}, state_of(request).index)


@routes.get("/internal/ui/stacks")
@needs(capability("read-job"))
async def list_stacks(request: web.Request) -> web.Response:
    stacks: dict[tuple[str, str], list[Json]] = {}
    for each in await _rows(request):
        if each["Stack"]:
            stacks.setdefault((each["Stack"], each["Namespace"]), []).append(each)
    listed = [
        {"Name": name, "Namespace": space, "Jobs": stacks[name, space]}
        for name, space in sorted(stacks)
    ]
    return reply(request, listed, state_of(request).index)


async def _rows(request: web.Request) -> list[Json]:
    state, shows, rows = state_of(request), visible(request), []
    for job in [each.job for each in state.jobs if shows(each.job)]:
        current = []
        async for some in paced(state.allocations_of_job[job]):
            current += [each for each in some if each.current]
        if registration := state.jobs.get(job):
            rows.append(_row(state, registration, current))
        if len(rows) % _JOBS_PER_SLICE == 0:
            await asyncio.sleep(0)
    return sorted(rows, key=lambda row: (_ORDER.index(row["State"]), row["ID"], row["Namespace"]))


def _row(state: Committed, registration: Registration, current: Sequence[Allocation]) -> Json:
    version = state.versions[registration.job_index]
    spec, word = version.spec, _state(state, registration, version, current)
    wanted = len(current) if spec.on_every_node else sum(group.count for group in spec.groups)
    up = (each for each in current if each.status == "running" or each.finished)
    seat = attrgetter("group", "node_id" if spec.on_every_node else "slot")
    return {
        "ID": spec.id,
        "Namespace": spec.namespace,
        "Type": spec.type,
        "ParentID": spec.parent_id,
        "Stack": spec.meta.get(STACK_META, ""),
        "Version": version.number,
        "SubmitTime": version.create_ns,
        "State": word,
        "Troubled": word in _TROUBLE,
        "Running": sum(each.status == "running" for each in current),
        "Filled": len(set(map(seat, up))),  # A canary may share its slot.
        "Wanted": 0 if spec.stop or spec.is_parent else wanted,
    }


def _state(
    state: Committed, registration: Registration, version: JobVersion, current: Sequence[Allocation]
) -> str:
    spec, deployment = version.spec, state.deployment_of(version)
    if spec.stop:
        return "stopped"
    if registration.error or (deployment and deployment.status == "failed"):
        return "failed"
    if spec.is_parent:
        return "scheduled"
    if deployment and deployment.status == "paused":
        return "paused"
    if any(each.status == "blocked" for each in state.open_evaluations[version.job]):
        return "waiting"
    if any(map(_is_ailing, current)):
        return "failed" if registration.status == "dead" else "degraded"
    if registration.status == "pending" and not state.open_evaluations[version.job]:
        return "waiting"  # For a dependency.
    if deployment and deployment.active:
        on_trial = [each for each in deployment.groups.values() if each.unpromoted]
        is_ready = on_trial and all(map(canaries_ready, on_trial))
        return "promotable" if is_ready else "deploying"
    if registration.status == "pending" or any(each.status == "pending" for each in current):
        return "starting"
    if registration.status == "dead":
        return "complete" if current else "stopped"
    return "running"


def _is_ailing(allocation: Allocation) -> bool:
    return allocation_state(allocation) in ("failed", "lost", "unknown", "unhealthy", "restarting")
