"""Where each slot's sticky disks are.

A disk lies among the files of an allocation. Its record outlasts the allocation's, through a stop,
a scale down and garbage collection, and the node keeps the files for as long. The record goes once
a successor on that node has taken the data over, with a purge, or when an operator deletes it.
"""

from collections.abc import Iterable
from operator import attrgetter

from roost.core.agenda import earliest
from roost.model.allocation import Allocation
from roost.model.messages import StickyDisk
from roost.model.record import HOUR
from roost.model.registration import job_key
from roost.model.volume import Disk
from roost.state.draft import Draft
from roost.state.tables import Tables

PURGED_DISK_AGE_NS = 7 * 24 * HOUR
# One that never starts may still have been set up, and so have taken the data.
_UNSTARTED_KEPT = 32


def home(draft: Draft, job: str, group: str, slot: int) -> str:
    """The node on which the slot last ran, if its disk is there."""
    started = (each for each in draft.disks_of_slot[job, group, slot] if each.started_ns)
    newest = max(started, key=attrgetter("started_ns", "id"), default=None)
    return newest.node_id if newest else ""


def to_migrate(draft: Draft, heir: Allocation) -> str:
    """The disk that a new allocation must wait for, since it is on another node.

    It would take the place of one that is on the heir's node. A node's clock may be wrong, and so
    may the records' order after a restore, so neither alone may call the local one older.
    """
    seat = heir.job, heir.group, heir.slot
    started = (each for each in draft.disks_of_slot[seat] if each.started_ns)
    disk = max(started, key=attrgetter("create_index", "started_ns", "id"), default=None)
    if disk is None or heir.node_id in (disk.node_id, home(draft, *seat)):
        return ""
    if not follows(draft, heir):
        return ""
    nodes = map(draft.nodes.get, (disk.node_id, heir.node_id))
    is_possible = all(n and n.status == "ready" and n.fingerprint.copies_as for n in nodes)
    return disk.id if is_possible else ""


def follows(draft: Draft, heir: Allocation) -> bool:
    """A disk follows a volume that has moved, whatever the job says: it could not leave before."""
    if not _holds_slots_disk(draft, heir) or draft.versions[heir.job_index].spec.on_every_node:
        return False
    volumes = (draft.volumes.get(each.volume_id) for each in heir.volumes)
    return draft.group_of(heir).ephemeral_disk.migrate or any(v and v.moved_ns for v in volumes)


def end_migration(draft: Draft, heir_id: str) -> None:
    for disk in [each for each in draft.leaving_disks[True] if each.heir_id == heir_id]:
        draft.update(draft.disks, disk, heir_id="")
    if heir := draft.allocations.get(heir_id):
        draft.update(draft.allocations, heir, awaited_disk="")


def sources(state: Tables, allocation: Allocation) -> tuple[str, ...]:
    """The allocations whose disk it may take over, in the order in which its node tries them."""
    found = _beside(state, allocation)
    if not (found and _holds_slots_disk(state, allocation)):
        return allocation.inherits
    return tuple(dict.fromkeys((*(each.id for each in reversed(found)), *allocation.inherits)))


def predate_job(state: Tables, allocation: Allocation) -> bool:
    """Whether the disks that it may take over are all from before its job was last removed."""
    found, registration = _beside(state, allocation), state.jobs.get(allocation.job)
    return bool(found and registration and found[-1].create_index < registration.create_index)


