"""Giving back service addresses and ingress ports.

They last while any allocation that bears on a decision has them, so a service keeps its address
through an update, and while its only replica waits to be rescheduled.
"""

from collections.abc import Iterable

from roost.core.controllers.base import Changes, SimpleController
from roost.core.network import pools
from roost.model.network import SERVICE_POOL


class ServiceAddresses(SimpleController):
    name = "service-addresses"

    def keys(self) -> Iterable[str]:
        leases = self.work.leases_in_pool[SERVICE_POOL]
        return [each.holder for each in leases if each.state == "held"]

    def woken_by(self, changes: Changes) -> Iterable[str]:
        work = self.work
        former = (key for old, _ in changes[work.allocations] if old for key in old.service_keys)
        return [key for key in former if not work.allocations_by_name[key]]

    def settle(self, key: str) -> None:
        if not self.work.allocations_by_name[key]:
            for lease in list(self.work.leases_of_holder[key]):
                pools.free(self.work, lease)


class IngressPorts(SimpleController):
    """Its keys are jobs."""

    name = "ingress-ports"

    def keys(self) -> Iterable[str]:
        return [each.job for each in self.work.publications]

    def woken_by(self, changes: Changes) -> Iterable[str]:
        work = self.work
        return [
            old.job
            for old, _ in changes[work.allocations]
            if old
            for port in old.published
            if not work.allocations_by_name[port.publication_key]
        ]

    def settle(self, key: str) -> None:
        work = self.work
        for each in list(work.publications_of_job[key]):
            if not work.allocations_by_name[each.span.key]:
                work.delete(work.publications, each)
