"""What an allocation needs of the overlay, whichever node it goes to.

That is an address on each of its networks, an address for each of its names there, and its
ingress ports. It gets all of them, in the commit that places it, or none.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from roost.core.network import leases, pools
from roost.core.workspace import Workspace
from roost.model.allocation import Allocation
from roost.model.job import Group, Port
from roost.model.network import (
    INGRESS,
    SERVICE_POOL,
    Attachment,
    Publication,
    address_text,
    filled_alias,
    lease_key,
    not_shared,
    service_key,
)
from roost.model.problem import quoted
from roost.model.registration import JobVersion, job_name_for, split_job_key
from roost.model.resources import PortLease

DYNAMIC_INGRESS_PORTS = range(32001, 32768)  # Between nodes' dynamic ports and the kernel's own.
_HOLDERS_NAMED = 5


class Obstacle(NamedTuple):
    sentence: str
    network: str = ""  # The one that has no address to give.


class Joining:
    def __init__(self, work: Workspace, version: JobVersion, group: Group) -> None:
        self._work = work
        self._job = version.job
        self._namespace = version.spec.namespace
        self._group = group
        self._ports, self._fixed = group.ingress_ports, group.fixed_addresses
        self._networks = (*group.overlays, *([INGRESS] if self._ports else ()))

    def is_possible(self, leaving: Sequence[Allocation]) -> bool:
        has_addresses = all(self._has_address(each, leaving) for each in self._networks)
        return has_addresses and not any(self._other_obstacles())

    def obstacles(self, leaving: Sequence[Allocation]) -> list[Obstacle]:
        short = (each for each in self._networks if not self._has_address(each, leaving))
        return [*(Obstacle(self._why_none(each), each) for each in short), *self._other_obstacles()]

    def port_obstacles(self) -> Iterator[Obstacle]:
        for port in self._ports:
            yield from self._rivals(port)

    def join(
        self, allocation_id: str, slot: int, node_name: str, leaving: Sequence[Allocation]
    ) -> tuple[tuple[Attachment, ...], tuple[PortLease, ...]]:
        """Call before those `leaving` are stopped, so that nothing changes after `is_possible`."""
        work, attachments = self._work, []
        for network in self._networks:
            if not self._has_free(network):
                address = self._inheritable(network, leaving) or 0
            elif chosen := self._chosen(network):
                address = pools.take_this(work, network, chosen, allocation_id)
            else:
                address = pools.take(work, network, allocation_id)
            attachments.append(Attachment(network, address))
        published = tuple(map(self._publish, self._ports))
        return self._named(slot, node_name, attachments), published

    def rejoin(self, member: Allocation) -> tuple[tuple[Attachment, ...], tuple[PortLease, ...]]:
        """For an update in place, which may change its services and its ports' protocols."""
        attachments = self._named(member.slot, member.node_name, member.attachments)
        return attachments, tuple(map(self._publish, self._ports))

    def _has_address(self, network: str, leaving: Sequence[Allocation]) -> bool:
        return self._has_free(network) or bool(self._inheritable(network, leaving))

    def _has_free(self, network: str) -> bool:
        if pools.fixed_by(self._work, network) or network in self._fixed:
            return self._chosen(network) is not None
        return pools.free_count(self._work, network) > 0

    def _chosen(self, network: str) -> int | None:
        """A free address, if the network has fixed ones and so cannot give just any."""
        if own := self._fixed.get(network):
            return own if pools.is_free(self._work, network, own) else None
        fixed = pools.fixed_by(self._work, network)
        return pools.next_unfixed(self._work, network, fixed) if fixed else None

    def _inheritable(self, network: str, leaving: Sequence[Allocation]) -> int | None:
        """A successor reserves its predecessor's, or a full network could never be updated."""
        for each in leaving:
            holder = self._work.allocations[each.id]
            in_reach = holder.observed.status in ("pending", "running") and not holder.after
            if in_reach and not leases.heirs(self._work, holder):
                for attachment in holder.attachments:
                    if attachment.network == network and self._may_have(attachment):
                        return attachment.address
        return None

    def _may_have(self, place: Attachment) -> bool:
        if own := self._fixed.get(place.network):
            return place.address == own
        return place.address not in pools.fixed_by(self._work, place.network)

    def _other_obstacles(self) -> Iterator[Obstacle]:
        work, group = self._work, self._group
        for network in filter(None, map(work.networks.get, group.overlays)):
            if not network.admits(self._namespace):
                yield Obstacle(f"The {not_shared(network.name, self._namespace)}.")
        keys = {  # An alias with a reference counts as new.
            service_key(network, name)
            for network in group.overlays
            for name in group.names_on(network)
        }
        if sum(not work.leases_of_holder[key] for key in keys) > pools.free_count(
            work, SERVICE_POOL
        ):
            yield Obstacle("The cluster range has no address left for its services.")
        yield from self.port_obstacles()
        unpublished = sum(not port.value and not self._published(port) for port in self._ports)
        if unpublished and unpublished > sum(1 for _ in self._free_ports()):
            yield Obstacle("Every dynamic ingress port is taken.")

    def _rivals(self, port: Port) -> Iterator[Obstacle]:
        work, span = self._work, port.span
        published = {p.span: p.job for n in span.numbers for p in work.publications_of_port[n]}
        for other, job in sorted(published.items()):
            if job != self._job and (shared := span.overlap(other)):
                holder = job_name_for(self._job, job)
                yield Obstacle(f"The ingress port {shared} is still held by {holder}.")
                break
        users = {each.id: each for n in span.numbers for each in work.holders_of_port[n]}
        for _, user in sorted(users.items()):
            for shared in filter(None, (span.overlap(each.span) for each in user.ports)):
                holder = job_name_for(self._job, user.job)
                yield Obstacle(f"Port {shared} is held by {holder} on node {user.node_name}.")
                return

    def _published(self, port: Port) -> Publication | None:
        if port.value:
            return self._work.publications.get(port.span.key)
        ours = (self._group.name, port.label, False)
        found = self._work.publications_of_job[self._job]
        return next((each for each in found if (each.group, each.label, each.static) == ours), None)

    def _free_ports(self) -> Iterator[int]:
        work, static = self._work, {n for port in self._ports for n in port.span.numbers}
        for port in DYNAMIC_INGRESS_PORTS:
            if not (
                work.publications_of_port[port] or work.holders_of_port[port] or port in static
            ):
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
                protocol=port.protocol if port.value else "",
                count=port.count,
                **self._work.birth(),
            )
            self._work.put(self._work.publications, publication)
        lease = PortLease(port.label, publication.port, port.to, port.value > 0)
        return replace(lease, protocol=port.protocol, count=port.count)

    def _why_none(self, name: str) -> str:
        work = self._work
        network = work.networks.get(name)
        if network is None:
            return f"The network {quoted(name)} does not exist; it starts when that is created."
        if own := self._fixed.get(name):
            lease, address = work.leases.get(lease_key(name, own)), address_text(own)
            if lease is None or lease.state == "free":
                return f"Its address {address} is not in {quoted(name)} ({network.subnet})."
            holder = job_name_for(self._job, work.allocations[lease.holder].job)
            return f"Its address {address} is {lease.state} for an allocation of {holder}."
        held = [each for each in work.leases_in_pool[name] if each.state == "held"]
        jobs = Counter(job_name_for(self._job, work.allocations[each.holder].job) for each in held)
        ranked = sorted(jobs.items(), key=lambda pair: (-pair[1], pair[0]))
        uses = [f"{count} held by {job}" for job, count in ranked[:_HOLDERS_NAMED]]
        if others := sum(count for _, count in ranked[_HOLDERS_NAMED:]):
            uses.append(f"{others} held by other jobs")
        if quarantined := work.lease_counts[name, "quarantined"]:
            uses.append(f"{quarantined} quarantined until their node reports or is fenced off")
        size = len(pools.addresses_of(work, name))
        return (
            f"The network {quoted(name)} ({network.subnet}) is full. "
            f"It has {size} addresses: {', '.join(uses)}."
        )

    def _named(
        self, slot: int, node_name: str, attachments: Sequence[Attachment]
    ) -> tuple[Attachment, ...]:
        """The attachments with the group's names, each of which then has an address."""
        group, result = self._group, []
        for each in attachments:
            wanted = {filled_alias(a, slot, node_name) for a in group.aliases_on(each.network)}
            asked = () if each.network == INGRESS else sorted({*group.service_names, *wanted})
            names = [name for name in asked if self._take_name(service_key(each.network, name))]
            aliases = tuple(name for name in names if name in wanted)
            result.append(Attachment(each.network, each.address, tuple(names), aliases))
        return tuple(result)

    def _take_name(self, key: str) -> bool:
        """Its lease names the first namespace to have it, until that one has no bearer left."""
        work = self._work
        if not work.leases_of_holder[key] and pools.free_count(work, SERVICE_POOL):
            pools.take(work, SERVICE_POOL, key)
        for lease in list(work.leases_of_holder[key]):
            allocations_by_name = work.allocations_by_name[key]
            if not any(
                split_job_key(each.job)[0] == lease.namespace for each in allocations_by_name
            ):
                oldest = min(
                    allocations_by_name, key=lambda each: (each.create_index, each.id), default=None
                )
                first = split_job_key(oldest.job)[0] if oldest else self._namespace
                work.update(work.leases, lease, namespace=first)
        return bool(work.leases_of_holder[key])
