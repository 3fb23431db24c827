"""What follows for allocations when a volume is made, and for a volume when it is first used.

A provisioned volume on which no task has ever started is given up once no allocation wants it, so
that it pins nothing to a node where nothing could start. Someone may have put files in it by hand,
so its node has the last word: it removes only an empty folder, and until then the claims hold.
"""

from collections.abc import Container

from msgspec.structs import replace

from roost.core import allocations, binds, disks, failures
from roost.model.allocation import Allocation
from roost.model.problem import quoted
from roost.model.registration import split_job_key
from roost.model.stack import STACK_META
from roost.model.task_state import TaskEvent, TaskState, count_failures
from roost.model.volume import Claim, Successor, Volume
from roost.state.draft import Draft


def note_made(draft: Draft, volume: Volume, path: str) -> None:
    draft.update(draft.volumes, volume, state="ready", path=path)
    for user in list(draft.users_of_volume[volume.id]):
        leases = (replace(e, path=path) if e.volume_id == volume.id else e for e in user.volumes)
        draft.update(draft.allocations, user, volumes=tuple(leases))


def note_failed(draft: Draft, volume: Volume, error: str) -> None:
    """Those that waited for it were never allowed to start, so their node need not be asked."""
    draft.update(draft.volumes, volume, state="failed", error=error)
    message = f"The volume {quoted(volume.spec.name)} failed: {error}"
    event = TaskEvent("Setup Failure", draft.now_ns, message, fails_task=True)
    state = TaskState("dead", failed=True, failures=1, finished_ns=draft.now_ns, events=(event,))
    for user in [each for each in draft.users_of_volume[volume.id] if each.live]:
        tasks = {task.name: state for task in draft.group_of(user).tasks}
        health = user.health.judged(False, draft.now_ns) if user.watch_id else user.health
        failures.note(draft, user, count_failures(tasks))
        observed = replace(user.observed, tasks=tasks)
        allocations.end(draft, user, "failed", observed=observed, health=health)


def note_use(draft: Draft, allocation: Allocation) -> None:
    """After each report of it."""
    binds.note_report(draft, allocation)
    disks.note_report(draft, allocation)
    for lease in allocation.volumes:
        volume = draft.volumes.get(lease.volume_id)
        if volume and volume.unused and allocation.has_started:
            draft.update(draft.volumes, volume, unused=False)


def give_up_unused(draft: Draft, node_id: str) -> None:
    for volume in [each for each in draft.volumes_on_node[node_id] if each.unused]:
        if draft.users_of_volume[volume.id]:
            continue
        draft.update(draft.volumes, volume, state="discarding")
        if volume.path:
            continue
        # Nobody was ever told where it is, so there is no need to wait for a node that is silent.
        if draft.nodes.get(node_id):
            _unclaim(draft, volume)
        else:
            forget(draft, volume)


def were_given_up(draft: Draft, allocation: Allocation) -> bool:
    """Whether its slot no longer has the volumes that were made for it."""
    made = [draft.volumes.get(each.volume_id) for each in allocation.volumes if each.provisioned]
    return bool(made) and all(each is None or each.is_gone for each in made)


def moved_to(draft: Draft, allocation: Allocation) -> str:
    """The node that its volumes have moved to, if they have."""
    used = (draft.volumes.get(each.volume_id) for each in allocation.volumes)
    return next((each.successor.node_id for each in used if each and each.successor), "")


def counting_copies(draft: Draft, volume: Volume) -> list[Volume]:
    """The other copy of its data that counts, if there is one."""
    namesakes = (v for v in draft.volumes_named[volume.spec.name] if not (v.is_gone or v.is_spare))
    return [each for each in namesakes if each.lineage == volume.lineage and each.id != volume.id]


