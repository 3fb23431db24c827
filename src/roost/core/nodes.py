"""What becomes of a node as time passes: its silence, its drain, and its removal.

This only moves the node's own record along. Each job draws the consequences in its own pass.
"""

from typing import Any

from msgspec.structs import replace

from roost.core import retention, volumes
from roost.core.agenda import earliest
from roost.core.network.conflicts import give_way
from roost.core.volume_moves import drains
from roost.model.node import SHORT_OF_DISK, Drain, Fingerprint, Node, NodeEvent
from roost.state.draft import Draft

EVENTS_PER_NODE = 10


def change(draft: Draft, node: Node, event: str, **fields: Any) -> Node:
    """Change a node, and tell of it in its events."""
    events = (*node.events, NodeEvent(draft.now_ns, event))[-EVENTS_PER_NODE:]
    if "status" in fields:
        fields["status_changed_ns"] = draft.now_ns
    return draft.update(draft.nodes, node, events=events, **fields)


def describe(draft: Draft, node: Node, fingerprint: Fingerprint) -> Node:
    """Take what a node now says of itself."""
    give_way(draft, fingerprint)
    pressure, fault = fingerprint.disk_pressure, fingerprint.network_fault
    if bool(pressure) != bool(node.fingerprint.disk_pressure):
        short = f"Node is {SHORT_OF_DISK}: {pressure}"
        node = change(draft, node, short if pressure else "Node has room on its disk again")
    if bool(fault) != bool(node.fingerprint.network_fault):
        broken = f"Node's network is broken: {fault}"
        node = change(draft, node, broken if fault else "Node's network works again")
    return draft.update(draft.nodes, node, fingerprint=fingerprint)


def visit(draft: Draft, node_id: str) -> int | None:
    """Do what is due, and return when something next will be."""
    volumes.give_up_unused(draft, node_id)
    node = draft.nodes.get(node_id)
    if node is None:
        return None
    if node.status == "disconnected" and node.down_ns <= draft.now_ns:
        node = change(draft, node, "Node stayed silent for too long", status="down", down_ns=0)
    if node.drain:
        node = _advance_drain(draft, node, node.drain)
    force_ns = node.drain.force_ns if node.drain and node.drain.stage != "forced" else None
    times = node.down_ns, force_ns, drains.settles_ns(draft, node)
    return earliest(*times, retention.expire_node(draft, node))


def _advance_drain(draft: Draft, node: Node, drain: Drain) -> Node:
    holders = draft.holders_on_node[node.id]
    system = sum(draft.versions[each.job_index].spec.on_every_node for each in holders)
    others = len(holders) - system
    is_empty = not others and (not system or drain.spec.ignore_system_jobs)
    if is_empty and not drains.is_busy(draft, node):
        done = replace(drain, stage="complete", updated_ns=draft.now_ns)
        return change(draft, node, "Node drain complete", last_drain=done)
    if 0 < drain.force_ns <= draft.now_ns:
        drain = replace(drain, stage="forced")
    elif not others:
        drain = replace(drain, stage="system")
    return draft.update(draft.nodes, node, last_drain=drain)
