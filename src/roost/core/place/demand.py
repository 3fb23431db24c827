"""What one allocation of a group takes from its node."""

from collections.abc import Iterable, Sequence
from itertools import product
from operator import attrgetter
from typing import NamedTuple

from msgspec.structs import replace

from roost.core.place.matrix import NodeMatrix
from roost.core.workspace import Workspace
from roost.model.allocation import Allocation
from roost.model.job import Group, Port
from roost.model.network import DEFAULT_HOST_NETWORK
from roost.model.node import Fingerprint
from roost.model.resources import PortLease, Resources

_node_id, _number = attrgetter("node_id"), attrgetter("number")


class Demand(NamedTuple):
    resources: Resources
    ports: tuple[PortLease, ...]  # A dynamic one has no value yet.
    exclusive_ports: tuple[PortLease, ...]  # The static ones that no other holder may have.
    ingress_ports: tuple[int, ...]  # The static ones, which answer on every node.
    mapped_ports: tuple[PortLease, ...]  # The static ones that the node leads into a namespace.
    static_numbers: frozenset[int]  # Of every kind.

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
        leases = tuple(lease for lease, _ in ports)
        numbers = frozenset(ingress).union(*(each.span.numbers for each in leases if each.static))
        return cls(resources, leases, tuple(exclusive), ingress, mapped, numbers)

    @property
    def amounts(self) -> tuple[int, int, int, int, int]:
        """CPU, memory, disk and ports; and the static ports, as a set that a node has once."""
        size, ports = self.resources, sum(port.count for port in self.ports)
        return size.cpu_mhz, size.memory_mb, size.disk_mb, ports, int(bool(self.exclusive_ports))

    def lease_ports(
        self, work: Workspace, nodes: Sequence[Fingerprint]
    ) -> list[tuple[PortLease, ...]]:
        """For one allocation on each of the nodes, which may repeat."""
        leased: set[tuple[str, int]] = set()
        leases = []
        for port in self.ports:
            if port.static:
                own = [port] * len(nodes)
            else:
                own = [replace(port, value=self._free_port(work, node, leased)) for node in nodes]
            if (network := port.host_network) != DEFAULT_HOST_NETWORK:
                addresses = (node.address_on(network) for node in nodes)
                own = [replace(p, address=a) for p, a in zip(own, addresses, strict=True)]
            leases.append(own)
        return list(zip(*leases, strict=True)) if leases else [()] * len(nodes)

    def _free_port(self, work: Workspace, node: Fingerprint, leased: set[tuple[str, int]]) -> int:
        """Adds it to `leased`. The search starts at random, since nodes may share a machine."""
        lowest, span = node.min_dynamic_port, node.max_dynamic_port - node.min_dynamic_port + 1
        start = int(work.random.random() * span)
        for step in range(start, start + span):
            number = lowest + step % span
            if not (
                number in self.static_numbers
                or (node.id, number) in leased
                or node.id in map(_node_id, work.holders_of_port[number])
                or work.publications_of_port[number]
                or (node.port_conflicts and number in map(_number, node.port_conflicts))
            ):
                leased.add((node.id, number))
                return number
        raise LookupError(f"node {node.name} has no free port")

    def port_holders(self, work: Workspace, matrix: NodeMatrix) -> list[Allocation]:
        """Those that have one of its exclusive ports on their node."""
        numbers = (number for port in self.exclusive_ports for number in port.span.numbers)
        rivals = {each.id: each for number in numbers for each in work.holders_of_port[number]}
        return [
            holder
            for holder in rivals.values()
            if (row := matrix.row_of.get(holder.node_id)) is not None
            and self.collision(holder.ports, matrix.nodes[row])
        ]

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
