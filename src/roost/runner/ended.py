"""What a node keeps of an allocation that has ended.

Its job is cut down to what serving its logs needs, since any other setting may hold a secret.

Its files go when the server says that it is removed. One that a full list merely leaves out may be
newer than the snapshot that the server was restored from. So its sticky disk stays, and passes to
the next allocation of its slot on this node.
"""

from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from roost.model.job import Group, Job, Task
from roost.model.messages import StickyDisk
from roost.model.record import Record
from roost.runner.records import AllocationRecord


class StickyDiskDeleted(Record, frozen=True):
    """An ended allocation's sticky disk was deleted to make room."""

    allocation_id: str


def without_secrets(allocation: AllocationRecord) -> AllocationRecord:
    if not allocation.has_ended:
        return allocation
    job, group = allocation.job, allocation.group
    tasks = tuple(Task(name=t.name, driver=t.driver, logs=t.logs) for t in group.tasks)
    outline = Group(name=group.name, tasks=tasks, ephemeral_disk=group.ephemeral_disk)
    return replace(
        allocation, job=Job(id=job.id, namespace=job.namespace, type=job.type, groups=(outline,))
    )


def may_be_deleted(allocation: AllocationRecord) -> bool:
    is_over = allocation.forgotten and allocation.has_ended and not allocation.attached
    return is_over and not (allocation.unlisted and allocation.has_sticky_disk)


def sticky_disks(allocations: Iterable[AllocationRecord]) -> tuple[StickyDisk, ...]:
    return tuple(
        StickyDisk(
            allocation_id=each.id,
            namespace=each.job.namespace,
            job_id=each.job.id,
            group=each.assignment.group,
            slot=each.assignment.slot,
            started_ns=each.started_ns,
        )
        for each in allocations
        # One that has yet to start may do so before the server answers.
        if each.has_sticky_disk or (each.is_sticky and not each.has_ended)
    )


def inherited(
    heir: AllocationRecord, allocations: Mapping[str, AllocationRecord]
) -> tuple[str, ...]:
    """Whose sticky disks it may take, the best first. Nothing uses any of them."""
    ids = list(heir.assignment.inherits)
    if heir.is_sticky:
        kept = [e.id for e in allocations.values() if e.unlisted and e.slot == heir.slot]
        if kept:
            ids = sorted(
                dict.fromkeys(ids + kept),
                key=lambda id: -allocations[id].started_ns if id in allocations else 0,
            )
    return tuple(id for id in ids if id not in allocations or allocations[id].has_ended)
