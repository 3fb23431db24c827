"""The changes that the server makes to an allocation on its own authority."""

from typing import Any

from msgspec.structs import replace

from roost.core.agenda import earliest
from roost.core.network import leases
from roost.model.allocation import IN_SIGHT, Allocation
from roost.model.job import Group
from roost.model.record import SECOND
from roost.state.draft import Draft

# A stop waits this long at most for a peer that is slow to take the allocation off its balancer.
WITHDRAWAL_NS = 5 * SECOND


def stop(draft: Draft, allocation: Allocation, reason: str, **fields: Any) -> Allocation:
    """Tell its node to stop it. That frees nothing until the node says that it has ended."""
    allocation = draft.allocations[allocation.id]
    if allocation.desired == "run":
        fields = {"desired": "stop", "stop_reason": reason} | fields
    stopped = draft.update(draft.allocations, allocation, **fields | withdrawal(draft, allocation))
    # One that was never allowed to start has ended, and there is no need to ask its node.
    # Guards against: an address is freed when its holder is told to stop
    return end(draft, stopped, "complete") if stopped.after else stopped


def withdrawal(draft: Draft, allocation: Allocation) -> dict[str, int]:
    """The fields that make it wait until every peer has taken it off its balancer."""
    # Even if it is not ready now, since a peer may not have heard that yet.
    is_balanced = allocation.service_keys or allocation.published
    is_called = is_balanced or (draft.is_routed(allocation) and draft.routing)
    if allocation.live and allocation.has_started and is_called:
        return {"withdrawn_index": draft.index, "withdrawn_ns": draft.now_ns}
    return {}


def amend_move(draft: Draft, allocation: Allocation, **fields: Any) -> None:
    if move := draft.allocations[allocation.id].move:
        draft.update(draft.allocations, allocation, move=replace(move, **fields))


def observe(draft: Draft, allocation: Allocation, **fields: Any) -> Allocation:
    observed = replace(draft.allocations[allocation.id].observed, **fields)
    return draft.update(draft.allocations, allocation, observed=observed)


def end(draft: Draft, allocation: Allocation, status: str, **fields: Any) -> Allocation:
    """Its tasks are known not to run, so all that it held is free."""
    if allocation.attachments:
        # Also guards against: an address is freed when its holder is told to stop
        leases.release(draft, allocation)
    return _mark_ended(draft, allocation, status, status == "lost", **fields)


def lose(draft: Draft, allocation: Allocation, reason: str) -> Allocation:
    """Count it as ended, though its tasks may run on where nobody can see."""
    stopped = stop(draft, allocation, reason)
    if stopped.ended:
        return stopped
    _disinherit(draft, stopped)
    leases.quarantine(draft, stopped)
    return _mark_ended(draft, stopped, "lost", gone=False)


def _mark_ended(
    draft: Draft, allocation: Allocation, status: str, gone: bool, **fields: Any
) -> Allocation:
    last = fields.get("observed") or draft.allocations[allocation.id].observed
    fields["observed"] = replace(
        last,
        status=status,
        gone=gone,
        ended_ns=last.ended_ns or draft.now_ns,
        ready=False,
        services=(),
    )
    return draft.update(draft.allocations, allocation, after=(), withdrawn_index=0, **fields)


def _disinherit(draft: Draft, holder: Allocation) -> None:
    for heir in leases.heirs(draft, holder):
        stop(draft, heir, "the address that it was to take over is out of reach")


def gets_stand_in(group: Group) -> bool:
    """Whether a slot gets a second allocation while its first is unknown."""
    if any(each.is_sticky for each in group.volumes.values()):
        return False
    if group.disconnect and group.disconnect.replace is not None:
        # Guards against: a slot with replace = false gets a second copy
        return group.disconnect.replace
    return bool(group.reschedule and (group.reschedule.unlimited or group.reschedule.attempts))


def lost_at_ns(group: Group, silent_since_ns: int) -> int | None:
    """When an allocation on a silent node is lost, if ever."""
    policy = group.disconnect
    if policy and policy.replace is False:
        return None
    return silent_since_ns + (policy.lost_after_ns if policy else 0)


def holds_up(draft: Draft, holder: Allocation | None, node_id: str) -> bool:
    """Whether a successor on that node must still wait for `holder` to end."""
    if holder is None or holder.ended:
        return False
    out_of_reach = holder.observed.status == "unknown" and holder.node_id != node_id
    return not (out_of_reach and gets_stand_in(draft.group_of(holder)))


def follow_nodes(draft: Draft, job: str) -> int | None:
    """Draw the consequences of silent nodes, and let go the allocations that waited for others.

    Returns when the next unknown allocation will be lost, or the next withdrawal is over.
    """
    next_ns = None
    # A holder before its heir, whatever their order in the index.
    for allocation in sorted(draft.disturbed(job), key=lambda each: (each.create_index, each.id)):
        if draft.nodes[allocation.node_id].status != "ready":
            next_ns = earliest(next_ns, _on_silent_node(draft, allocation))
    if withdrawing := [each for each in draft.withdrawing[True] if each.job == job]:
        next_ns = earliest(next_ns, _finish_withdrawals(draft, withdrawing))
    rows = draft.allocations
    for each in list(draft.waiting_in_job[job]):
        for awaited in map(rows.get, each.after):
            if awaited is None or awaited.observed.status not in IN_SIGHT:
                after = (id for id in each.after if holds_up(draft, rows.get(id), each.node_id))
                draft.update(rows, each, after=tuple(after))
                break
    return next_ns


def _finish_withdrawals(draft: Draft, withdrawing: list[Allocation]) -> int | None:
    """Those whose time is up. NoteApplied ends the others."""
    next_ns = None
    for each in withdrawing:
        if each.withdrawn_ns + WITHDRAWAL_NS <= draft.now_ns:
            draft.update(draft.allocations, each, withdrawn_index=0)
        else:
            next_ns = earliest(next_ns, each.withdrawn_ns + WITHDRAWAL_NS)
    return next_ns


def _on_silent_node(draft: Draft, allocation: Allocation) -> int | None:
    allocation = draft.allocations[allocation.id]
    if allocation.ended:  # It was the heir of one that came before it.
        return None
    observed = allocation.observed
    since_ns = observed.unknown_since_ns if observed.status == "unknown" else draft.now_ns
    lost_ns = lost_at_ns(draft.group_of(allocation), since_ns)
    if allocation.after or (lost_ns is not None and lost_ns <= draft.now_ns):
        lose(draft, allocation, "its node fell silent")
        return None
    _disinherit(draft, allocation)
    observe(draft, allocation, status="unknown", unknown_since_ns=since_ns)
    return lost_ns
