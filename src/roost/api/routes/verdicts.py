"""How a job or a stack stands."""

from collections.abc import Iterable

from aiohttp import web

from roost.api.access.needs import capability, needs
from roost.api.replies import reply, watch
from roost.api.requests import JOB_PATH, flag, job_of, namespace, no_such_job, number
from roost.api.services import state_of
from roost.api.views.status import job_status_view, stack_status_view
from roost.core.status import job_status, stack_statuses
from roost.model.commands import NotFound
from roost.model.problem import quoted
from roost.model.stack_records import stack_key
from roost.server.watches import Topic
from roost.state.committed import Committed

routes = web.RouteTableDef()

_TABLES = ("jobs", "versions", "deployments", "evaluations", "allocations")


@routes.get(JOB_PATH + "/status")
@needs(capability("read-job"))
async def read_job_status(request: web.Request) -> web.Response:
    job, since = job_of(request), number(request, "since") or None
    index = await watch(request, *_topics(state_of(request), [job]))
    state = state_of(request)
    # A purged job's evaluations are kept a while, so that whoever follows it is told its end.
    if not (state.jobs.get(job) or (since and state.evaluations_of_job[job])):
        raise no_such_job(request)
    status = job_status(state, job, since, flag(request, "past_failure"))
    return reply(request, job_status_view(state, status), index)


@routes.get("/v1/stack/{name}/status")
@needs(capability("read-job"))
async def read_stack_status(request: web.Request) -> web.Response:
    space, name = namespace(request), request.match_info["name"]
    since, state = number(request, "since") or None, state_of(request)
    own = _topics(state, _jobs_of(state, space, name))
    index = await watch(request, Topic("jobs"), Topic("stacks"), *own)
    state = state_of(request)
    jobs = _jobs_of(state, space, name)
    if not (jobs or state.stacks.get(stack_key(space, name))):
        raise NotFound(f"stack {quoted(name)} not found")
    jobs = [each for each in jobs if not since or state.jobs[each].create_index <= since]
    statuses = stack_statuses(state, jobs, since)
    return reply(request, stack_status_view(state, space, name, statuses), index)


def _jobs_of(state: Committed, space: str, stack: str) -> list[str]:
    return sorted(each.job for each in state.stack_versions(space, stack))


def _topics(state: Committed, jobs: Iterable[str]) -> list[Topic]:
    """The jobs' own, and those of what they depend on."""
    watched = set(jobs)
    for version in filter(None, map(state.current_version, list(watched))):
        watched |= version.jobs_depended_on
    return [Topic(table, "job", job) for job in watched for table in _TABLES]
