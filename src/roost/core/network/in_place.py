"""What an update in place changes of an allocation's networking: names, and ports' protocols."""

from typing import NamedTuple

from msgspec.structs import replace

from roost.core.network.joining import Joining
from roost.core.place.demand import Demand
from roost.core.workspace import Workspace
from roost.model.allocation import Allocation
from roost.model.job import Group
from roost.model.network import Attachment
from roost.model.registration import JobVersion
from roost.model.resources import PortLease


class Networking(NamedTuple):
    attachments: tuple[Attachment, ...]
    ports: tuple[PortLease, ...]
    published: tuple[PortLease, ...]


def updated_networking(work: Workspace, version: JobVersion, allocation: Allocation) -> Networking:
    group = version.group(allocation.group)
    ports = _with_protocols(allocation.ports, group)
    if not allocation.attachments:
        return Networking((), ports, allocation.published)
    attachments, published = Joining(work, version, group).rejoin(allocation)
    return Networking(attachments, ports, published)


def lacks_a_port(work: Workspace, version: JobVersion, allocation: Allocation) -> bool:
    """Whether another has one of its ports for a protocol that it is to gain, so it must move."""
    if not (allocation.ports or allocation.published):
        return False
    group = version.group(allocation.group)
    is_changed = _with_protocols(allocation.published, group) != allocation.published
    if is_changed and any(Joining(work, version, group).port_obstacles()):
        return True
    if _with_protocols(allocation.ports, group) == allocation.ports:
        return False
    node = work.nodes[allocation.node_id].fingerprint
    others = (each for each in work.holders_on_node[node.id] if each.id != allocation.id)
    held = [port for each in others for port in each.ports]
    return Demand.of(group).collision(held, node) is not None


def _with_protocols(leases: tuple[PortLease, ...], group: Group) -> tuple[PortLease, ...]:
    protocols = {(task, port.label): port.protocol for task, port in group.ports}
    return tuple(replace(each, protocol=protocols[each.task, each.label]) for each in leases)
