"""Commands about nodes."""

from msgspec.structs import replace

from roost.core import recovery, retention
from roost.core.commands import admission
from roost.core.commands.cluster import check_holds_nodes, ensure_pool
from roost.core.commands.volumes import follow_configuration
from roost.core.network import encryption, fences
from roost.core.nodes import change, describe
from roost.core.workspace import Workspace
from roost.model.cluster import PoolSpec
from roost.model.commands import (
    DrainNode,
    MoveNode,
    NoteClone,
    NoteSilence,
    NotFound,
    PurgeNode,
    Receipt,
    Refused,
    RegisterNode,
    SetEligibility,
)
from roost.model.node import Drain, Node, NodeEvent
from roost.model.problem import quoted


def register(work: Workspace, command: RegisterNode) -> Receipt:
    fingerprint = command.fingerprint
    admission.note_arrival(work, fingerprint.id)
    if work.nodes.get(fingerprint.id) or work.credentials.get(fingerprint.id):
        admission.check_name(work, fingerprint)
    fingerprint = replace(fingerprint, node_pool=admission.pool_of(work, fingerprint))
    admission.remember_pool(work, fingerprint.id, fingerprint.node_pool)
    fingerprint = encryption.offered(work, fingerprint)
    if fingerprint.overlay and not fences.has_room_for(work, fingerprint.id):
        note = "the cluster range has no address left for it"
        fingerprint = replace(fingerprint, overlay=False, network_note=note)
    if node := work.nodes.get(fingerprint.id):
        node = describe(work, node, fingerprint)
        if node.status != "ready":
            change(work, node, "Node is heard from again", status="ready", down_ns=0)
    else:
        node = Node(
            id=fingerprint.id,
            fingerprint=fingerprint,
            status="ready",
            status_changed_ns=work.now_ns,
            events=(NodeEvent(work.now_ns, "Node registered"),),
            **work.birth(),
        )
        work.put(work.nodes, node)
    ensure_pool(work, PoolSpec(fingerprint.node_pool))
    follow_configuration(work, fingerprint)
    recovery.hear_node(work, command)
    fences.admit(work, fingerprint)
    return Receipt(work.index)


def move(work: Workspace, command: MoveNode) -> Receipt:
    """Work of its old pool would stay on it, with its secrets, so it must be drained first."""
    node, pool = known_node(work, command.node_id), command.node_pool
    check_holds_nodes(work, pool)
    specs = (work.versions[each.job_index].spec for each in work.holders_on_node[node.id])
    if count := sum(each.node_pool not in ("all", pool) for each in specs):
        raise Refused(
            f"node {quoted(node.name)} still runs {count:,} allocation{'s' * (count > 1)} of "
            "another pool; drain it first"
        )
    fingerprint = replace(node.fingerprint, node_pool=pool)
    event = f"Node moved to the node pool {pool}"
    change(work, node, event, fingerprint=fingerprint, assigned_pool=pool)
    admission.remember_pool(work, node.id, pool)
    return Receipt(work.index)


def note_clone(work: Workspace, command: NoteClone) -> Receipt:
    event = f"A clone of this node, at {quoted(command.address)}, was refused"
    node = work.nodes.get(command.node_id)
    if node and all(each.message != event for each in node.events[-1:]):
        change(work, node, event)
    return Receipt(work.index)


def note_silence(work: Workspace, command: NoteSilence) -> Receipt:
    """A node is only disconnected for as long as any of its allocations may wait for it."""
    node = work.nodes.get(command.node_id)
    if node and node.status == "ready":
        policies = (work.group_of(each).disconnect for each in work.holders_on_node[node.id])
        patience_ns = max((each.lost_after_ns for each in policies if each), default=0)
        status, down_ns = (
            ("disconnected", work.now_ns + patience_ns) if patience_ns else ("down", 0)
        )
        change(work, node, "Node missed its heartbeats", status=status, down_ns=down_ns)
        if (peer := work.peers.get(node.id)) and peer.fence_index:
            fences.fence(work, peer)  # It was on its way back, and must start that again.
    return Receipt(work.index)


def set_eligibility(work: Workspace, command: SetEligibility) -> Receipt:
    node = known_node(work, command.node_id)
    if command.eligible and node.drain:
        raise Refused(f"node {quoted(node.name)} is draining; end the drain to make it eligible")
    if node.eligible != command.eligible:
        event = f"Node marked as {'eligible' if command.eligible else 'ineligible'} for work"
        change(work, node, event, eligible=command.eligible)
    return Receipt(work.index)


def drain(work: Workspace, command: DrainNode) -> Receipt:
    node, spec, now_ns = known_node(work, command.node_id), command.spec, work.now_ns
    if spec is not None:
        new = Drain(
            spec=spec,
            started_ns=node.drain.started_ns if node.drain else now_ns,
            updated_ns=now_ns,
            force_ns=now_ns + max(spec.deadline_ns, 0) if spec.deadline_ns else 0,
            meta=command.meta,
        )
        change(work, node, "Node drain strategy set", last_drain=new, eligible=False)
        return Receipt(work.index)
    if node.drain:
        meta = node.drain.meta | command.meta
        ended = replace(node.drain, stage="canceled", updated_ns=now_ns, meta=meta)
        change(work, node, "Node drain canceled", last_drain=ended)
    if command.mark_eligible:
        set_eligibility(work, SetEligibility(node.id, True))
    return Receipt(work.index)


def purge(work: Workspace, command: PurgeNode) -> Receipt:
    """Its allocations are lost at once, before a node of the same id could join and adopt them."""
    retention.forget_node(work, known_node(work, command.node_id))
    if work.credentials.get(command.node_id):
        admission.bar(work, command.node_id)
    return Receipt(work.index)


def known_node(work: Workspace, node_id: str) -> Node:
    node = work.nodes.get(node_id)
    if node is None:
        raise NotFound(f"node {quoted(node_id)} not found")
    return node
