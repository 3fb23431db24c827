"""What one allocation of a group takes from its node."""

from collections.abc import Iterable, Sequence
from itertools import product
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
    mapped_ports: tuple[PortLease, ...]  # The static ones that the node leads into a namespace.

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
        # Tasks can share a port that they bind themselves, but a mapped one leads to one place.
        exclusive = [
            lease
            for lease, port in ports
            if lease.static and (not port.ignore_collision or group.maps(lease.task, lease.label))
        ]
        ingress = tuple(n for port in group.ingress_ports if port.value for n in port.span.numbers)
        mapped = tuple(each for each in exclusive if group.maps(each.task, each.label))
        return cls(resources, tuple(lease for lease, _ in ports), tuple(exclusive), ingress, mapped)

    @property
    def amounts(self) -> tuple[int, int, int, int, int]:
        """CPU, memory, disk and ports; and the static ports, as a set that a node has once."""
        size, ports = self.resources, sum(port.count for port in self.ports)
        return size.cpu_mhz, size.memory_mb, size.disk_mb, ports, int(bool(self.exclusive_ports))

    def lease_ports(self, draft: Draft, node: Fingerprint, random: Random) -> tuple[PortLease, ...]:
        """Dynamic ports start from a random one, since several nodes may share a machine."""
        others = (port for each in draft.holders_on_node[node.id] for port in each.ports)
        held = {number for port in (*others, *self.ports) for number in port.span.numbers}
        held.update(self.ingress_ports, (port.number for port in node.port_conflicts))
        lowest, span = node.min_dynamic_port, node.max_dynamic_port - node.min_dynamic_port + 1
        leases = []
        for port in self.ports:
            if not port.static:
                start = random.randrange(span)
                values = (lowest + (start + step) % span for step in range(span))
                value = next(v for v in values if not (v in held or draft.publications_of_port[v]))
                held.add(value)
                port = replace(port, value=value)
            if port.host_network != DEFAULT_HOST_NETWORK:
                port = replace(port, address=node.address_on(port.host_network))
            leases.append(port)
        return tuple(leases)

    def collision(self, held: Sequence[PortLease], node: Fingerprint) -> PortLease | None:
        """The first of its exclusive ports that is among those held, on the same address."""
        taken = {key for each in held for key in _sockets(each, each.address or node.address)}
        for port in self.exclusive_ports:
            if not taken.isdisjoint(_sockets(port, node.address_on(port.host_network))):
                return port
        return None


def _sockets(port: PortLease, address: str | None) -> Iterable[tuple[str | None, str, int]]:
    return product([address], port.span.protocols, port.span.numbers)


def _unplaced(group: Group, task: str, port: Port) -> PortLease:
    to = group.mapped_to(task, port)
    lease = PortLease(port.label, port.value, to, port.value > 0, task, port.host_network)
    return replace(lease, protocol=port.protocol, count=port.count)
