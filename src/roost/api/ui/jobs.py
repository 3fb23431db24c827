"""Jobs, each summed up in a word, with those that need an operator first; and a draft's review."""

import asyncio
from collections.abc import Callable
from operator import attrgetter

from aiohttp import web

from roost.api.access.needs import capability, needs, visible
from roost.api.replies import reply
from roost.api.requests import Body, read_body
from roost.api.services import SERVICES, state_of
from roost.api.ui.listing import has_all, page_of, search_words
from roost.api.views import Json
from roost.core.progress import Progress
from roost.core.status import STATES, TROUBLES, job_status, stack_statuses, stack_verdict
from roost.model.job import Job
from roost.model.registration import job_key
from roost.model.stack import STACK_META
from roost.model.stack_records import stack_key

_ALLOCATIONS_PER_SLICE = 500
_JOB_COST = 10  # To judge a job takes as long as to read this many allocations.

routes = web.RouteTableDef()


class _Draft(Body):
    source: str
    variables: str = ""
    variable_flags: dict[str, str] = {}


@routes.get("/internal/ui/jobs")
@needs(capability("read-job"))
async def list_jobs(request: web.Request) -> web.Response:
    words, parent = search_words(request), request.query.get("parent")

    def is_wanted(spec: Job) -> bool:
        texts = (spec.id, spec.namespace, spec.meta.get(STACK_META, ""), spec.type)
        return parent in (None, spec.parent_id) and has_all(words, *texts)

    rows = await _rows(request, is_wanted)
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
    for each in await _rows(request, lambda spec: bool(spec.meta.get(STACK_META))):
        if each["Stack"]:  # Or it has left its stack just now.
            stacks.setdefault((each["Stack"], each["Namespace"]), []).append(each)
    state, listed = state_of(request), []
    for (name, space), rows in sorted(stacks.items()):
        jobs = (job_key(space, each["ID"]) for each in rows)
        record = state.stacks.get(stack_key(space, name))
        verdict = stack_verdict(name, stack_statuses(state, jobs), record)
        listed.append({"Name": name, "Namespace": space, "State": verdict.state, "Jobs": rows})
        await asyncio.sleep(0)
    return reply(request, listed, state.index)


async def _rows(request: web.Request, is_wanted: Callable[[Job], bool]) -> list[Json]:
    """To judge a job is dear, so the others are left out first."""
    state, shows, rows, read = state_of(request), visible(request), [], 0
    versions = (state.versions[each.job_index] for each in state.jobs if shows(each.job))
    for job in [each.job for each in versions if is_wanted(each.spec)]:
        status = job_status(state, job)
        if status.progress:  # Or it was purged just now.
            rows.append(_row(status.progress, status.verdict.state))
            read += _JOB_COST + len(status.progress.allocations)
        if read >= _ALLOCATIONS_PER_SLICE:
            read = 0
            await asyncio.sleep(0)
    return sorted(rows, key=lambda row: (STATES.index(row["State"]), row["ID"], row["Namespace"]))


def _row(progress: Progress, word: str) -> Json:
    version, spec = progress.version, progress.spec
    current = [each for each in progress.allocations if each.current]
    wanted = len(current) if spec.on_every_node else sum(group.count for group in spec.groups)
    up = (each for each in current if each.observed.status == "running" or each.finished)
    slot_of = attrgetter("group", "node_id" if spec.on_every_node else "slot")
    return {
        "ID": spec.id,
        "Namespace": spec.namespace,
        "Type": spec.type,
        "ParentID": spec.parent_id,
        "Stack": spec.meta.get(STACK_META, ""),
        "Version": version.number,
        "SubmitTime": version.create_ns,
        "State": word,
        "Troubled": word in TROUBLES,
        "Running": sum(each.observed.status == "running" for each in current),
        "Filled": len(set(map(slot_of, up))),  # A canary may share its slot.
        "Wanted": 0 if spec.stop or spec.is_parent else wanted,
    }


@routes.put("/internal/ui/review")
@needs(capability("parse-job", "submit-job"))
async def review(request: web.Request) -> web.Response:
    """Checks the editor's text as it is typed."""
    draft = await read_body(request, _Draft)
    parser = request.app[SERVICES].parser
    answer = await parser.review(draft.source, draft.variables, draft.variable_flags)
    return reply(request, answer, state_of(request).index)
