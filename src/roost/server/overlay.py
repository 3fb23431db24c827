"""What nodes are told of the overlay, derived from committed rows."""

from collections import ChainMap, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from roost.model.allocation import Allocation
from roost.model.network import SERVICE_POOL, Lease, OverlayNetwork, Peer
from roost.model.overlay import (
    IngressEntry,
    JobEntry,
    Member,
    NetworkEntry,
    Overlay,
    PeerEntry,
    ServiceEntry,
)
from roost.model.registration import JobVersion, Registration
from roost.model.stack import STACK_META
from roost.state.committed import Committed
from roost.state.table import Key
from roost.state.tables import Change, Tables


def whole_overlay(state: Committed) -> Overlay:
    return Overlay(
        cluster_range=state.cluster.cluster_range,
        networks=tuple(map(_network, state.networks)),
        peers=tuple(map(_peer, state.peers)),
        services=tuple(service_entries(state)),
        members=tuple(filter(None, map(_member, state.attached[True]))),
        jobs=tuple(filter(None, (_job(each, state.versions.rows) for each in state.jobs))),
    )


def service_entries(state: Tables) -> Iterator[ServiceEntry]:
    """The names that have an address. Nodes and the API are both told these."""
    return filter(None, map(_service, state.leases_in_pool[SERVICE_POOL]))


def overlay_news(state: Committed, changes: Sequence[Change]) -> Overlay | None:
    if not state.peers:
        return None
    # A purge deletes a job's versions with it.
    purged = {key: old for table, key, old, row in changes if table is state.versions and not row}
    versions = ChainMap(state.versions.rows, purged)
    kinds: dict[str, Any] = {
        "networks": _network,
        "peers": _peer,
        "leases": _service,
        "allocations": _member,
        "jobs": lambda registration: _job(registration, versions),
    }
    new: dict[str, list[Any]] = {name: [] for name in kinds}
    gone: dict[str, list[Any]] = {name: [] for name in kinds}
    awaited = False
    for table, _, old_row, new_row in changes:
        if entry := kinds.get(table.name):
            before, after = old_row and entry(old_row), new_row and entry(new_row)
            if after and after != before:
                new[table.name].append(after)
            if before and (not after or (after != before and table is state.leases)):
                gone[table.name].append(before)
            # A withdrawal awaits acknowledgements, so it is always news.
            awaited |= bool(getattr(new_row, "withdrawn_index", 0))
    if not (awaited or any(new.values()) or any(gone.values())):
        return None
    return Overlay(
        cluster_range=state.cluster.cluster_range,
        networks=tuple(new["networks"]),
        peers=tuple(new["peers"]),
        services=tuple(new["leases"]),
        members=tuple(new["allocations"]),
        jobs=tuple(new["jobs"]),
        removed_networks=tuple(each.name for each in gone["networks"]),
        removed_peers=tuple(each.node_id for each in gone["peers"]),
        removed_services=tuple(gone["leases"]),
        removed_members=tuple(each.id for each in gone["allocations"]),
        removed_jobs=tuple(each.job for each in gone["jobs"]),
    )


def _network(network: OverlayNetwork) -> NetworkEntry:
    return NetworkEntry(
        network.name, network.subnet, network.vni, network.namespace, network.internal
    )


def _peer(peer: Peer) -> PeerEntry:
    return PeerEntry(peer.node_id, peer.host, peer.address, peer.fence_index > 0)


def _service(lease: Lease) -> ServiceEntry | None:
    if lease.pool != SERVICE_POOL or lease.state != "held":
        return None
    network, _, name = lease.holder.partition("/")
    return ServiceEntry(network, name, lease.address, lease.namespace)


def _job(registration: Registration, versions: Mapping[Key, JobVersion]) -> JobEntry | None:
    if registration.parent:  # Its parent has the same names.
        return None
    spec = versions[registration.job_index].spec
    asked: defaultdict[str, set[str]] = defaultdict(set)
    for group in spec.groups:
        for network in group.overlays:
            asked[network].update(each for each in group.names_on(network) if "${" not in each)
    names = {network: tuple(sorted(each)) for network, each in asked.items() if each}
    return JobEntry(registration.job, spec.meta.get(STACK_META, ""), names) if names else None


def _member(allocation: Allocation) -> Member | None:
    # One that waits may be promised an address that its predecessor still has.
    if not allocation.attachments or allocation.ended or allocation.after:
        return None
    return Member(
        id=allocation.id,
        job=allocation.job,
        node_id=allocation.node_id,
        attachments=allocation.attachments,
        ingress=tuple(
            IngressEntry(p.value, p.to or p.value, p.protocol, p.count)
            for p in allocation.published
        ),
        serving=allocation.takes_connections,
        standby=(
            allocation.desired == "run"
            and allocation.observed.status == "running"
            and any(each.aliases for each in allocation.attachments)
        ),
    )
