"""What keeps callers from a job that runs: a node's firewall, or a fault in its network."""

from collections import defaultdict
from collections.abc import Iterator
from ipaddress import ip_address

from roost.core.network.conflicts import node_list
from roost.model.allocation import Allocation
from roost.model.node import Fingerprint, Node
from roost.model.ports import PortRange
from roost.state.draft import Draft


def obstacles(draft: Draft, job: str) -> tuple[str, ...]:
    holders = defaultdict[str, list[Allocation]](list)
    for each in (each for each in draft.relevant[job] if each.live):
        holders[each.node_id].append(each)
    published = {p.span for held in holders.values() for each in held for p in each.published}
    nodes = draft.nodes if published else filter(None, map(draft.nodes.get, holders))
    found = defaultdict[tuple[str, str], list[str]](list)
    for node in (each for each in nodes if each.status == "ready"):
        for sentence in _on_node(draft, node, holders.get(node.id, []), published):
            found[sentence].append(node.name)
    return tuple(
        f"{before} {node_list(sorted(names))}{after}"
        for (before, after), names in sorted(found.items())
    )


def _on_node(
    draft: Draft, node: Node, holders: list[Allocation], published: set[PortRange]
) -> Iterator[tuple[str, str]]:
    """Each is a sentence, in the two parts that go around the names of the nodes."""
    own, firewall = node.fingerprint, node.fingerprint.firewall
    if own.network_fault and (published or any(draft.group_of(a).has_namespace for a in holders)):
        yield "The network is broken on", f": {own.network_fault}."
    if firewall:
        spans = (published if own.overlay else set()) | set(_closed_leases(own, holders))
        for span in filter(firewall.closes, spans):
            subject = f"Ports {span} are" if span.last > span.first else f"Port {span} is"
            command = firewall.command_for(span)
            yield f"{subject} closed by {firewall.name} on", f". To let callers in, run: {command}"


def _closed_leases(node: Fingerprint, holders: list[Allocation]) -> Iterator[PortRange]:
    """A dynamic port is another one after each update, so it stands for all that it may be."""
    for lease in (lease for each in holders for lease in each.ports):
        address = lease.address or node.address_on(lease.host_network) or node.address
        is_inside = bool(address) and ip_address(address).is_loopback
        if node.firewall and node.firewall.closes(lease.span) and not is_inside:
            dynamic = PortRange(node.min_dynamic_port, node.max_dynamic_port, lease.protocol)
            yield lease.span if lease.static else dynamic
