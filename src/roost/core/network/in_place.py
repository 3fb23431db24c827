"""What an update in place changes of an allocation's networking: names, and ports' protocols."""

from typing import NamedTuple

from msgspec.structs import replace

from roost.core.network.joining import Joining
from roost.core.place.demand import Demand
from roost.core.workspace import Workspace
from roost.model.allocation import Allocation
from roost.model.network import Attachment
from roost.model.registration import JobVersion
from roost.model.resources import PortLease


class Networking(NamedTuple):
    attachments: tuple[Attachment, ...]
    ports: tuple[PortLease, ...]
    published: tuple[PortLease, ...]


def updated_networking(
    work: Workspace, version: JobVersion, allocation: Allocation
) -> Networking | None:
    """None if a port is to gain a protocol for which another allocation has it."""
    group = version.group(allocation.group)
    protocols = {(task, port.label): port.protocol for task, port in group.ports}
    ports, published = (
        tuple(replace(each, protocol=protocols[each.task, each.label]) for each in leases)
        for leases in (allocation.ports, allocation.published)
    )
    if ports != allocation.ports and _collides(work, Demand.of(group), allocation):
        return None
    if not allocation.attachments:
        return Networking((), ports, allocation.published)
    joining = Joining(work, version, group)
    if published != allocation.published and any(joining.port_obstacles()):
        return None
    attachments, published = joining.rejoin(allocation)
    return Networking(attachments, ports, published)


def _collides(work: Workspace, demand: Demand, allocation: Allocation) -> bool:
    node = work.nodes[allocation.node_id].fingerprint
    others = (each for each in work.holders_on_node[node.id] if each.id != allocation.id)
    return demand.collision([port for each in others for port in each.ports], node) is not None
