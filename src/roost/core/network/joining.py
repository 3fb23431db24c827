"""What an allocation needs of the overlay, whichever node it goes to.

That is an address on each of its networks, an address for each of its names there, and its
ingress ports. It gets all of them, in the commit that places it, or none.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from roost.core.network import leases, pools
from roost.core.workspace import Workspace
from roost.model.allocation import Allocation
from roost.model.job import Group, Port
from roost.model.network import (
    INGRESS,
    SERVICE_POOL,
    Attachment,
    Publication,
    filled_alias,
    service_key,
)
from roost.model.problem import quoted
from roost.model.registration import JobVersion, split_job_key
from roost.model.resources import PortLease
from roost.state.draft import Draft

DYNAMIC_INGRESS_PORTS = range(32001, 32768)  # Between nodes' dynamic ports and the kernel's own.
_HOLDERS_NAMED = 5


class Obstacle(NamedTuple):
    sentence: str
    network: str = ""  # The one that has no address to give.


class Joining:
    def __init__(self, work: Workspace, version: JobVersion, group: Group) -> None:
        self._work = work
        self._job = version.job
        self._group = group
        self._ports = group.ingress_ports
        self._networks = (*group.overlays, *([INGRESS] if self._ports else ()))

    def is_possible(self, leaving: Sequence[Allocation]) -> bool:
        has_addresses = all(self._has_address(each, leaving) for each in self._networks)
        return has_addresses and not any(self._other_obstacles())

    def obstacles(self, leaving: Sequence[Allocation]) -> list[Obstacle]:
        short = (each for each in self._networks if not self._has_address(each, leaving))
        return [*(Obstacle(self._why_none(each), each) for each in short), *self._other_obstacles()]

    def join(
        self, allocation_id: str, slot: int, node_name: str, leaving: Sequence[Allocation]
    ) -> tuple[tuple[Attachment, ...], tuple[PortLease, ...]]:
        """Call before those `leaving` are stopped, so that nothing changes after `is_possible`."""
        work, attachments = self._work, []
        for network in self._networks:
            has_own = pools.free_count(work, network) > 0
            inherited = None if has_own else self._inheritable(network, leaving)
            address = inherited or pools.take(work, network, allocation_id)
            attachments.append(Attachment(network, address))
        published = tuple(map(self._publish, self._ports))
        return named(work, self._group, slot, node_name, attachments), published

    def _has_address(self, network: str, leaving: Sequence[Allocation]) -> bool:
        return pools.free_count(self._work, network) > 0 or bool(
            self._inheritable(network, leaving)
        )

    def _inheritable(self, network: str, leaving: Sequence[Allocation]) -> int | None:
        """A successor reserves its predecessor's, or a full network could never be updated."""
        for each in leaving:
            holder = self._work.allocations[each.id]
            in_reach = holder.status in ("pending", "running") and not holder.after
            if in_reach and not leases.heirs(self._work, holder):
                for attachment in holder.attachments:
                    if attachment.network == network:
                        return attachment.address
        return None

    def _other_obstacles(self) -> Iterator[Obstacle]:
        work, group = self._work, self._group
        keys = {  # An alias with a reference counts as new.
            service_key(network, name.lower())
            for network in group.overlays
            for name in (*group.service_names, *group.aliases_on(network))
        }
        if sum(not work.leases_of_holder[key] for key in keys) > pools.free_count(
            work, SERVICE_POOL
        ):
            yield Obstacle("The cluster range has no address left for its services.")
        for port in self._ports:
            held = work.publications.get(port.value)
            if held and held.job != self._job:
                holder = split_job_key(held.job)[1]
                yield Obstacle(f"The ingress port {port.value} is still held by job {holder}.")
            for user in sorted(work.holders_of_port[port.value], key=lambda each: each.id)[:1]:
                holder = split_job_key(user.job)[1]
                yield Obstacle(f"Job {holder} has port {port.value} on node {user.node_name}.")
        unpublished = sum(not port.value and not self._published(port) for port in self._ports)
        if unpublished and unpublished > sum(1 for _ in self._free_ports()):
            yield Obstacle("Every dynamic ingress port is taken.")

    def _published(self, port: Port) -> Publication | None:
        if port.value:
            return self._work.publications.get(port.value)
        ours = (self._group.name, port.label, False)
        found = self._work.publications_of_job[self._job]
        return next((each for each in found if (each.group, each.label, each.static) == ours), None)

    def _free_ports(self) -> Iterator[int]:
        work, static = self._work, {port.value for port in self._ports}
        for port in DYNAMIC_INGRESS_PORTS:
            if not (work.publications.get(port) or work.holders_of_port[port] or port in static):
                yield port

    def _publish(self, port: Port) -> PortLease:
        publication = self._published(port)
        if publication is None:
            publication = Publication(
                port=port.value or next(self._free_ports()),
                job=self._job,
                group=self._group.name,
                label=port.label,
                static=port.value > 0,
                **self._work.birth(),
            )
            self._work.put(self._work.publications, publication)
        return PortLease(port.label, publication.port, port.to, port.value > 0)

    def _why_none(self, name: str) -> str:
        work = self._work
        network = work.networks.get(name)
        if network is None:
            return f"The network {quoted(name)} does not exist; it starts when that is created."
        held = [each for each in work.leases_in_pool[name] if each.state == "held"]
        jobs = Counter(split_job_key(work.allocations[each.holder].job)[1] for each in held)
        ranked = sorted(jobs.items(), key=lambda pair: (-pair[1], pair[0]))
        uses = [f"{count} held by job {job}" for job, count in ranked[:_HOLDERS_NAMED]]
        if others := sum(count for _, count in ranked[_HOLDERS_NAMED:]):
            uses.append(f"{others} held by other jobs")
        if quarantined := work.lease_counts[name, "quarantined"]:
            uses.append(f"{quarantined} quarantined until their node reports or is fenced off")
        size = len(pools.addresses_of(work, name))
        return (
            f"The network {quoted(name)} ({network.subnet}) is full. "
            f"It has {size} addresses: {', '.join(uses)}."
        )


def named(
    draft: Draft, group: Group, slot: int, node_name: str, attachments: Sequence[Attachment]
) -> tuple[Attachment, ...]:
    """The attachments with the group's names, each of which then has an address."""
    result = []
    for each in attachments:
        wanted = {filled_alias(alias, slot, node_name) for alias in group.aliases_on(each.network)}
        names = []
        for name in () if each.network == INGRESS else sorted({*group.service_names, *wanted}):
            key = service_key(each.network, name)
            if not draft.leases_of_holder[key] and pools.free_count(draft, SERVICE_POOL):
                pools.take(draft, SERVICE_POOL, key)
            names += [name] if draft.leases_of_holder[key] else []
        aliases = tuple(name for name in names if name in wanted)
        result.append(Attachment(each.network, each.address, tuple(names), aliases))
    return tuple(result)
