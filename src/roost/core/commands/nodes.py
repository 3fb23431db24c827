"""Commands about nodes."""

from roost.core.workspace import Workspace
from roost.model.commands import NoteSilence, Receipt, RegisterNode
from roost.model.node import Node, NodeEvent, NodeStatus

EVENTS_PER_NODE = 10


def register(work: Workspace, command: RegisterNode) -> Receipt:
    fingerprint = command.fingerprint
    if node := work.nodes.get(fingerprint.id):
        node = work.update(work.nodes, node, fingerprint=fingerprint)
        _set_status(work, node, "ready", "Node is heard from again")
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
    return Receipt(work.index)


def note_silence(work: Workspace, command: NoteSilence) -> Receipt:
    if node := work.nodes.get(command.node_id):
        _set_status(work, node, "down", "Node missed its heartbeats")
    return Receipt(work.index)


def _set_status(work: Workspace, node: Node, status: NodeStatus, message: str) -> None:
    if node.status != status:
        events = (*node.events, NodeEvent(work.now_ns, message))[-EVENTS_PER_NODE:]
        work.update(work.nodes, node, status=status, status_changed_ns=work.now_ns, events=events)
