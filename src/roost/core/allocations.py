"""The changes that the server makes to an allocation on its own authority."""

from typing import Any

from roost.model.allocation import Allocation
from roost.state.draft import Draft


def stop(draft: Draft, allocation: Allocation, reason: str, **fields: Any) -> Allocation:
    """Tell its node to stop it. That frees nothing until the node says that it has ended."""
    allocation = draft.allocations[allocation.id]
    if allocation.desired == "run":
        fields |= {"desired": "stop", "stop_reason": reason}
    if allocation.after:  # It was never allowed to start, so there is no need to ask.
        fields |= {"status": "complete", "ended_ns": draft.now_ns, "after": ()}
    return draft.update(draft.allocations, allocation, **fields)


def follow_nodes(draft: Draft, job: str) -> None:
    """Give up the job's allocations on nodes that are down, and let go those that waited."""
    allocations, nodes = draft.allocations, draft.nodes
    for allocation in [a for a in draft.relevant[job] if not a.ended]:
        node = nodes.get(allocation.node_id)
        if node is None or node.status == "down":
            stopped = stop(draft, allocation, "its node is down")
            draft.update(allocations, stopped, status="lost", ended_ns=draft.now_ns)
    for allocation in [a for a in draft.relevant[job] if a.after]:
        holders = [allocations.get(each) for each in allocation.after]
        after = tuple(each.id for each in holders if each and not each.ended)
        draft.update(allocations, allocation, after=after)
