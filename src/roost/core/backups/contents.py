"""What goes into a backup, and what cannot."""

from collections.abc import Iterator
from operator import attrgetter
from typing import NamedTuple

from roost.core.slices import Sliced
from roost.core.volume_moves.drains import is_wanted_elsewhere
from roost.core.workspace import Workspace
from roost.model.backup import Archive, ClaimedPath, Omission, Scope
from roost.model.messages import Pack
from roost.model.problem import quoted
from roost.model.registration import job_key, slot_name, split_job_key
from roost.model.stack_records import stack_key
from roost.model.volume import Claim, Volume
from roost.state.tables import Tables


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
    spaces = sorted({each.namespace for each in work.images if scope.kind == "cluster"})
    omissions |= {Omission(each, "the images that deploys have built"): None for each in spaces}
    sources = [source_of(work, each) for each in volumes if each.origin == "created"]
    return Contents(sources, tuple(omissions))


def source_of(state: Tables, volume: Volume) -> Source:
    binds = (each for each in state.claims_on_volume[volume.id] if each.bind_node_id)
    paths = tuple(sorted(ClaimedPath(c.job, c.group, c.slot, c.source) for c in binds))
    archive = Archive(spec=volume.spec, lineage=volume.lineage, node_id=volume.node_id, paths=paths)
    return Source(archive, Pack("volume", volume.id))


def use_of(work: Workspace, source: Source) -> Sliced[Use]:
    """Of a group's replicas that share it, one runs the command."""
    yield
    users = sorted(
        work.users_of_volume[source.question.id], key=attrgetter("slot", "id"), reverse=True
    )
    preparations = {}
    for user in (each for each in users if each.live and each.observed.status == "running"):
        group = work.group_of(user)
        if group.backup and group.backup.command:
            task, argv = group.backup.task or group.tasks[0].name, group.backup.command
            preparations[user.job, user.group] = Preparation(user.id, user.node_id, task, argv)
    return Use(bool(users), list(preparations.values()))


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
    leased = (each.volume_id for each in leases if not each.is_of_project)
    ids = (*(each.volume_id for each in claims), *leased, scope.part)
    yield from filter(None, map(work.volumes.get, ids))


def _out_of_reach(work: Workspace, claim: Claim) -> str:
    if not claim.volume_id:
        return "" if claim.unused else f"the bind {quoted(claim.source)}"
    is_ours = work.volumes[claim.volume_id].origin == "created"
    return "" if is_ours else f"the operator's folder {quoted(claim.source)}"


def _holder(claim: Claim) -> str:
    return slot_name(claim.job, claim.group, claim.slot)
