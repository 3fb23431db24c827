"""Registering, planning, scaling, reverting, launching and stopping jobs."""

import time
from typing import Annotated, Any

import msgspec
from aiohttp import web
from msgspec import field

from roost.api.access.jobs import audience_of, check_job
from roost.api.access.needs import capability, capability_somewhere, demand, needs, permitted
from roost.api.found_data import find_data
from roost.api.replies import acknowledge, reply
from roost.api.requests import JOB_PATH, Body, flag, job_of, namespace, read_body, read_bytes
from roost.api.routes.job_files import WithJob, accept_job
from roost.api.services import execute, server_of, state_of
from roost.api.views.allocations import HIDDEN_STUB, AllocationViews
from roost.api.views.evaluations import annotations_view, shortfalls_view, updates_view
from roost.api.views.fields import timestamp
from roost.core.children import next_run_ns
from roost.formats.nomad import diff_jobs
from roost.model.commands import (
    DispatchJob,
    EvaluateJob,
    ForcePeriodic,
    MarkStable,
    Refused,
    RegisterJob,
    RevertJob,
    ScaleJob,
    StopJob,
)
from roost.model.job import Job
from roost.model.job.secrets import masked
from roost.model.left_behind import left_behind
from roost.model.limits import over_limit
from roost.model.registration import JobVersion, Source, split_job_key

MAX_SOURCE_BYTES = 2**20
MAX_SCALING_NOTE_BYTES = 16 * 2**10
_Int64 = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]
MAX_TOKEN_LENGTH = 1024

routes = web.RouteTableDef()


class _Submission(Body):
    source: str | None = None
    format: str | None = None
    variable_flags: dict[str, str] | None = None
    variables: str | None = None


class _Register(WithJob):
    submission: _Submission | None = None
    force: bool = False
    enforce_index: bool = False
    job_modify_index: _Int64 = 0
    preserve_counts: bool = False
    preserve_resources: bool = False
    eval_priority: int = 0


class _Plan(WithJob):
    diff: bool = False


class _Scale(Body):
    target: dict[str, str]
    count: _Int64 | None = None
    message: str = ""
    error: bool = False
    meta: dict[str, Any] | None = None
    job_modify_index: _Int64 = 0
    policy_override: bool = False


class _Evaluate(Body):
    eval_options: dict[str, bool] = {}


class _Revert(Body):
    job_version: _Int64
    enforce_prior_version: _Int64 | None = None


class _Stability(Body):
    job_version: _Int64 = 0
    stable: bool = False


class _Dispatch(Body):
    payload: bytes = b""
    meta: dict[str, str] = {}
    id_prefix_template: str = ""
    priority: int = 0
    idempotency_token: str = ""
    python_nomads_token: str = field(default="", name="idempotency_token")


@routes.put("/v1/jobs")
@routes.put(JOB_PATH)
@needs(capability_somewhere("register-job", "submit-job"))
async def register(request: web.Request) -> web.Response:
    body = await read_body(request, _Register)
    job, warnings = accept_job(request, body)
    if body.preserve_resources:
        raise Refused("PreserveResources is not supported yet")
    if body.eval_priority:
        warnings.append("EvalPriority is ignored: a job is scheduled at its own priority")
    check_index = body.job_modify_index if body.enforce_index else None
    source = _source(body.submission, warnings)
    found = await find_data(request, job)
    command = RegisterJob(job, source, check_index, body.preserve_counts, body.force, found)
    receipt = await execute(request, command)
    return acknowledge(request, receipt, Warnings="\n".join(warnings))


@routes.put(JOB_PATH + "/plan")
@needs(capability_somewhere("plan-job", "submit-job"))
async def plan(request: web.Request) -> web.Response:
    body = await read_body(request, _Plan)
    job, warnings = accept_job(request, body)
    before, _, evaluation, evicted, left = await server_of(request).plan(RegisterJob(job))
    warnings = [*warnings, *map(str, left_behind(job)), *left]
    views, may_read = AllocationViews(state_of(request), evicted), permitted(request, "read-job")
    victims = [views.stub(each) if may_read(each.job) else HIDDEN_STUB for each in evicted]
    diff = job_diff(request, before, job) if body.diff else None
    for group in (diff or {}).get("TaskGroups") or ():
        if changes := (evaluation.changes or {}).get(group["Name"]):
            group["Updates"] = updates_view(changes)
    answer = {
        "JobModifyIndex": before.create_index if before else 0,
        "Diff": diff,
        "Annotations": annotations_view(evaluation, victims),
        "FailedTGAllocs": shortfalls_view(evaluation),
        "CreatedEvals": None,
        "NextPeriodicLaunch": _next_launch(job),
        "Warnings": "\n".join(warnings),
    }
    return reply(request, answer, state_of(request).index)


@routes.delete(JOB_PATH)
@needs(capability("deregister-job", "purge-job", "submit-job"))
async def stop(request: web.Request) -> web.Response:
    command = StopJob(
        job_of(request),
        purge=flag(request, "purge"),
        skip_shutdown_delay=flag(request, "no_shutdown_delay"),
        keep_claims=flag(request, "keep_claims"),
    )
    if command.purge:
        demand(request, namespace(request), "purge-job", "submit-job")
    return acknowledge(request, await execute(request, command))