def hand_over(draft: Draft, old: Volume, new: Volume, expires_ns: int = 0) -> None:
    for claim in list(draft.claims_on_volume[old.id]):
        node_id = claim.bind_node_id and new.node_id
        # Guards against: a claim stays with the old copy of a volume
        draft.update(draft.claims, claim, volume_id=new.id, bind_node_id=node_id)
    successor = Successor(new.id, new.node_id, new.path, new.moved_ns)
    retired = {"state": "retired", "unused": False, "error": ""}
    draft.update(draft.volumes, old, successor=successor, expires_ns=expires_ns, **retired)


def set_aside(draft: Draft, volume: Volume, why: str) -> None:
    """No job finds it any more, and only an operator deletes it."""
    _unclaim(draft, volume)
    draft.update(draft.volumes, volume, state="retired", error=why, expires_ns=0, unused=False)


def rival_on(draft: Draft, node_id: str, names: Container[str], but: Container[str]) -> str:
    """Why volumes of those names cannot come to that node. `but` are ids that do not count."""
    for each in draft.volumes_on_node[node_id]:
        is_namesake = each.spec.name in names and each.holds_name and each.id not in but
        if is_namesake and not _is_left_over(draft, each):
            node = draft.node_name(node_id)
            return f"node {node} has a volume named {quoted(each.spec.name)} already"
    return ""


def make_way(draft: Draft, new: Volume) -> None:
    """For a copy that begins to count."""
    for each in list(draft.volumes_on_node[new.node_id]):
        if each.id != new.id and each.spec == new.spec and _is_left_over(draft, each):
            set_aside(draft, each, "the project's data from another node took its place")


def _is_left_over(draft: Draft, volume: Volume) -> bool:
    """A replica that only read its project's files leaves such a one on each node that it left."""
    is_wanted = draft.claims_on_volume[volume.id] or draft.users_of_volume[volume.id]
    return volume.spec.is_of_project and volume.state == "ready" and not is_wanted


def delete_created(draft: Draft, volume: Volume) -> None:
    if draft.nodes.get(volume.node_id):
        note_deleted(draft, volume)
    else:
        forget(draft, volume)


def purge(draft: Draft, job: str, keep_claims: bool) -> None:
    """Call while the job's versions are still there. Its binds keep their claims either way."""
    disks.purge(draft, job, keep_claims)
    claims = [each for each in draft.claims_of_job[job] if not each.bind_node_id]
    if keep_claims:
        _release_borrowed(draft, job, claims)
    else:
        for claim in claims:
            # Also guards against: a drain forgets a claim
            draft.delete(draft.claims, claim)


def forget_namespace(draft: Draft, name: str) -> None:
    """So that a later namespace of that name is led to none of this one's data."""
    disks.forget(draft, [each for each in draft.disks if split_job_key(each.job)[0] == name])
    for claim in [each for each in draft.claims if each.bind_node_id]:
        if split_job_key(claim.job)[0] == name:
            draft.delete(draft.claims, claim)


def _release_borrowed(draft: Draft, job: str, claims: list[Claim]) -> None:
    """A removed stack lets go of its external volumes.

    Only where several have the name does a claim stay, to say which of them has its data.
    """
    specs = [each.spec for each in draft.history(job)]
    if not (specs and STACK_META in specs[0].meta):
        return
    requests = (each for spec in specs for g in spec.groups for each in g.volumes.values())
    external = {each.source for each in requests if not each.provision}
    for claim in (each for each in claims if each.source in external):
        namesakes = draft.volumes_named[draft.volumes[claim.volume_id].spec.name]
        if sum(each.is_offered_to(specs[0].namespace) for each in namesakes) > 1:
            draft.update(draft.claims, claim, released=True)
        else:
            draft.delete(draft.claims, claim)


def note_deleted(draft: Draft, volume: Volume) -> None:
    _unclaim(draft, volume)
    draft.update(draft.volumes, volume, state="deleting", unused=False)


def forget(draft: Draft, volume: Volume) -> None:
    _unclaim(draft, volume)
    draft.delete(draft.volumes, volume)


def _unclaim(draft: Draft, volume: Volume) -> None:
    for claim in list(draft.claims_on_volume[volume.id]):
        draft.delete(draft.claims, claim)
