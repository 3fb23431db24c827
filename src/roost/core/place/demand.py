"""What one allocation of a group takes from its node."""

from collections.abc import Sequence
from random import Random
from typing import NamedTuple

from msgspec.structs import replace

from roost.model.job import Group, Port
from roost.model.network import DEFAULT_HOST_NETWORK
from roost.model.node import Fingerprint
from roost.model.resources import PortLease, Resources
from roost.state.draft import Draft


class Demand(NamedTuple):
    resources: Resources
    ports: tuple[PortLease, ...]  # A dynamic one has no value yet.
    exclusive_ports: tuple[PortLease, ...]  # The static ones that no other holder may have.
    ingress_ports: tuple[int, ...]  # The static ones, which answer on every node.

    @classmethod
    def of(cls, group: Group) -> "Demand":
        resources = Resources(
            cpu_mhz=sum(task.resources.cpu for task in group.tasks),
            memory_mb=sum(task.resources.memory_mb for task in group.tasks),
            disk_mb=group.ephemeral_disk.size_mb,
        )
        ports = [
            (_unplaced(group, task, port), port)
            for task, port in group.ports
            if not port.is_ingress
        ]
        exclusive = [lease for lease, port in ports if lease.static and not port.ignore_collision]
        ingress = tuple(port.value for port in group.ingress_ports if port.value)
        return cls(resources, tuple(lease for lease, _ in ports), tuple(exclusive), ingress)

    def lease_ports(self, draft: Draft, node: Fingerprint, random: Random) -> tuple[PortLease, ...]:
        """Dynamic ports start from a random one, since several nodes may share a machine."""
        held = {port.value for each in draft.holders_on_node[node.id] for port in each.ports}
        held.update((port.value for port in self.ports), self.ingress_ports)
        lowest, span = node.min_dynamic_port, node.max_dynamic_port - node.min_dynamic_port + 1
        leases = []
        for port in self.ports:
            if not port.static:
                start = random.randrange(span)
                values = (lowest + (start + step) % span for step in range(span))
                value = next(v for v in values if v not in held and not draft.publications.get(v))
                held.add(value)
                port = replace(port, value=value)
            if port.host_network != DEFAULT_HOST_NETWORK:
                port = replace(port, address=node.address_on(port.host_network))
            leases.append(port)
        return tuple(leases)

    def collision(self, held: Sequence[PortLease], node: Fingerprint) -> PortLease | None:
        """The first of its exclusive ports that is among those held, on the same address."""
        taken = {(each.address or node.address, each.value) for each in held}
        wanted = self.exclusive_ports
        return next(
            (p for p in wanted if (node.address_on(p.host_network), p.value) in taken), None
        )


def _unplaced(group: Group, task: str, port: Port) -> PortLease:
    to = group.mapped_to(task, port)
    return PortLease(port.label, port.value, to, port.value > 0, task, port.host_network)
