"""The overlay as a node is told of it."""

from collections.abc import Collection, Hashable
from operator import attrgetter
from typing import Any, TypeVar

from msgspec.structs import replace

from roost.model.encryption import Encryption
from roost.model.network import Attachment
from roost.model.ports import PortRange
from roost.model.record import Record
from roost.model.routing.site import (
    Backend,
    CertificateEntry,
    HostEntry,
    ProxySettings,
    RouterEntry,
    Site,
)

Entry = TypeVar("Entry")


class NetworkEntry(Record, frozen=True):
    name: str
    subnet: str
    vni: int
    namespace: str = ""
    internal: bool = False


class PeerEntry(Record, frozen=True):
    """Overlay packets are taken only from peers that are listed and not fenced."""

    node_id: str
    host: str
    address: int
    fenced: bool = False
    key: str = ""


class ServiceEntry(Record, frozen=True):
    """Balances, on any port, over the serving members that have its name on its network."""

    network: str
    name: str
    address: int
    namespace: str = ""  # The one that has had the name for longest.


class JobEntry(Record, frozen=True):
    """The names that a job asks for. They mean that job even while it has no member."""

    job: str
    stack: str
    names: dict[str, tuple[str, ...]]  # By network.


class IngressEntry(Record, frozen=True):
    port: int  # On every node.
    to: int  # On the member's address in the ingress network.
    protocol: str = ""  # Empty for TCP and UDP alike.
    count: int = 1  # Of a range, which begins at both numbers.

    @property
    def span(self) -> PortRange:
        return PortRange(self.port, self.port + self.count - 1, self.protocol)


class Member(Record, frozen=True, kw_only=True):
    """An allocation with addresses. No two members have the same one."""

    id: str
    job: str = ""
    node_id: str
    attachments: tuple[Attachment, ...]
    ingress: tuple[IngressEntry, ...] = ()
    serving: bool = False  # Whether new connections may go to it.
    standby: bool = False  # It runs, so its aliases lead to it while they have no serving member.


class Overlay(Record, frozen=True, kw_only=True):
    """All of a node's view in a full list of assignments; otherwise what changed or went."""

    cluster_range: str  # The first half has the peers' addresses, the second the services'.
    encryption: Encryption = "off"
    networks: tuple[NetworkEntry, ...] = ()
    peers: tuple[PeerEntry, ...] = ()
    services: tuple[ServiceEntry, ...] = ()
    members: tuple[Member, ...] = ()
    jobs: tuple[JobEntry, ...] = ()
    # A node with a proxy knows all of these. Any other knows the proxies and its own backends.
    proxy: tuple[ProxySettings, ...] = ()  # One at most.
    routers: tuple[RouterEntry, ...] = ()
    backends: tuple[Backend, ...] = ()
    sites: tuple[Site, ...] = ()
    hosts: tuple[HostEntry, ...] = ()
    certificates: tuple[CertificateEntry, ...] = ()
    # Apply these first: a name or an address may go and come back in one message.
    removed_networks: tuple[str, ...] = ()
    removed_peers: tuple[str, ...] = ()
    removed_services: tuple[ServiceEntry, ...] = ()
    removed_members: tuple[str, ...] = ()
    removed_jobs: tuple[str, ...] = ()
    removed_routers: tuple[str, ...] = ()
    removed_backends: tuple[str, ...] = ()
    removed_sites: tuple[str, ...] = ()
    removed_hosts: tuple[str, ...] = ()
    removed_certificates: tuple[str, ...] = ()


# The fields that list entries, each with the attribute by which one is replaced and removed.
KEYS = {
    "networks": "name",
    "peers": "node_id",
    "members": "id",
    "jobs": "job",
    "routers": "id",
    "backends": "id",
    "sites": "job",
    "hosts": "name",
    "certificates": "id",
}


def updated(view: Overlay, news: Overlay) -> Overlay:
    """A node's picture of the overlay, kept up from the server's changes."""
    gone_addresses = [each.address for each in news.removed_services]
    merged: dict[str, Any] = {
        name: _merged(getattr(view, name), key, _removed(news, name), getattr(news, name))
        for name, key in KEYS.items()
    }
    return Overlay(
        cluster_range=news.cluster_range,
        encryption=news.encryption,
        services=_merged(view.services, "address", gone_addresses, news.services),
        proxy=news.proxy or view.proxy,
        **merged,
    )


def combined(earlier: Overlay, later: Overlay) -> Overlay:
    """One piece of news that does what the two would do in turn."""
    names = (*KEYS, "services")
    removed = {f"removed_{each}": _removed(earlier, each) + _removed(later, each) for each in names}
    return replace(updated(earlier, later), **removed)


def _removed(news: Overlay, name: str) -> tuple[Hashable, ...]:
    found: tuple[Hashable, ...] = getattr(news, f"removed_{name}")
    return found


def _merged(
    known: tuple[Entry, ...], key: str, gone: Collection[Hashable], new: tuple[Entry, ...]
) -> tuple[Entry, ...]:
    """Removals come first: a name or an address may go and come back in one message."""
    if not (gone or new):
        return known
    key_of = attrgetter(key)
    entries = dict(zip(map(key_of, known), known, strict=True))
    for each in gone:
        entries.pop(each, None)
    entries.update(zip(map(key_of, new), new, strict=True))
    return tuple(entries.values())
