"""Which of an allocation's services belong in the catalogue, where, and whether they are healthy.

A group's are listed from when its first task may start, and a task's while it runs; all leave when
the allocation begins to end, and for as long as a task behind them restarts. A container with a
health check must pass it first, since a proxy may use whatever is listed. References are left for
the node to fill in, and an empty address stands for the node's own. The list is stored, so that a
new agent's checks, which have no verdict yet, take no service's place or health away.
"""

import hashlib
import re
from collections.abc import Iterator

from msgspec.structs import replace

from roost.model.catalogue import ServiceInstance
from roost.model.job import Service, Task, Template
from roost.runner.checks import Checks, ContainerCheckState
from roost.runner.endpoints import endpoint
from roost.runner.lifecycle import hook, is_errand
from roost.runner.records import AllocationRecord, TaskRecord


def listed(allocation: AllocationRecord, checks: Checks) -> AllocationRecord:
    was_healthy = {each.id for each in allocation.services if each.healthy}
    was_listed = {each.id for each in allocation.services}
    instances: dict[str, ServiceInstance] = {}
    for task, service in _offered(allocation):
        id = _id(allocation, task, service)
        if not _containers_pass(allocation, checks, task or service.task, id in was_listed):
            continue
        place = endpoint(allocation.assignment, allocation.group, allocation.address, task, service)
        states = (each for each in checks.states if (each.task, each.service) == (task, service))
        instances[id] = ServiceInstance(
            id=id,
            name=service.name,
            provider=service.provider,
            task=task,
            address=place.address,
            port=place.port,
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
    restarting = [spec for spec, record in allocation.members if _is_restarting(record)]
    for service in allocation.group.services:
        if not any(_takes_out(spec, service) for spec in restarting):
            yield "", service
    for spec, record in allocation.members:
        if record.phase == "running" and not record.is_to_restart:
            yield from ((spec.name, service) for service in spec.services)


def _is_restarting(record: TaskRecord) -> bool:
    is_between_runs = record.state.started_ns > 0 and record.state.state == "pending"
    return record.is_to_restart or is_between_runs


def _takes_out(spec: Task, service: Service) -> bool:
    """A task that restarts when the service's instances change would do so for ever."""
    if any(each.change_mode == "restart" and _reads(each, service) for each in spec.templates):
        return False
    return spec.name == service.task if service.task else not is_errand(spec)


def _reads(template: Template, service: Service) -> bool:
    name = '[^"]*' if "${" in service.name else re.escape(service.name)
    call = rf'\b(nomadService|service)\s[^}}]*"([^"]*\.)?{name}["@|]'
    return bool(re.search(call, template.data))


def _id(allocation: AllocationRecord, task: str, service: Service) -> str:
    """Shaped as Nomad's are. A name with references is hashed, since an id goes into URLs."""
    owner = task or f"group-{allocation.group.name}"
    name = service.name
    if "${" in name:
        name = hashlib.sha256(name.encode()).hexdigest()[:8]
    return f"_nomad-task-{allocation.id}-{owner}-{name}-{service.port}"
