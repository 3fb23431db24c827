"""Stacks. Nomad has no such routes."""

import asyncio
import re
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from operator import attrgetter
from typing import Annotated, Any, cast

import msgspec
from aiohttp import web
from msgspec.structs import replace

from roost.api.access.jobs import check_job
from roost.api.access.needs import caller_of, capability, demand, needs, visible
from roost.api.access.variables import TokenScope
from roost.api.found_data import find_data
from roost.api.image_tags import resolve_images
from roost.api.replies import reply, reply_index, reply_list, watch
from roost.api.requests import Body, Forbidden, flag, namespace, read_body
from roost.api.routes.job_files import WithJob, accept_job
from roost.api.routes.job_writes import job_diff
from roost.api.services import execute, server_of, state_of
from roost.api.stack_keys import adopt_stacks, sealed_file, sealed_key
from roost.api.views import Json
from roost.api.views.stacks import stack_stub, stack_view
from roost.core import commands
from roost.core.preview import discarded
from roost.core.slices import Sliced
from roost.core.stacks.revisions import rollback_target, spec_of
from roost.core.workspace import Workspace
from roost.model.commands import (
    ApplyStack,
    NotFound,
    Receipt,
    Refused,
    RegisterJob,
    RemoveStack,
    ServiceChange,
    StackReceipt,
)
from roost.model.job import Job
from roost.model.left_behind import left_behind
from roost.model.problem import InvalidJob, did_you_mean, quoted
from roost.model.registration import job_key
from roost.model.stack import SERVICE_META, STACK_META
from roost.model.stack_records import NetworkSpec, Stack, StackSpec, placed, service_name, stack_key
from roost.model.variable import STACK_RECORDS, job_files_prefix
from roost.server.watches import Topic

_PATH = "/v1/stack/{name}"
_NAME = re.compile(r"[a-z0-9][a-z0-9_-]*")
_TOPICS = Topic("stacks"), Topic("jobs"), Topic("errors")

routes = web.RouteTableDef()


class _Network(Body, forbid_unknown_fields=True):
    name: str
    subnet: str = ""
    external: bool = False
    internal: bool = False


class _Deploy(Body, forbid_unknown_fields=True):
    jobs: list[dict[str, Any]]
    networks: list[_Network] = []
    external_volumes: tuple[str, ...] = ()
    files: dict[str, dict[str, str]] = {}
    key: Annotated[str, msgspec.Meta(pattern=r"\A([0-9a-f]{2}){0,64}\Z")] = ""
    places: dict[str, str] = {}
    prune: bool = False
    dry_run: bool = False


class _Rollback(Body, forbid_unknown_fields=True):
    revision: int | None = None
    dry_run: bool = False


@routes.get("/v1/stacks")
@needs(capability("list-jobs"))
async def list_stacks(request: web.Request) -> web.StreamResponse:
    await adopt_stacks(request)
    index = await watch(request, *_TOPICS)
    state, shows = state_of(request), visible(request)
    found, view = [each for each in state.stacks if shows(each.key)], partial(stack_stub, state)
    return await reply_list(
        request, found, view, index, id_of=attrgetter("name"), order=attrgetter("key")
    )


@routes.get(_PATH)
@needs(capability("read-job"))
async def read_stack(request: web.Request) -> web.Response:
    await adopt_stacks(request)
    index = await watch(request, *_TOPICS)
    return reply(request, stack_view(state_of(request), _stack(request)), index)


@routes.put(_PATH)
@needs(capability("submit-job"))
async def deploy(request: web.Request) -> web.Response:
    body = await read_body(request, _Deploy)
    space, name = namespace(request), request.match_info["name"]
    demand(request, space)
    if not _NAME.fullmatch(name):
        raise Refused(f"a stack's name is lower-case letters, digits, _ and -, not {quoted(name)}")
    await adopt_stacks(request)
    jobs, warnings, obstacles = await _accepted_jobs(request, body)
    if not obstacles:
        jobs, unresolved = await resolve_images(request, jobs)
        for job_id, warning in unresolved.items():
            warnings[job_id].append(warning)
    files = {} if obstacles else body.files
    _check_files(request, jobs, files)
    spec = StackSpec(
        tuple(jobs),
        tuple(NetworkSpec(e.name, e.subnet, e.external, e.internal) for e in body.networks),
        body.external_volumes,
        tuple([await sealed_file(request, space, path, files[path]) for path in files]),
    )
    key = await sealed_key(request, space, name, body.key) if body.key else None
    command = ApplyStack(space, name, spec, key, body.prune, places=body.places)
    if obstacles:
        try:
            await _apply(request, command, dry_run=True)
        except Refused as others:
            obstacles.append(str(others))
        raise Refused("\n".join(obstacles))
    for job in jobs:
        warnings[job.id] += await _data_left_behind(request, job)
    return _answer(request, await _apply(request, command, body.dry_run), body.dry_run, warnings)


@routes.put(_PATH + "/rollback")
@needs(capability("submit-job"))
async def roll_back(request: web.Request) -> web.Response:
    body = await read_body(request, _Rollback, optional=True)
    await adopt_stacks(request)
    state, stack = state_of(request), _stack(request)
    revision = rollback_target(state, stack, body.revision)
    spec = spec_of(state, revision)
    for job in spec.jobs:
        check_job(request, job)
    _demand_variables(request, (each.path for each in spec.files))
    command = ApplyStack(stack.namespace, stack.name, spec, prune=True, restores=revision.number)
    receipt = await _apply(request, command, body.dry_run)
    return _answer(request, receipt, body.dry_run, {}, Restores=revision.number)


