"""Turning the overlay's encryption on and off, one stage at a time (`model/encryption.py`).

The next stage begins when every peer that is let in, or is about to be, has applied this one. A
peer that is down cannot, so it is fenced, and catches up when it returns. Before any node sends
encrypted, each must also have had a handshake with all its peers, so a closed port holds the switch
up and cuts nobody off.
"""

from collections.abc import Iterator
from ipaddress import IPv4Address
from typing import NamedTuple

from msgspec.structs import replace

from roost.core.network import fences
from roost.core.network.conflicts import node_list
from roost.model.cluster import Cluster
from roost.model.commands import NoteApplied, Refused
from roost.model.encryption import IN_BETWEEN, KEY, STAGES, WIREGUARD_PORT
from roost.model.node import Fingerprint, Node
from roost.state.draft import Draft
from roost.state.tables import Tables


class Obstacle(NamedTuple):
    node: Node
    reason: str


def offered(draft: Draft, node: Fingerprint) -> Fingerprint:
    """What a registering node says of itself, without an overlay that it could not encrypt."""
    if flaw := _flaw_of_key(draft, node):
        node = replace(node, wireguard_key="", wireguard_note=flaw)
    if draft.cluster.encryption != "off" and (lack := _lack(node)):
        return replace(node, overlay=False, network_note=f"the overlay is encrypted, and {lack}")
    return node


def ask_for(draft: Draft, wanted: bool) -> None:
    if wanted and draft.cluster.encryption == "off" and (unable := list(_unable(draft))):
        reason = unable[0].reason
        names = sorted(each.node.name for each in unable if each.reason == reason)
        raise Refused(f"encryption would cut off {node_list(names)}: {reason}")
    cluster = draft.update(draft.clusters, draft.cluster, wants_encryption=wanted)
    # No node is more than one stage behind either end, so the way back can begin at once.
    if cluster.encryption == ("off" if wanted else "on"):
        _next_stage(draft)


def keep_on(draft: Draft, former: Cluster) -> None:
    """Call after a restore, which has fenced every peer. An old snapshot must not turn it off."""
    if former.wants_encryption:
        stage = {"encryption": former.encryption, "encryption_index": draft.index}
        draft.update(draft.clusters, draft.cluster, wants_encryption=True, **stage)


def note_applied(draft: Draft, applied: NoteApplied) -> None:
    if draft.cluster.encryption not in IN_BETWEEN:
        return
    for peer in list(draft.peers):
        if not peer.fence_index and fences.status_of(draft, peer.node_id) == "down":
            fences.fence(draft, peer)
    # Guards against: encryption moves on before the nodes have
    if not any(_holding_up(draft, applied)):
        _next_stage(draft)


def obstacles(state: Tables, applied: NoteApplied) -> list[Obstacle]:
    """The nodes that stand in the way of encryption, or that it does not work on."""
    stage = state.cluster.encryption
    if stage in IN_BETWEEN:
        found = list(_holding_up(state, applied))
    else:
        found = list(_unable(state) if stage == "off" else _ailing(state))
    return sorted(found, key=lambda each: each.node.name)


def _next_stage(draft: Draft) -> None:
    cluster = draft.cluster
    stage = STAGES[STAGES.index(cluster.encryption) + (1 if cluster.wants_encryption else -1)]
    draft.update(draft.clusters, cluster, encryption=stage, encryption_index=draft.index)


def _holding_up(state: Tables, applied: NoteApplied) -> Iterator[Obstacle]:
    cluster = state.cluster
    needs_handshakes = cluster.wants_encryption and cluster.encryption == "preparing"
    for peer in state.peers:
        node = state.nodes.get(peer.node_id)
        if node is None or (peer.fence_index and not peer.return_index):
            continue
        if applied.behind.get(node.id, applied.index) < cluster.encryption_index:
            reason = "it has yet to confirm" if node.status == "ready" else f"it is {node.status}"
            yield Obstacle(node, node.fingerprint.network_fault or reason)
        elif needs_handshakes and (trouble := _trouble(state, node.fingerprint)):
            yield Obstacle(node, trouble)


def _unable(state: Tables) -> Iterator[Obstacle]:
    for node in state.nodes:
        if node.status != "down" and (lack := _lack(node.fingerprint)):
            yield Obstacle(node, lack)


def _ailing(state: Tables) -> Iterator[Obstacle]:
    for node in (each for each in state.nodes if each.status == "ready"):
        own = node.fingerprint
        if trouble := _trouble(state, own) if own.overlay else own.bridge and own.network_note:
            yield Obstacle(node, trouble)


def _trouble(state: Tables, node: Fingerprint) -> str:
    names = sorted(each.name for each in map(state.nodes.get, node.unreached_peers) if each)
    if node.network_fault or not names:
        return node.network_fault
    return f"it has no handshake with {node_list(names)}; is UDP port {WIREGUARD_PORT} open?"


def _lack(node: Fingerprint) -> str:
    """A node on loopback sends nothing to any other, and so has nothing to encrypt."""
    if not node.overlay or node.wireguard_key or IPv4Address(node.address).is_loopback:
        return ""
    return node.wireguard_note or "its agent is too old for WireGuard; upgrade it"


def _flaw_of_key(draft: Draft, node: Fingerprint) -> str:
    """Peers know a node by its key alone, so with another's it would take that one's place."""
    if node.wireguard_key and not KEY.fullmatch(node.wireguard_key):
        return "its WireGuard key is not valid"
    if any(each.node_id != node.id for each in draft.peers_with_key[node.wireguard_key]):
        return "another node has its WireGuard key; delete the key's file, and restart the agent"
    return ""
