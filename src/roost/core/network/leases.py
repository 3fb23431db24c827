"""What becomes of an allocation's addresses when it ends.

Being told to stop frees nothing. They are freed when its node says that it has ended, or when it
never started. If it is lost they are quarantined, since its tasks may still be using them.
"""

from roost.core.network import pools
from roost.model.allocation import Allocation
from roost.model.network import Lease
from roost.model.record import HOUR
from roost.state.draft import Draft

QUARANTINE_NS = 24 * HOUR


def own_leases(draft: Draft, allocation: Allocation) -> list[Lease]:
    return list(draft.leases_of_holder[allocation.id])


def heirs(draft: Draft, holder: Allocation) -> list[Allocation]:
    """The waiting allocations that were promised one of its addresses."""
    held = {(each.network, each.address) for each in holder.attachments}
    waiting = draft.waiting_on[holder.id] if held else ()
    return [a for a in waiting if any((e.network, e.address) in held for e in a.attachments)]


def release(draft: Draft, allocation: Allocation) -> None:
    promised = {
        (e.network, e.address): a.id for a in heirs(draft, allocation) for e in a.attachments
    }
    for lease in own_leases(draft, allocation):
        if heir := promised.get((lease.pool, lease.address)):
            draft.update(draft.leases, lease, holder=heir)
        else:
            pools.free(draft, lease)
    draft.update(draft.allocations, allocation, attachments=())


def quarantine(draft: Draft, allocation: Allocation) -> None:
    until_ns = draft.now_ns + QUARANTINE_NS
    for lease in own_leases(draft, allocation):
        draft.update(
            draft.leases, lease, state="quarantined", node_id=allocation.node_id, until_ns=until_ns
        )
    peer = draft.peers.get(allocation.node_id)
    if peer and peer.return_index:  # A peer on its way back must hear of this one too.
        draft.update(draft.peers, peer, return_index=draft.index)
