"""Published ports that a node leaves to the programs of its own machine.

A node names such a port once it has been asked to publish it, and for as long as the program
listens. So the first allocation to meet one is moved, and no other is sent there.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from roost.core import allocations
from roost.model.allocation import Allocation
from roost.model.node import Fingerprint, Node
from roost.model.ports import HostPort
from roost.model.resources import PortLease
from roost.state.draft import Draft

_NODES_NAMED = 5


def taken_ports(node: Fingerprint, leases: Iterable[PortLease]) -> Iterator[HostPort]:
    """Those of these ports of the node that its machine has."""
    for lease in leases if node.port_conflicts else ():
        address = lease.address or node.address_on(lease.host_network) or node.address
        yield from (each for each in node.port_conflicts if each.is_among(address, lease.span))


def give_way(draft: Draft, node: Fingerprint) -> None:
    """Stops what cannot begin on the node. It is no failure, and its slot gets a successor."""
    for each in list(draft.holders_on_node[node.id]) if node.port_conflicts else ():
        port = next(taken_ports(node, _mapped(draft, each)), None)
        if port and each.live and not each.has_started:
            allocations.stop(draft, each, f"a program of the machine listens on port {port.span}")


def port_conflicts(draft: Draft, job: str) -> tuple[str, ...]:
    """A sentence for each of the job's ports that does not lead to it, with the nodes."""
    holders = [each for each in draft.relevant[job] if each.live]
    nodes: defaultdict[HostPort, list[str]] = defaultdict(list)
    for node in (each for each in draft.nodes if each.fingerprint.port_conflicts):
        for port in _lost_ports(draft, node, holders):
            nodes[port].append(node.name)
    return tuple(_sentence(port, sorted(names)) for port, names in sorted(nodes.items()))


def _lost_ports(draft: Draft, node: Node, holders: list[Allocation]) -> set[HostPort]:
    published = {port.span for each in holders for port in each.published}
    mapped = (port for each in holders if each.node_id == node.id for port in _mapped(draft, each))
    served = node.fingerprint.port_conflicts
    everywhere = (port for port in served if any(map(port.span.overlap, published)))
    return {*everywhere, *taken_ports(node.fingerprint, mapped)}


def _mapped(draft: Draft, allocation: Allocation) -> list[PortLease]:
    """A task binds any other port itself, and is the program that listens there."""
    group = draft.group_of(allocation)
    return [each for each in allocation.ports if group.maps(each.task, each.label)]


def node_list(names: list[str]) -> str:
    more = f" and {len(names) - _NODES_NAMED} more" if len(names) > _NODES_NAMED else ""
    return f"node{'s' * (len(names) > 1)} {', '.join(names[:_NODES_NAMED])}{more}"


def _sentence(port: HostPort, names: list[str]) -> str:
    nodes = node_list(names)
    where = f" at {port.address}" if port.address else ""
    return (
        f"Port {port.span} does not lead to it{where} on {nodes}, where a program of the machine "
        "listens; stop that program, or publish another port."
    )
