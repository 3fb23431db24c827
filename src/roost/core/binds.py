"""The claims that tie a stack's replicas to the nodes whose paths they write.

Roost never deletes a bind's files, so such a claim outlasts even a purge. Only an operator deletes
it, unless the allocation that made it ends without having started.
"""

from msgspec.structs import replace

from roost.core.workspace import Workspace
from roost.model.allocation import Allocation
from roost.model.binds import is_shared, tying_binds, written_paths
from roost.model.node import Fingerprint
from roost.model.volume import Claim
from roost.state.draft import Draft


def claim(work: Workspace, allocation: Allocation, unused: bool) -> None:
    job = work.versions[allocation.job_index].spec
    claimed = {each.source for each in _claims(work, allocation)}
    seat = allocation.job, allocation.group, allocation.slot
    for path in written_paths(tying_binds(job, work.group_of(allocation))):
        if path not in claimed:
            made = new_claim(work, seat, allocation.node_id, path)
            work.put(work.claims, replace(made, allocation_id=allocation.id, unused=unused))


def new_claim(work: Workspace, seat: tuple[str, str, int], node_id: str, path: str) -> Claim:
    (job, group, slot), node = seat, work.nodes.get(node_id)
    return Claim(
        id=work.new_id(),
        job=job,
        group=group,
        slot=slot,
        request="",
        source=path,
        volume_id="",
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
