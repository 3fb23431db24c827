"""Where a service is reached. The catalogue and the service's checks both ask here.

So a check tests what clients are given, unless it names a port or an `address_mode` of its own. A
port that the node forwards into a group's network is probed at its far end: an ingress port would
otherwise be answered by any replica.
"""

from typing import NamedTuple

from roost.model.job import Check, Group, Service
from roost.model.messages import Assignment
from roost.model.network import address_text
from roost.model.resources import PortLease


class Endpoint(NamedTuple):
    address: str  # Empty for the node's own. A service's `address` may hold references.
    port: int  # 0 if the allocation has no such port.
    inner_port: int = 0  # If it is to be probed from inside the namespace, the port there.


def endpoint(
    assignment: Assignment,
    group: Group,
    own_address: int,
    task: str,
    service: Service,
    check: Check | None = None,
) -> Endpoint:
    """`task` is the service's, and empty for the group's. `own_address` is as in the record."""
    label, mode, custom = service.port, service.address_mode, service.address
    if check and check.address_mode:
        mode, custom = "alloc" if group.declares_namespace else check.address_mode, ""
    task = task or (check.task if check else "") or service.task
    label = (check.port if check else "") or label
    number = int(label) if label.isdecimal() and int(label) < 2**16 else 0
    lease = _lease(assignment, task, label)
    is_inside = bool(own_address) and group.means_own_address(task, "alloc")
    is_declared = is_inside and group.declares_namespace
    if is_declared and number and mode == "auto" and not assignment.attachments:
        lease = next((each for each in assignment.ports if each.value == number), None)
    # What the node does not forward can only be reached at the allocation's own address.
    is_unforwarded = is_declared and not lease and bool(number or assignment.attachments)
    if is_inside and (mode in ("alloc", "driver") or (mode == "auto" and is_unforwarded)):
        port = lease.inside if lease else number
        found = Endpoint(address_text(own_address), port, port)
    elif lease:
        found = Endpoint(lease.address, lease.value, lease.inside if is_declared else 0)
    else:
        found = Endpoint("", number)
    return Endpoint(custom, found.port) if custom else found


def _lease(assignment: Assignment, task: str, label: str) -> PortLease | None:
    leases = {(each.task, each.label): each for each in (*assignment.published, *assignment.ports)}
    return leases.get((task, label)) or leases.get(("", label))
