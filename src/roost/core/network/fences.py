"""Taking addresses back from a node that may still be using them.

A fence makes every other peer drop the node's overlay packets. It is put up when work waits for an
address that the node has in quarantine, when the node is purged, or when the quarantine is nearly
over. The addresses are free once every unfenced peer that was told of the fence has said that it
applied it; one that is down and cannot say so is fenced too.

A peer also begins fenced, and is fenced on its return, until it has applied the cluster's present
state, which removes any interface that it should no longer have.
"""

from collections.abc import Iterator

from roost.core.agenda import earliest
from roost.core.network import leases, pools
from roost.model.commands import NoteApplied
from roost.model.encryption import IN_BETWEEN
from roost.model.network import NODE_POOL, Lease, Peer
from roost.model.node import Fingerprint
from roost.model.record import HOUR
from roost.state.draft import Draft
from roost.state.tables import Tables

_LAST_CALL_NS = HOUR  # So that a quarantine ends behind a fence wherever one can be applied.


def has_room_for(draft: Draft, node_id: str) -> bool:
    return draft.peers.get(node_id) is not None or pools.free_count(draft, NODE_POOL) > 0


def admit(draft: Draft, node: Fingerprint) -> None:
    """Call whenever a node registers."""
    peer = draft.peers.get(node.id)
    if peer is None:
        if node.overlay:
            peer = Peer(
                node_id=node.id,
                host=node.address,
                key=node.wireguard_key,
                address=pools.take(draft, NODE_POOL, node.id),
                fence_index=draft.index,
                return_index=draft.index,
                **draft.birth(),
            )
            draft.put(draft.peers, peer)
    elif not node.overlay:
        fence(draft, peer)
    else:
        returning = draft.index if peer.fence_index else 0
        draft.update(
            draft.peers, peer, host=node.address, key=node.wireguard_key, return_index=returning
        )


def fence(draft: Draft, peer: Peer) -> None:
    draft.update(draft.peers, peer, fence_index=peer.fence_index or draft.index, return_index=0)


def awaits_peers(draft: Draft) -> bool:
    """Whether anything would follow from their acknowledgements."""
    returning = (peer.return_index for peer in draft.fenced[True])
    fences = (draft.peers[each.node_id].fence_index for each in draft.quarantined[True])
    is_switching = any(each.encryption in IN_BETWEEN for each in draft.clusters)
    return bool(draft.withdrawing[True]) or any(returning) or any(fences) or is_switching


def behind_in_touch(state: Tables, applied: NoteApplied) -> dict[str, int]:
    """Those that are behind and can be heard, and so are waited for."""
    return {
        peer.node_id: index
        for peer, index in _unfenced_behind(state, applied)
        if status_of(state, peer.node_id) == "ready"
    }


def note_applied(draft: Draft, applied: NoteApplied) -> None:
    """Let in the peers that have caught up, and free what is behind the fences that stand."""
    for peer in list(draft.fenced[True]):
        if 0 < peer.return_index <= applied.behind.get(peer.node_id, applied.index):
            draft.update(draft.peers, peer, fence_index=0, return_index=0)
    quarantined = _quarantined(draft)
    newest = max((draft.peers[each.node_id].fence_index for each in quarantined), default=0)
    for peer, index in _unfenced_behind(draft, applied):
        if index < newest and status_of(draft, peer.node_id) == "down":
            fence(draft, peer)
    by_all = min((index for _, index in _unfenced_behind(draft, applied)), default=applied.index)
    for lease in quarantined:
        # Guards against: an address is reused before its fence is applied
        if 0 < draft.peers[lease.node_id].fence_index <= by_all:
            _take_back(draft, lease)


def settle(draft: Draft) -> int | None:
    """Put up the fences that are due, and end the quarantines. Says when to look again."""
    quarantined = _quarantined(draft)
    wanted = _wanted_pools(draft) if quarantined else set()
    for lease in quarantined:
        due = lease.pool in wanted or lease.until_ns - _LAST_CALL_NS <= draft.now_ns
        if (due and status_of(draft, lease.node_id) == "down") or lease.until_ns <= draft.now_ns:
            _fence_for(draft, lease)
    for lease in quarantined:
        # Guards against: an address is reused without a fence
        if lease.until_ns <= draft.now_ns:
            _take_back(draft, lease)
    _forget_peers(draft)
    times_ns = (
        at
        for each in draft.quarantined[True]
        for at in (each.until_ns - _LAST_CALL_NS, each.until_ns)
    )
    return earliest(*(at_ns for at_ns in times_ns if at_ns > draft.now_ns))


def _fence_for(draft: Draft, lease: Lease) -> None:
    peer = draft.peers[lease.node_id]
    if not peer.fence_index:
        back = status_of(draft, peer.node_id) == "ready"
        draft.update(draft.peers, peer, fence_index=draft.index, return_index=back * draft.index)


def _quarantined(draft: Draft) -> list[Lease]:
    return sorted(draft.quarantined[True], key=lambda lease: lease.key)


def _unfenced_behind(state: Tables, applied: NoteApplied) -> Iterator[tuple[Peer, int]]:
    for node_id, index in applied.behind.items():
        if (peer := state.peers.get(node_id)) and not peer.fence_index:
            yield peer, index


def _take_back(draft: Draft, lease: Lease) -> None:
    holder = draft.allocations[lease.holder]
    if holder.attachments:
        _hold_back_returning(draft, draft.peers[lease.node_id].fence_index)
        leases.release(draft, holder)


def _hold_back_returning(draft: Draft, fence_index: int) -> None:
    """Nobody waited for the peers that are on their way back, so they must apply it first."""
    for peer in [each for each in draft.fenced[True] if 0 < each.return_index < fence_index]:
        draft.update(draft.peers, peer, return_index=fence_index)


def _forget_peers(draft: Draft) -> None:
    suspects = {lease.node_id for lease in draft.quarantined[True]}
    for peer in list(draft.fenced[True]):
        node = draft.nodes.get(peer.node_id)
        has_left = not (node and node.fingerprint.overlay) and peer.node_id not in suspects
        if has_left and not any(each.attachments for each in draft.holders_on_node[peer.node_id]):
            draft.delete(draft.peers, peer)
            pools.free(draft, pools.lease_of(draft, NODE_POOL, peer.address))


def _wanted_pools(draft: Draft) -> set[str]:
    blocked = draft.evaluations_by_status["blocked"]
    shortfalls = (each for e in blocked for each in (e.shortfalls or {}).values())
    names = {name for each in shortfalls for name in each.networks}
    return {
        each for each in names if not pools.free_count(draft, each) or draft.versions_fixing[each]
    }


def status_of(state: Tables, node_id: str) -> str | None:
    node = state.nodes.get(node_id)
    return node.status if node else None
