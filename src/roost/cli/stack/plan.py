"""All that a deploy would do, and all that stands in its way. Nothing here changes the cluster."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import msgspec

from roost.cli.client import Client, Forbidden, Unreachable, route
from roost.cli.command import Failure
from roost.cli.job.source import BadJob, server_warnings
from roost.cli.output import Json
from roost.cli.stack.externals import Externals
from roost.cli.stack.members import (
    StackRecord,
    list_jobs,
    read_record,
    read_snapshot,
    service_of,
    stack_of,
    volume_source,
)
from roost.cli.stack.networks import network_problems
from roost.formats.compose import Project
from roost.formats.compose.translate import Secrets, Stack, externals, translate
from roost.model.hints import suggested
from roost.model.job import Job
from roost.model.problem import Problem, quoted
from roost.model.stack import SERVICE_META


@dataclass(frozen=True)
class ServicePlan:
    name: str
    job: Json
    index: int  # The job's when it was checked, or 0 if it is new.
    is_unchanged: bool
    inherits_a_port: bool  # From a job that still has it.
    warnings: tuple[Problem, ...]


@dataclass(frozen=True)
class StackPlan:
    stack: Stack
    record: StackRecord
    services: tuple[ServicePlan, ...]
    leavers: tuple[Json, ...]  # The stack's jobs that the files no longer have.
    networks: Mapping[str, Json]  # The cluster's.
    volumes: frozenset[str]  # The names of the cluster's.

    @property
    def warnings(self) -> list[Problem]:
        return [*self.stack.warnings, *(each for s in self.services for each in s.warnings)]


def plan_stack(client: Client, project: Project, prune: bool) -> StackPlan:
    """Raises BadJob with every problem that it finds."""
    client.get(route("namespace", client.namespace))
    record = read_record(client, project.name)
    contents = {each: Externals(client, each.kind).read(each.name) for each in externals(project)}
    found = {each: content for each, content in contents.items() if content is not None}
    stack = translate(project, Secrets(record.key, found, client.namespace))

    jobs = {job["ID"]: job for job in list_jobs(client)}
    wanted = {job.id for job in stack.jobs}
    leavers = [j for j in jobs.values() if stack_of(j) == stack.name and j["ID"] not in wanted]
    networks = {each["Name"]: each for each in client.get(route("networks"))}
    volumes = _volume_names(client, stack)
    known = [job.id for job in stack.jobs if job.id in jobs]
    problems = [
        *stack.errors,
        *network_problems(client, stack, record, networks, known),
        *_volume_problems(stack, client.namespace, volumes),
    ]

    services = []
    # A port may pass to a service from one that is changed or removed before it is registered.
    freed = _static_ports(client, [job["ID"] for job in leavers if prune])
    for job in stack.jobs:
        place = project.place_of(("services", job.meta[SERVICE_META]))
        try:
            _check_owner(client, stack, jobs.get(job.id))
            service = _plan_service(client, project, stack, job, freed)
        except Unreachable:
            raise
        except Failure as refusal:
            problems += (place.problem(line) for line in refusal.message.splitlines())
            continue
        services.append(service)
        if service.index and not service.is_unchanged:
            freed |= _static_ports(client, [job.id]) - _ports_of(service.job)
    if problems:
        raise BadJob(problems)
    return StackPlan(stack, record, tuple(services), tuple(leavers), networks, volumes)


def _plan_service(
    client: Client, project: Project, stack: Stack, job: Job, freed: set[int]
) -> ServicePlan:
    document: Json = msgspec.to_builtins(job) | {"Namespace": client.namespace}
    inherits = bool(_ports_of(document) & freed)
    # A stopped job takes no port, so it is checked in all other ways.
    tried = document | {"Stop": True} if inherits else document
    answer = _plan_job(client, tried)
    if answer["Diff"]["Type"] == "Edited" and not inherits:
        as_found = _as_found_before(document, client.get(route("job", job.id)))
        # One that has failed is tried again, with what is found now.
        if as_found != document and not read_snapshot(client, job.id).has_failed:
            other = _plan_job(client, as_found)
            if other["Diff"]["Type"] == "None":
                document, answer = as_found, other
    name = service_of(document)
    news = server_warnings(answer.get("Warnings"), stack.warnings)
    warnings = tuple(map(project.place_of(("services", name)).problem, news))
    is_unchanged = not inherits and answer["Diff"]["Type"] == "None"
    return ServicePlan(name, document, answer["JobModifyIndex"], is_unchanged, inherits, warnings)


def _plan_job(client: Client, job: Json) -> Json:
    answer: Json = client.put(route("job", job["ID"], "plan"), {"Job": job, "Diff": True})
    return answer


def _as_found_before(job: Json, stored: Json) -> Json:
    """Without what may differ though the files do not, such as a data folder that has filled.

    That alone is no new version, which would run a finished one-shot again.
    """
    group, known = job["TaskGroups"][0], stored["TaskGroups"][0]["Tasks"][0]
    task = group["Tasks"][0] | {"BindSources": known.get("BindSources") or {}}
    task |= {} if known.get("OnUnhealthy") else {"OnUnhealthy": ""}
    return job | {"TaskGroups": [group | {"Tasks": [task]}]}


def _check_owner(client: Client, stack: Stack, existing: Json | None) -> None:
    if existing and (owner := stack_of(existing)) != stack.name:
        whose = f"belongs to stack {quoted(owner)}" if owner else "is no part of a stack"
        purge = suggested("job stop --purge", client.namespace, existing["ID"])
        raise Failure(
            f"the job {quoted(existing['ID'])} exists and {whose}; "
            f"purge it with `{purge}`, or give the stack another name"
        )


def _static_ports(client: Client, job_ids: Sequence[str]) -> set[int]:
    return {port for each in job_ids for port in _ports_of(client.get(route("job", each)))}


def _ports_of(job: Json) -> set[int]:
    networks = (each for group in job["TaskGroups"] for each in group["Networks"] or ())
    ports = (port for each in networks for port in each["ReservedPorts"] or ())
    return {port["Value"] + step for port in ports for step in range(port["Count"])}


def _volume_names(client: Client, stack: Stack) -> frozenset[str]:
    """Those that nodes offer are asked for only if they are needed: it takes a request a node."""
    names = {volume_source(each) for each in client.get(route("volumes"), type="host") or ()}
    if missing := {each.name for each in stack.volumes if each.external} - names:
        try:
            nodes = client.get(route("nodes"))
        except Forbidden:  # It cannot be told, and `why` will say if one is lacking.
            return frozenset(names | missing)
        for node in nodes:
            offered = client.get(route("node", node["ID"])).get("HostVolumes") or {}
            names |= {name for name, volume in offered.items() if not volume["ID"]}
    return frozenset(names)


def _volume_problems(stack: Stack, namespace: str, existing: frozenset[str]) -> Iterator[Problem]:
    for volume in stack.volumes:
        if volume.external and volume.name not in existing:
            yield volume.place.problem(
                f"the external volume {quoted(volume.name)} does not exist; "
                f"make it with `{suggested('volume create', namespace, volume.name)}`"
            )