@routes.delete(_PATH)
@needs(capability("submit-job"))
async def remove(request: web.Request) -> web.Response:
    await adopt_stacks(request)
    if with_volumes := flag(request, "volumes"):
        demand(request, namespace(request), "host-volume-delete")
    stack = _stack(request)
    _demand_variables(request)
    return await reply_index(request, RemoveStack(stack.namespace, stack.name, with_volumes))


def _stack(request: web.Request) -> Stack:
    stacks, space, name = state_of(request).stacks, namespace(request), request.match_info["name"]
    if stack := stacks.get(stack_key(space, name)):
        return stack
    hint = did_you_mean(name, (each.name for each in stacks if each.namespace == space))
    raise NotFound(f"stack {quoted(name)} not found{hint}")


async def _accepted_jobs(
    request: web.Request, body: _Deploy
) -> tuple[list[Job], dict[str, list[str]], list[str]]:
    """Those that the caller may submit, their warnings by id, and what is wrong with the others."""
    jobs: list[Job] = []
    warnings: dict[str, list[str]] = {}
    obstacles: list[str] = []
    is_denied = False
    for number, document in enumerate(body.jobs):
        try:
            job, said = accept_job(request, WithJob(document))
            if job.id in warnings:
                raise Refused(f"the job {quoted(job.id)} is given twice")
            jobs.append(_as_service(request, job))
            warnings[job.id] = said
        except (Refused, InvalidJob) as refusal:
            meta = document.get("Meta")
            service = meta.get(SERVICE_META) if isinstance(meta, dict) else None
            name = str(service or document.get("ID") or number)
            lines = str(refusal).splitlines()
            obstacles += (placed(body.places, "services", name, line) for line in lines)
            is_denied |= isinstance(refusal, Forbidden)
        await asyncio.sleep(0)
    if is_denied:
        raise Forbidden("\n".join(["Permission denied: the stack has these obstacles", *obstacles]))
    return jobs, warnings, obstacles


def _as_service(request: web.Request, job: Job) -> Job:
    name = request.match_info["name"]
    meta = {STACK_META: name, SERVICE_META: job.id.removeprefix(f"{name}_")} | job.meta
    if (job.namespace, meta[STACK_META]) != (namespace(request), name):
        raise Refused(f"its Namespace, or its meta {STACK_META}, is not the stack's")
    return replace(job, meta=meta)


def _check_files(request: web.Request, jobs: Sequence[Job], files: Mapping[str, Any]) -> None:
    prefixes = tuple(job_files_prefix(job.id) for job in jobs)
    for path in (each for each in files if not each.startswith(prefixes)):
        raise Refused(f"the file {quoted(path)} is not under roost/files/JOB/ for one of Jobs")
    _demand_variables(request, files)


def _demand_variables(request: web.Request, paths: Iterable[str] = ()) -> None:
    """They come with `submit-job`, unless a rule denies them. The stack's key is always one."""
    scope, space = TokenScope(caller_of(request).grants), namespace(request)
    for path in (STACK_RECORDS + request.match_info["name"], *paths):
        if not scope.allows(space, path, "write"):
            raise scope.refusal(space, path, "write")


async def _data_left_behind(request: web.Request, job: Job) -> list[str]:
    warnings = list(map(str, left_behind(job)))
    current = state_of(request).current_version(job_key(job.namespace, job.id))
    if current and current.spec != job:
        with suppress(Refused):  # It may need the rest of the deploy.
            warnings += (await server_of(request).plan(RegisterJob(job))).left_behind
    return warnings


async def _apply(request: web.Request, command: ApplyStack, dry_run: bool) -> StackReceipt:
    def trial(work: Workspace) -> Sliced[Receipt]:
        yield
        with discarded(work, time.time_ns()):
            return commands.apply(work, command)

    command = replace(command, sees_all_namespaces=caller_of(request).grants.management)
    if dry_run:
        return cast("StackReceipt", await server_of(request).ask(trial))
    jobs = command.spec.jobs
    found = await asyncio.gather(*(find_data(request, job) for job in jobs))
    command = replace(command, found={job.id: e for job, e in zip(jobs, found, strict=True)})
    return cast("StackReceipt", await execute(request, command))


def _answer(
    request: web.Request,
    receipt: StackReceipt,
    dry_run: bool,
    warnings: Mapping[str, list[str]],
    **more: object,
) -> web.Response:
    def service_view(change: ServiceChange) -> Json:
        job = change.after
        view: Json = {"Name": service_name(job), "JobID": job.id, "Change": change.kind}
        view["Warnings"] = "\n".join(warnings.get(job.id, ()))
        return view | {"Diff": job_diff(request, change.before, job)} if dry_run else view

    index = state_of(request).index if dry_run else receipt.index
    answer = {
        "Name": request.match_info["name"],
        "Revision": receipt.revision,
        "Services": list(map(service_view, receipt.services)),
        "Removed": list(map(service_name, receipt.pruned)),
        "LeftOver": list(map(service_name, receipt.left_over)),
        "NewNetworks": receipt.new_networks,
        "PrunedNetworks": receipt.pruned_networks,
        "Index": index,
    }
    return reply(request, answer | more, index)
