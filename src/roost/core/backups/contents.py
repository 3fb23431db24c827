"""What goes into a backup, and what cannot."""

import re
from collections.abc import Iterable, Iterator
from operator import attrgetter
from typing import NamedTuple

from roost.core.slices import Sliced
from roost.core.volume_moves.drains import is_wanted_elsewhere
from roost.core.workspace import Workspace
from roost.model.allocation import Allocation
from roost.model.backup import Archive, Omission, Scope, project_lineage
from roost.model.binds import KEPT
from roost.model.messages import Pack
from roost.model.problem import quoted
from roost.model.registration import job_key, slot_name, split_job_key
from roost.model.stack_records import stack_key
from roost.model.volume import Claim, Volume, VolumeSpec

_LONGEST_NAME = 128


class Source(NamedTuple):
    archive: Archive  # Yet to be filled.
    question: Pack


class Contents(NamedTuple):
    sources: list[Source]
    omissions: tuple[Omission, ...]


class Preparation(NamedTuple):
    allocation_id: str
    node_id: str
    task: str
    argv: tuple[str, ...]


class Use(NamedTuple):
    is_used: bool
    preparations: list[Preparation]


def contents_of(work: Workspace, scope: Scope) -> Sliced[Contents]:
    yield
    claims = list(_claims(work, scope))
    found = {each.id: each for each in _volumes(work, scope, claims) if each.has_data}
    volumes = sorted(found.values(), key=attrgetter("spec.namespace", "spec.name", "id"))
    omissions = {
        Omission(split_job_key(claim.job)[0], f"{what} of {_holder(claim)}"): None
        for claim in sorted(claims, key=attrgetter("job", "group", "slot", "source"))
        if (what := _out_of_reach(work, claim))
    }
    sources = [
        Source(Archive(spec=v.spec, lineage=v.lineage, node_id=v.node_id), Pack("volume", v.id))
        for v in volumes
        if v.origin == "created"
    ]
    return Contents([*sources, *_project_data(claims)], tuple(omissions))


def _project_data(claims: list[Claim]) -> Iterator[Source]:
    kept = {project_lineage(c): c for c in claims if c.source.startswith(KEPT) and not c.unused}
    for lineage, claim in sorted(kept.items()):
        namespace, path = split_job_key(claim.job)[0], claim.source.removeprefix(KEPT)
        name = re.sub(r"[^A-Za-z0-9_-]", ".", path)[-_LONGEST_NAME:]
        spec, node_id = VolumeSpec(name=name, namespace=namespace), claim.bind_node_id
        archive = Archive(spec=spec, lineage=lineage, node_id=node_id, project_path=path)
        yield Source(archive, Pack("project", f"{namespace}/{path}"))


def use_of(work: Workspace, source: Source) -> Sliced[Use]:
    """Of a group's replicas that share it, one runs the command."""
    yield
    users = sorted(_users(work, source), key=attrgetter("slot", "id"), reverse=True)
    preparations = {}
    for user in (each for each in users if each.live and each.observed.status == "running"):
        group = work.group_of(user)
        if group.backup and group.backup.command:
            task, argv = group.backup.task or group.tasks[0].name, group.backup.command
            preparations[user.job, user.group] = Preparation(user.id, user.node_id, task, argv)
    return Use(bool(users), list(preparations.values()))


def _users(work: Workspace, source: Source) -> Iterable[Allocation]:
    archive = source.archive
    if not archive.project_path:
        return work.users_of_volume[source.question.id]
    claims = work.binds_of_path[archive.spec.namespace, KEPT + archive.project_path]
    groups = {(each.job, each.group) for each in claims}
    return (a for a in work.holders_on_node[archive.node_id] if (a.job, a.group) in groups)


def _jobs(work: Workspace, scope: Scope) -> list[str]:
    stack = work.stacks.get(stack_key(scope.namespace, scope.name))
    ids = [scope.name] if scope.kind == "job" else stack.job_ids if stack else []
    return [job_key(scope.namespace, each) for each in ids if scope.kind != "volume"]


def _claims(work: Workspace, scope: Scope) -> Iterator[Claim]:
    if scope.kind == "cluster":
        return iter(work.claims)
    claims = (each for job in _jobs(work, scope) for each in work.claims_of_job[job])
    return (each for each in claims if scope.part in ("", each.group))


def _volumes(work: Workspace, scope: Scope, claims: list[Claim]) -> Iterator[Volume]:
    if scope.kind == "cluster":
        yield from (each for each in work.volumes if is_wanted_elsewhere(work, each))
        return
    replicas = (each for job in _jobs(work, scope) for each in work.relevant[job])
    leases = (e for a in replicas if scope.part in ("", a.group) for e in a.volumes)
    ids = (*(c.volume_id for c in claims), *(each.volume_id for each in leases), scope.part)
    yield from filter(None, map(work.volumes.get, ids))


def _out_of_reach(work: Workspace, claim: Claim) -> str:
    if claim.bind_node_id:
        is_covered = claim.unused or claim.source.startswith(KEPT)
        return "" if is_covered else f"the bind {quoted(claim.source)}"
    is_ours = work.volumes[claim.volume_id].origin == "created"
    return "" if is_ours else f"the operator's folder {quoted(claim.source)}"


def _holder(claim: Claim) -> str:
    return slot_name(claim.job, claim.group, claim.slot)
