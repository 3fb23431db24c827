"""What nodes would report if all that they were told to do succeeded at once."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec.structs import replace

from roost.core.network import fences
from roost.model.allocation import Allocation
from roost.model.commands import Command, NoteApplied, NoteDiskCopy, NotePass, ReportAllocations
from roost.model.messages import AllocationReport, Health, VolumeReport
from roost.model.task_state import TaskState
from roost.model.volume import Volume
from roost.state.draft import Draft


def reports(
    draft: Draft, allocations: Iterable[Allocation], volumes: Iterable[Volume]
) -> list[ReportAllocations]:
    """From the nodes that are in touch, about whichever of these rows call for an act."""
    ran: defaultdict[str, list[AllocationReport]] = defaultdict(list)
    made: defaultdict[str, list[VolumeReport]] = defaultdict(list)
    for allocation in allocations:
        if report := _allocation_report(draft, allocation):
            ran[allocation.node_id].append(report)
    for volume in volumes:
        if volume.state == "pending":
            made[volume.node_id].append(VolumeReport(volume.id, "created", f"/{volume.id}"))
        elif volume.state in ("discarding", "deleting"):
            made[volume.node_id].append(VolumeReport(volume.id, "deleted"))
    return [
        ReportAllocations(node_id, tuple(ran[node_id]), tuple(made[node_id]))
        for node_id in dict.fromkeys((*ran, *made))
        if (node := draft.nodes.get(node_id)) and node.status == "ready"
    ]


def _allocation_report(draft: Draft, allocation: Allocation) -> AllocationReport | None:
    if allocation.ended or allocation.withdrawn_index:
        return None
    tasks = allocation.observed.tasks or {}
    if allocation.desired != "run":
        return AllocationReport(id=allocation.id, status="complete", tasks=tasks, obeyed=True)
    if allocation.after or allocation.awaits_volumes or allocation.awaited_disk:
        if allocation.fetches_first and not allocation.observed.has_images:
            return AllocationReport(
                id=allocation.id, status="pending", tasks=tasks, has_images=True
            )
        return None
    is_judged = allocation.health.verdict is None and draft.health_policy_of(allocation) is not None
    if allocation.observed.status == "running" and not is_judged:
        return None
    started = {
        task.name: replace(
            tasks.get(task.name, TaskState()), state="running", started_ns=draft.now_ns
        )
        for task in draft.group_of(allocation).tasks
    }
    return AllocationReport(
        id=allocation.id,
        status="running",
        tasks=started,
        health=Health(allocation.watch_id, True, draft.now_ns) if is_judged else None,
        ready=bool(allocation.attachments),
        passing=True,
        has_images=True,
    )


def copies(draft: Draft) -> list[Command]:
    """Of the volumes and sticky disks that are due to be copied."""
    moves = (each for each in draft.active_moves[True] if each.wants_pass)
    return [
        *(NotePass(m.id, m.pass_id, tuple(f"/{c.target_id}" for c in m.copies)) for m in moves),
        *(NoteDiskCopy(each.heir_id) for each in draft.leaving_disks[True]),
    ]


def acknowledgements(draft: Draft) -> list[NoteApplied]:
    """Every peer that is in touch has applied the overlay, if anything waits for that."""
    if not fences.awaits_peers(draft):
        return []
    nodes = ((each.node_id, draft.nodes.get(each.node_id)) for each in draft.peers)
    silent = (id for id, node in nodes if not (node and node.status == "ready"))
    return [NoteApplied(draft.index, dict.fromkeys(silent, 0))]
