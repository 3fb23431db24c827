"""The overlay's entries, each derived from one committed row."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from roost.model.allocation import Allocation
from roost.model.cluster import Cluster
from roost.model.encryption import Encryption
from roost.model.network import SERVICE_POOL, Lease, OverlayNetwork, Peer
from roost.model.overlay import (
    KEYS,
    IngressEntry,
    JobEntry,
    Member,
    NetworkEntry,
    Overlay,
    PeerEntry,
    ServiceEntry,
)
from roost.model.registration import Registration
from roost.model.routing.site import (
    Backend,
    CertificateEntry,
    HostEntry,
    ProxySettings,
    RouterEntry,
    Site,
)
from roost.model.stack import STACK_META
from roost.server import routing_entries
from roost.state.tables import Tables


class Settings(NamedTuple):
    """Every message has these. They are an entry so that a change to them is news."""

    encryption: Encryption


RoutingEntry = ProxySettings | RouterEntry | Backend | Site | HostEntry | CertificateEntry
Entry = NetworkEntry | PeerEntry | ServiceEntry | Member | JobEntry | Settings | RoutingEntry

_KINDS = {
    "networks": NetworkEntry,
    "peers": PeerEntry,
    "members": Member,
    "jobs": JobEntry,
    "routers": RouterEntry,
    "backends": Backend,
    "sites": Site,
    "hosts": HostEntry,
    "certificates": CertificateEntry,
}


def overlay_of(state: Tables, entries: Iterable[Entry], gone: Iterable[Entry] = ()) -> Overlay:
    new, old = _by_kind(entries), _by_kind(gone)
    fields: dict[str, Any] = {}
    for name, kind in _KINDS.items():
        fields[name] = tuple(new.get(kind, ()))
        fields[f"removed_{name}"] = tuple(getattr(each, KEYS[name]) for each in old.get(kind, ()))
    return Overlay(
        cluster_range=state.cluster.cluster_range,
        encryption=state.cluster.encryption,
        services=tuple(new[ServiceEntry]),
        removed_services=tuple(old[ServiceEntry]),
        proxy=tuple(new[ProxySettings]),
        **fields,
    )


def service_entries(state: Tables) -> Iterator[ServiceEntry]:
    """The names that have an address. Nodes and the API are both told these."""
    return filter(None, (_service(state, each) for each in state.leases_in_pool[SERVICE_POOL]))


def _by_kind(entries: Iterable[Entry]) -> defaultdict[type, list[Any]]:
    kinds = defaultdict[type, list[Any]](list)
    for each in entries:
        kinds[type(each)].append(each)
    return kinds


def _settings(_: Tables, cluster: Cluster) -> Settings:
    return Settings(cluster.encryption)


def _network(_: Tables, network: OverlayNetwork) -> NetworkEntry:
    return NetworkEntry(
        network.name, network.subnet, network.vni, network.namespace, network.internal
    )


def _peer(_: Tables, peer: Peer) -> PeerEntry:
    return PeerEntry(peer.node_id, peer.host, peer.address, peer.fence_index > 0, peer.key)


def _service(_: Tables, lease: Lease) -> ServiceEntry | None:
    if lease.pool != SERVICE_POOL or lease.state != "held":
        return None
    network, name = lease.holder.split("/", 1)
    return ServiceEntry(network, name, lease.address, lease.namespace)


def _job(state: Tables, registration: Registration) -> JobEntry | None:
    if registration.parent:  # Its parent has the same names.
        return None
    spec = state.versions[registration.job_index].spec
    asked: defaultdict[str, set[str]] = defaultdict(set)
    for group in spec.groups:
        for network in group.overlays:
            asked[network].update(each for each in group.names_on(network) if "${" not in each)
    names = {network: tuple(sorted(each)) for network, each in asked.items() if each}
    return JobEntry(registration.job, spec.meta.get(STACK_META, ""), names) if names else None


def _member(_: Tables, allocation: Allocation) -> Member | None:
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


# By table, what gives each of its rows' entries.
ENTRY_OF: dict[str, tuple[Callable[[Tables, Any], Entry | None], ...]] = {
    "clusters": (_settings,),
    "networks": (_network,),
    "peers": (_peer,),
    "leases": (_service,),
    "allocations": (_member, routing_entries.router_or_backend),
    "jobs": (_job, routing_entries.site),
    "routings": (routing_entries.settings,),
    "hosts": (routing_entries.host,),
    "certificates": (routing_entries.certificate,),
}
