"""Which of an allocation's services belong in the catalogue, where, and whether they are healthy.

A group's are listed from when its first task may start, and a task's while it runs; all leave when
the allocation begins to end. A container with a health check must pass it first, since a proxy may
use whatever is listed. References are left for the node to fill in, and an empty address stands for
the node's own. The list is stored, so that a new agent's checks, which have no verdict yet, take no
service's place or health away.
"""

import hashlib
from collections.abc import Iterator

from msgspec.structs import replace

from roost.model.catalogue import ServiceInstance
from roost.model.job import Service
from roost.model.network import address_text
from roost.runner.checks import Checks, ContainerCheckState
from roost.runner.lifecycle import hook
from roost.runner.records import AllocationRecord
from roost.runner.traffic import inside


def listed(allocation: AllocationRecord, checks: Checks) -> AllocationRecord:
    was_healthy = {each.id for each in allocation.services if each.healthy}
    was_listed = {each.id for each in allocation.services}
    instances: dict[str, ServiceInstance] = {}
    for task, service in _offered(allocation):
        id = _id(allocation, task, service)
        if not _containers_pass(allocation, checks, task or service.task, id in was_listed):
            continue
        address, port = _place(allocation, task, service)
        states = (each for each in checks.states if (each.task, each.service) == (task, service))
        instances[id] = ServiceInstance(
            id=id,
            name=service.name,
            provider=service.provider,
            task=task,
            address=service.address or address,
            port=port,
            tags=service.tags,
            canary_tags=service.canary_tags,
            meta=service.meta,
            canary_meta=service.canary_meta,
            healthy=all(state.runs and state.passes(id in was_healthy) for state in states),
        )
    return replace(allocation, services=tuple(instances.values()))


def _containers_pass(
    allocation: AllocationRecord, checks: Checks, task: str, did_before: bool
) -> bool:
    """That of the task, or else those of the main tasks."""
    names = [task] if task else [spec.name for spec in allocation.group.tasks if not hook(spec)]
    return all(
        state.runs and state.passes(did_before)
        for state in checks.states
        if isinstance(state, ContainerCheckState) and state.task in names
    )


def _offered(allocation: AllocationRecord) -> Iterator[tuple[str, Service]]:
    if allocation.ending or allocation.has_ended or not allocation.runs:
        return
    yield from (("", service) for service in allocation.group.services)
    for spec, record in allocation.members:
        if record.phase == "running":
            yield from ((spec.name, service) for service in spec.services)


def _id(allocation: AllocationRecord, task: str, service: Service) -> str:
    """Shaped as Nomad's are. A name with references is hashed, since an id goes into URLs."""
    owner = task or f"group-{allocation.group.name}"
    name = service.name
    if "${" in name:
        name = hashlib.sha256(name.encode()).hexdigest()[:8]
    return f"_nomad-task-{allocation.id}-{owner}-{name}-{service.port}"


def _place(allocation: AllocationRecord, task: str, service: Service) -> tuple[str, int]:
    assignment = allocation.assignment
    leases = {(each.task, each.label): each for each in (*assignment.published, *assignment.ports)}
    lease = leases.get((task, service.port)) or leases.get(("", service.port))
    number = int(service.port) if service.port.isdecimal() else 0
    is_own = allocation.group.means_own_address(task, service.address_mode)
    # On an overlay network, what the node does not forward is reached at the allocation's address.
    unforwarded = service.address_mode == "auto" and assignment.attachments and lease is None
    if allocation.address and (is_own or unforwarded):
        return address_text(allocation.address), inside(lease) if lease else number
    return (lease.address, lease.value) if lease else ("", number)
