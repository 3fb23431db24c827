"""Which of a job's ports a node leaves to a program of its own machine."""

from collections import defaultdict
from collections.abc import Iterator

from roost.model.node import Node
from roost.model.ports import HostPort, PortRange
from roost.state.draft import Draft

_NODES_NAMED = 5


def port_conflicts(draft: Draft, job: str) -> tuple[str, ...]:
    """A sentence for each port, with the nodes."""
    nodes: defaultdict[HostPort, list[str]] = defaultdict(list)
    for node in draft.nodes:
        for port in node.fingerprint.port_conflicts:
            held = _held(draft, job, node)
            if any(port.covers(address) and port.span.overlap(span) for address, span in held):
                nodes[port].append(node.name)
    return tuple(_sentence(port, sorted(names)) for port, names in sorted(nodes.items()))


def _held(draft: Draft, job: str, node: Node) -> Iterator[tuple[str, PortRange]]:
    for each in (each for each in draft.relevant[job] if not each.ended):
        yield from (("", port.span) for port in each.published)
        for port in each.ports if each.node_id == node.id else ():
            if draft.group_of(each).maps(port.task, port.label):
                yield port.address or node.fingerprint.address, port.span


def _sentence(port: HostPort, names: list[str]) -> str:
    more = f" and {len(names) - _NODES_NAMED} more" if len(names) > _NODES_NAMED else ""
    nodes = f"node{'s' * (len(names) > 1)} {', '.join(names[:_NODES_NAMED])}{more}"
    where = f" at {port.address}" if port.address else ""
    return (
        f"Port {port.span} does not lead to it{where} on {nodes}, where a program of the machine "
        "listens; stop that program, or publish another port."
    )