def note_report(draft: Draft, allocation: Allocation) -> None:
    if not (allocation.observed.tasks and _is_recorded(draft, allocation)):
        return
    starts = [each.started_ns for each in allocation.observed.tasks.values()]
    record(draft, allocation, max(starts))
    ended = [each for each in _beside(draft, allocation) if not _is_in_use(draft, each)]
    if all(starts):
        # A disk that was found after it was placed is none that it has taken over.
        earlier = (each for each in ended if each.create_index <= allocation.create_index)
        forget(draft, [*earlier, *(each for each in ended if each.id in allocation.inherits)])
    elif len(unstarted := [each for each in ended if not each.started_ns]) > _UNSTARTED_KEPT:
        draft.delete(draft.disks, unstarted[_UNSTARTED_KEPT // 2])


def record(draft: Draft, allocation: Allocation, started_ns: int) -> None:
    seat = allocation.job, allocation.group, allocation.slot
    _put(draft, allocation.id, *seat, allocation.node_id, started_ns)


def follow_node(draft: Draft, node_id: str, found: Iterable[StickyDisk]) -> None:
    """Take a node's word for the disks that it has. It may know of some that the server lost."""
    by_id = {each.allocation_id: each for each in found}
    gone = (each for each in draft.disks_on_node[node_id] if each.id not in by_id)
    forget(draft, [each for each in gone if not draft.allocations.get(each.id)])
    for id, each in by_id.items():
        allocation = draft.allocations.get(id)
        if allocation is None:
            job = job_key(each.namespace, each.job_id)
            _put(draft, id, job, each.group, each.slot, node_id, each.started_ns)
            continue
        is_unheard = not allocation.ended or (
            allocation.observed.status == "lost" and not allocation.observed.gone
        )
        if is_unheard and allocation.node_id == node_id and _is_recorded(draft, allocation):
            record(draft, allocation, each.started_ns)


def purge(draft: Draft, job: str, keep_claims: bool) -> None:
    for each in list(draft.disks_of_job[job]):
        if keep_claims:
            draft.update(draft.disks, each, expires_ns=draft.now_ns + PURGED_DISK_AGE_NS)
        else:
            draft.delete(draft.disks, each)


def expire(draft: Draft, job: str) -> int | None:
    """Returns when the next one is due. A job that is back keeps its disks."""
    for each in [each for each in draft.disks_of_job[job] if each.expires_ns]:
        if draft.jobs.get(job):
            draft.update(draft.disks, each, expires_ns=0)
        elif each.expires_ns <= draft.now_ns:
            draft.delete(draft.disks, each)
    return earliest(*(each.expires_ns for each in draft.disks_of_job[job]))


def forget(draft: Draft, disks: Iterable[Disk]) -> None:
    for id in dict.fromkeys([each.id for each in disks]):
        draft.delete(draft.disks, draft.disks[id])


def _put(
    draft: Draft, id: str, job: str, group: str, slot: int, node_id: str, started_ns: int
) -> None:
    known = draft.disks.get(id)
    if known is None:
        disk = Disk(
            id=id,
            job=job,
            group=group,
            slot=slot,
            node_id=node_id,
            started_ns=started_ns,
            **draft.birth(),
        )
        draft.put(draft.disks, disk)
    elif known.node_id == node_id and not known.started_ns:
        draft.update(draft.disks, known, started_ns=started_ns)


def _beside(state: Tables, allocation: Allocation) -> list[Disk]:
    """Its slot's other disks on its node, oldest first."""
    found = state.disks_at[allocation.job, allocation.group, allocation.slot, allocation.node_id]
    others = (each for each in found if each.id != allocation.id)
    return sorted(others, key=attrgetter("create_index", "started_ns", "id"))


def _holds_slots_disk(state: Tables, allocation: Allocation) -> bool:
    """A canary that runs beside the old allocation has a disk of its own until it is promoted."""
    group = state.group_of(allocation)
    return group.ephemeral_disk.is_kept and not (allocation.canary and not group.owns_a_volume)


def _is_recorded(draft: Draft, allocation: Allocation) -> bool:
    if not _holds_slots_disk(draft, allocation):
        return False
    registration = draft.jobs.get(allocation.job)  # A purge has given up the disks from before.
    return registration is not None and registration.create_index <= allocation.job_index


def _is_in_use(draft: Draft, disk: Disk) -> bool:
    allocation = draft.allocations.get(disk.id)
    return allocation is not None and not allocation.ended
