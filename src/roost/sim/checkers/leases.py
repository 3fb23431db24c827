"""Invariant 1, in the records: leases and publications agree with the allocations that use them."""

from collections.abc import Iterator

from roost.model.allocation import Allocation
from roost.model.network import NODE_POOL, SERVICE_POOL, Lease, address_text, lease_key
from roost.sim.checkers import facts
from roost.sim.checkers.checker import Checker, Evidence
from roost.sim.server import Commit
from roost.sim.trace import Violation, named

_RULE = "invariant 1"
_TABLES = ("allocations", "leases", "publications", "networks")


class ServiceAddresses(Checker):
    """Remembers what each leader gave out, so that no later one gives it again (moby#33795)."""

    def __init__(self, evidence: Evidence) -> None:
        super().__init__(evidence)
        self._given: dict[int, tuple[str, int]] = {}  # By address: the service, and the term.

    def restored(self) -> None:
        held = (each for each in self.state.leases_in_pool[SERVICE_POOL] if each.state == "held")
        self._given = {each.address: (each.holder, self.state.cluster.term) for each in held}

    def committed(self, commit: Commit) -> None:
        term = self.state.cluster.term
        for _, _, _, lease in commit.writes:
            if not isinstance(lease, Lease) or lease.pool != SERVICE_POOL:
                continue
            if lease.state == "free":
                self._given.pop(lease.address, None)
                continue
            holder, _ = self._given.setdefault(lease.address, (lease.holder, term))
            if holder != lease.holder:
                text = f"{address_text(lease.address)} is given to {lease.holder}; {holder} has it"
                raise Violation("service addresses", text)
            if any(given_in < term for _, given_in in self._given.values()):
                self.evidence.trace.mark("service address given beside an earlier leader's")


class Leases(Checker):
    def committed(self, commit: Commit) -> None:
        if not any(table.name in _TABLES for table, _, _, _ in commit.writes):
            return
        services: set[str] = set()
        for lease in self.state.leases:
            if lease.state == "free" or lease.pool == NODE_POOL:
                continue
            if lease.pool != SERVICE_POOL:
                self._check_holder(lease)
            elif lease.holder in services:
                raise Violation(_RULE, f"the service {lease.holder} has two addresses")
            else:
                services.add(lease.holder)
        for each in self.state.allocations:
            if each.attachments or not each.ended:
                for complaint in self._complaints(each, services):
                    raise Violation(_RULE, f"{named(each)} {complaint}", each.job)

    def _check_holder(self, lease: Lease) -> None:
        holder = self.state.allocations.get(lease.holder)
        place = (lease.pool, lease.address)
        if holder is None or all((a.network, a.address) != place for a in holder.attachments):
            text = f"{address_text(lease.address)} is kept for {lease.holder[:4]}, which lacks it"
            raise Violation(_RULE, text)
        due = (
            "held"
            if not holder.ended
            else "quarantined"
            if holder.observed.status == "lost"
            else "free"
        )
        if lease.state != due:
            text = f"{named(holder)} is {holder.observed.status}, and its address is {lease.state}"
            raise Violation(_RULE, text, holder.job)

    def _complaints(self, allocation: Allocation, services: set[str]) -> Iterator[str]:
        state = self.state
        for each in allocation.attachments:
            lease = state.leases.get(lease_key(each.network, each.address))
            # A successor may be promised the address of one that it waits for.
            if lease is None or lease.holder not in (allocation.id, *allocation.after):
                yield f"has {address_text(each.address)} without its lease"
        if allocation.ended:
            return
        wanted = facts.networks_of(state.group_of(allocation))
        if [each.network for each in allocation.attachments] != wanted:
            yield f"has not ended, and lacks an address on one of {', '.join(wanted)}"
        for key in allocation.service_keys:
            if key not in services:
                yield f"answers to {key}, which has no address"
        for port in allocation.published:
            publication = state.publications.get(port.publication_key)
            if publication is None or publication.job != allocation.job:
                yield f"has the ingress port {port.value}, which its job does not hold"
        for port in allocation.ports:
            if publication := state.publications.get(port.value):
                yield f"has the port {port.value}, which {publication.job} has for ingress"
