"""Fills in what a runner leaves open in the services that it reports."""

from collections.abc import Callable, Mapping

from msgspec.structs import replace

from roost.model.catalogue import ServiceInstance
from roost.model.messages import AllocationReport
from roost.node.tasks.interpolation import Scope
from roost.runner.node import Actions
from roost.runner.records import AllocationRecord


def with_filled_services(
    actions: Actions,
    allocations: Mapping[str, AllocationRecord],
    scope_of: Callable[[AllocationRecord, str], Scope],
) -> Actions:
    """`scope_of` is given an allocation and a task's name, which is empty for the group."""

    def filled(report: AllocationReport) -> AllocationReport:
        services = (
            _filled(each, scope_of(allocations[report.id], each.task)) for each in report.services
        )
        return replace(report, services=tuple(services))

    return replace(actions, reports=tuple(map(filled, actions.reports)))


def _filled(instance: ServiceInstance, scope: Scope) -> ServiceInstance:
    fill = scope.fill_known
    return replace(
        instance,
        name=fill(instance.name),
        address=fill(instance.address) or scope.node.address,
        tags=tuple(map(fill, instance.tags)),
        canary_tags=tuple(map(fill, instance.canary_tags)),
        meta={fill(key): fill(value) for key, value in instance.meta.items()},
        canary_meta={fill(key): fill(value) for key, value in instance.canary_meta.items()},
    )
