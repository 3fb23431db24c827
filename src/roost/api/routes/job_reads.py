"""Reading jobs, and what belongs to one."""

from collections.abc import Iterable
from functools import partial
from itertools import pairwise
from typing import TypeVar

from aiohttp import web

from roost.api.access.jobs import audience_of
from roost.api.access.needs import capability, lacking, needs, permitted, visible
from roost.api.replies import Listing, listing_of, reply, reply_list, reply_shared, watch
from roost.api.requests import JOB_PATH, flag, job_of, no_such_job, number
from roost.api.routes.allocations import reply_allocations
from roost.api.services import server_of, state_of
from roost.api.views import jobs as views
from roost.api.views.deployments import deployment_view
from roost.api.views.evaluations import evaluation_view
from roost.api.views.fields import newest_first
from roost.formats.nomad import diff_jobs
from roost.model.commands import NotFound, Refused
from roost.model.record import Stored
from roost.model.registration import JobVersion, Registration
from roost.server.watches import Topic

StoredT = TypeVar("StoredT", bound=Stored)

routes = web.RouteTableDef()

IN_SUMMARY = ("jobs", "evaluations", "allocations")


@routes.get("/v1/jobs")
@needs(capability("list-jobs"))
async def list_jobs(request: web.Request) -> web.StreamResponse:
    index = await watch(request, *map(Topic, IN_SUMMARY))
    return await reply_jobs(request, state_of(request).jobs, index, "list-jobs")


@routes.get(JOB_PATH)
@needs(capability("read-job"))
async def read_job(request: web.Request) -> web.Response:
    index = await _watch(request, "jobs", "versions")
    state = state_of(request)
    return reply(request, views.job_view(state, _current(request), audience_of(request)), index)


@routes.get(JOB_PATH + "/summary")
@needs(capability("read-job"))
async def read_summary(request: web.Request) -> web.Response:
    index = await _watch(request, *IN_SUMMARY)
    summary = views.summary_view(state_of(request), _registration(request), _current(request))
    return reply(request, summary | {"ModifyIndex": index}, index)


@routes.get(JOB_PATH + "/why")
@needs(capability("read-job"))
async def explain(request: web.Request) -> web.Response:
    # Read first: an index that is too old only makes a blocking reader look once more.
    index = await watch(request, Topic("nodes"), *_topics(request, *IN_SUMMARY, "deployments"))
    explanation = await server_of(request).explain(job_of(request))
    view = views.explanation_view(state_of(request), request.match_info["job"], explanation)
    return reply(request, view, index)


@routes.get(JOB_PATH + "/scale")
@needs(capability("read-job-scaling", "read-job"))
async def read_scale(request: web.Request) -> web.Response:
    index = await _watch(request, "jobs", "allocations")
    return reply(request, views.scale_view(state_of(request), _registration(request)), index)


@routes.get(JOB_PATH + "/versions")
@needs(capability("read-job"))
async def list_versions(request: web.Request) -> web.Response:
    index = await _watch(request, "jobs", "versions")
    state = state_of(request)
    history = state.history(_registration(request).job)
    if request.query.get("diff_tag"):
        raise Refused("the parameter diff_tag is not supported yet")
    diffs, audience = None, audience_of(request)
    spec = audience.spec
    if (base := number(request, "diff_version")) is not None:
        diffs = [diff_jobs(spec(_version(request, base)), spec(each)) for each in history]
    elif flag(request, "diffs"):
        diffs = [diff_jobs(spec(older), spec(newer)) for newer, older in pairwise(history)]
    versions = [views.job_view(state, each, audience) for each in history]
    return reply(request, {"Versions": versions, "Diffs": diffs, "Index": index}, index)


@routes.get(JOB_PATH + "/submission")
@needs(capability("submit-job", "register-job"))
async def read_submission(request: web.Request) -> web.Response:
    index = await _watch(request, "versions")
    wanted = number(request, "version")
    version = _current(request) if wanted is None else _version(request, wanted)
    if not audience_of(request).sees_secrets(version):
        raise lacking("the right to submit this job,", "whose source may hold secrets")
    if version.source is None:
        raise NotFound("job source not found")
    return reply(request, views.submission_view(version, version.source), index)


@routes.get(JOB_PATH + "/allocations")
@needs(capability("read-job"))
async def list_allocations(request: web.Request) -> web.StreamResponse:
    index = await _watch(request, "allocations")
    found = _own(request, state_of(request).allocations_of_job[job_of(request)])
    return await reply_allocations(request, found, index)


@routes.get(JOB_PATH + "/evaluations")
@needs(capability("read-job"))
async def list_evaluations(request: web.Request) -> web.StreamResponse:
    index = await _watch(request, "evaluations")
    found = _own(request, state_of(request).evaluations_of_job[job_of(request)])
    return await reply_list(request, found, evaluation_view, index, order=newest_first)


@routes.get(JOB_PATH + "/deployments")
@needs(capability("read-job"))
async def list_deployments(request: web.Request) -> web.StreamResponse:
    index = await _watch(request, "deployments")
    state = state_of(request)
    found = state.deployments_of_job[job_of(request)]
    view = partial(deployment_view, state)
    return await reply_list(request, found, view, index, order=newest_first)


@routes.get(JOB_PATH + "/deployment")
@needs(capability("read-job"))
async def read_latest_deployment(request: web.Request) -> web.Response:
    index = await _watch(request, "deployments")
    state = state_of(request)
    latest = min(state.deployments_of_job[job_of(request)], key=newest_first, default=None)
    return reply(request, latest and deployment_view(state, latest), index)


async def reply_jobs(
    request: web.Request, jobs: Iterable[Registration], index: int, capability: str
) -> web.StreamResponse:
    return await reply_shared(request, partial(_listing, request, jobs, capability), index)


async def _listing(request: web.Request, jobs: Iterable[Registration], capability: str) -> Listing:
    state, shows = state_of(request), visible(request, capability)
    found = [(j, state.versions[j.job_index]) for j in jobs if shows(j.job)]
    may_read = permitted(request, "read-job")  # Or a filter would tell what the stub leaves out.
    audience = audience_of(request)
    view = partial(views.job_stub, state, audience=audience, with_meta=flag(request, "meta"))
    return await listing_of(
        request,
        found,
        lambda pair: view(*pair),
        id_of=lambda pair: pair[1].spec.id,
        order=lambda pair: pair[0].job,
        whole=lambda pair: (
            view(*pair)
            | (views.registered_job_view(*pair, audience) if may_read(pair[0].job) else {})
        ),
    )


async def _watch(request: web.Request, *tables: str) -> int:
    return await watch(request, *_topics(request, *tables))


def _topics(request: web.Request, *tables: str) -> list[Topic]:
    return [Topic(table, "job", job_of(request)) for table in tables]


def _registration(request: web.Request) -> Registration:
    registration = state_of(request).jobs.get(job_of(request))
    if registration is None:
        raise no_such_job(request)
    return registration


def _current(request: web.Request) -> JobVersion:
    return state_of(request).versions[_registration(request).job_index]


def _version(request: web.Request, wanted: int) -> JobVersion:
    for version in state_of(request).history(_registration(request).job):
        if version.number == wanted:
            return version
    raise NotFound(f"version {wanted} of the job not found")


def _own(request: web.Request, rows: Iterable[StoredT]) -> Iterable[StoredT]:
    """Without the rows of a purged job of the same name, unless the request asks for all."""
    registration = state_of(request).jobs.get(job_of(request))
    if registration is None or flag(request, "all"):
        return rows
    return [each for each in rows if each.create_index >= registration.create_index]