@routes.put(JOB_PATH + "/scale")
@needs(capability("scale-job", "submit-job"))
async def scale(request: web.Request) -> web.Response:
    body = await read_body(request, _Scale)
    if "Group" not in body.target:
        raise Refused('Target must name the group to scale, as in {"Group": "web"}')
    if body.error and body.count is not None:
        raise Refused("a scaling request has a Count or an Error, not both")
    _check_note(body)
    command = ScaleJob(
        job=job_of(request),
        group=body.target["Group"],
        count=body.count,
        message=body.message,
        error=body.error,
        meta=body.meta,
        check_index=body.job_modify_index or None,
        override_policy=body.policy_override,
    )
    return acknowledge(request, await execute(request, command), Warnings="")


@routes.put(JOB_PATH + "/evaluate")
@needs(capability("evaluate-job", "submit-job"))
async def evaluate(request: web.Request) -> web.Response:
    body = await read_body(request, _Evaluate, optional=True)
    command = EvaluateJob(job_of(request), body.eval_options.get("ForceReschedule", False))
    return acknowledge(request, await execute(request, command), Warnings="")


@routes.put(JOB_PATH + "/revert")
@needs(capability("revert-job", "submit-job"))
async def revert(request: web.Request) -> web.Response:
    body = await read_body(request, _Revert)
    for version in state_of(request).history(job_of(request)):
        if version.number == body.job_version:
            check_job(request, version.spec)
    command = RevertJob(job_of(request), body.job_version, body.enforce_prior_version)
    return acknowledge(request, await execute(request, command), Warnings="")


@routes.put(JOB_PATH + "/stable")
@needs(capability("stable-job", "submit-job"))
async def mark_stable(request: web.Request) -> web.Response:
    body = await read_body(request, _Stability)
    command = MarkStable(job_of(request), body.job_version, body.stable)
    return acknowledge(request, await execute(request, command))


def job_diff(request: web.Request, before: JobVersion | None, job: Job) -> dict[str, Any]:
    if before and not audience_of(request).sees_secrets(before):
        return diff_jobs(masked(before.spec), masked(job))
    return diff_jobs(before.spec if before else None, job)


def _next_launch(job: Job) -> str | None:
    return timestamp(next_run_ns(job.schedule, time.time_ns()) or 0) if job.schedule else None


def _source(submission: _Submission | None, warnings: list[str]) -> Source | None:
    if submission is None or not submission.source:
        return None
    if len(msgspec.json.encode(submission)) > MAX_SOURCE_BYTES:
        warnings.append(f"the job's source is not kept: it is over {MAX_SOURCE_BYTES:,} bytes")
        return None
    flags, variables = submission.variable_flags or {}, submission.variables or ""
    return Source(submission.source, submission.format or "", flags, variables)


def _check_note(body: _Scale) -> None:
    """Meta is free-form and is stored, so it must be something that a commit can hold."""
    try:
        stored = msgspec.msgpack.encode([body.message, body.meta])
        # Each level of nesting opens a bracket, so this bounds the depth as well.
        brackets = sum(map(msgspec.json.encode(body.meta).count, (b"[", b"{")))
    except (OverflowError, RecursionError):
        raise Refused("Meta holds a number or a nesting that is over the limit") from None
    if len(stored) > MAX_SCALING_NOTE_BYTES or brackets > 200:
        raise Refused("Message and Meta are over the limit of 16 KiB or of 200 lists and maps")


@routes.put(JOB_PATH + "/periodic/force")
@needs(capability("force-periodic-job", "dispatch-job", "submit-job"))
async def force(request: web.Request) -> web.Response:
    return acknowledge(request, await execute(request, ForcePeriodic(job_of(request))))


@routes.put(JOB_PATH + "/dispatch")
@needs(capability("dispatch-job"))
async def dispatch(request: web.Request) -> web.Response:
    return await _dispatch(request, await read_body(request, _Dispatch, optional=True))


@routes.put(JOB_PATH + "/dispatch/payload")
@needs(capability("dispatch-job"))
async def dispatch_payload(request: web.Request) -> web.Response:
    """The body is the payload itself, as a webhook sends it."""
    return await _dispatch(request, _Dispatch(payload=await read_bytes(request)))


async def _dispatch(request: web.Request, body: _Dispatch) -> web.Response:
    in_body = body.idempotency_token or body.python_nomads_token
    token = request.query.get("idempotency_token") or in_body
    if len(token) > MAX_TOKEN_LENGTH:
        raise Refused(over_limit("the idempotency token's length", len(token), MAX_TOKEN_LENGTH))
    command = DispatchJob(
        job_of(request), body.payload, body.meta, token, body.id_prefix_template, body.priority
    )
    receipt = await execute(request, command)
    child = split_job_key(receipt.job)[1]
    return acknowledge(request, receipt, DispatchedJobID=child, JobCreateIndex=receipt.job_index)
