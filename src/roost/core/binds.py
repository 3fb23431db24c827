"""The claims that tie a stack's replicas to the nodes whose paths they write.

Roost never deletes a bind's files unasked, so such a claim outlasts a purge. Only an operator
deletes it, unless the allocation that made it ends without a start, or the node reports at an
allocation's end that a project's data is still unwritten. Silence frees nothing, since a node may
die right after a write.
"""

from msgspec.structs import replace

from roost.core.workspace import Workspace
from roost.model.allocation import Allocation
from roost.model.binds import binds_of, is_shared, project_volume_name, tying_binds, written_paths
from roost.model.node import Fingerprint
from roost.model.volume import KEPT, Claim
from roost.state.draft import Draft


def claim(work: Workspace, allocation: Allocation, unused: bool) -> None:
    job = work.versions[allocation.job_index].spec
    if job.is_one_off:  # It goes to its service's data, and leaves nothing to return to.
        return
    claimed = {each.source for each in _claims(work, allocation)}
    seat = allocation.job, allocation.group, allocation.slot
    volumes = {each.request: each.volume_id for each in allocation.volumes}
    for path in written_paths(tying_binds(job, work.group_of(allocation))):
        if path not in claimed:
            holder = volumes.get(project_volume_name(path), "") if path.startswith(KEPT) else ""
            made = new_claim(work, seat, allocation.node_id, path, holder)
            work.put(work.claims, replace(made, allocation_id=allocation.id, unused=unused))


def new_claim(
    work: Workspace, seat: tuple[str, str, int], node_id: str, path: str, volume_id: str = ""
) -> Claim:
    (job, group, slot), node = seat, work.nodes.get(node_id)
    return Claim(
        id=work.new_id(),
        job=job,
        group=group,
        slot=slot,
        request="",
        source=path,
        volume_id=volume_id,
        shared=bool(volume_id),
        allocation_id="",
        bind_node_id=node_id,
        on_shared_storage=bool(node and is_shared(node.fingerprint.shared_paths, path)),
        **work.birth(),
    )


def note_report(draft: Draft, allocation: Allocation) -> None:
    for each in [each for each in _claims(draft, allocation) if each.unused]:
        if allocation.has_started:
            draft.update(draft.claims, each, unused=False)
        elif each.allocation_id == allocation.id and _leaves_slot_empty(draft, allocation):
            draft.delete(draft.claims, each)
    for each in _claims(draft, allocation) if allocation.ended else ():
        if each.bind_node_id == allocation.node_id and _is_unwritten(
            draft, allocation, each.source
        ):
            draft.delete(draft.claims, each)


def _is_unwritten(draft: Draft, ended: Allocation, path: str) -> bool:
    """Whether it and every writer of its slot that may have run since its start all say so."""
    # By a report's repeat, or after a restore, the records may lack a later writer.
    is_news = ended.modify_index == draft.index and ended.create_index > draft.cluster.restore_index
    if not (is_news and _left_unwritten(ended, path)):
        return False
    since_ns = min(task.started_ns for task in (ended.observed.tasks or {}).values())
    seat = ended.group, ended.slot, ended.node_id
    return all(
        _left_unwritten(each, path) or _was_over_by(each, since_ns)
        for each in (*draft.relevant[ended.job], *draft.past[ended.job])
        if (each.group, each.slot, each.node_id) == seat
        and path in written_paths(binds_of(draft.group_of(each)))
    )


def _left_unwritten(allocation: Allocation, path: str) -> bool:
    tasks = (allocation.observed.tasks or {}).values()
    said = (task.state == "dead" and path.removeprefix(KEPT) in task.unwritten for task in tasks)
    return allocation.ended and bool(tasks) and all(said)


def _was_over_by(allocation: Allocation, at_ns: int) -> bool:
    """By its node's word and clock."""
    observed = allocation.observed
    is_over = observed.gone if observed.status == "lost" else allocation.ended
    return is_over and all(task.finished_ns <= at_ns for task in (observed.tasks or {}).values())


def _leaves_slot_empty(draft: Draft, allocation: Allocation) -> bool:
    """By its node's word. One that is lost may have started unseen."""
    if not (allocation.observed.tasks and allocation.observed.status in ("failed", "complete")):
        return False
    holders = draft.holders_in_group[allocation.job, allocation.group]
    return not (allocation.next_id or any(each.slot == allocation.slot for each in holders))


def follow_shared_paths(draft: Draft, node: Fingerprint) -> None:
    """A path is never taken for local again, since a mount that has failed looks just so."""
    for each in list(draft.binds_on_node[node.id]):
        if is_shared(node.shared_paths, each.source):
            draft.update(draft.claims, each, on_shared_storage=True)


def _claims(draft: Draft, allocation: Allocation) -> list[Claim]:
    claims = draft.claims_of_slot[allocation.job, allocation.group, allocation.slot]
    return [each for each in claims if each.bind_node_id]
