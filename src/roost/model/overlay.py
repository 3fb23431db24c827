"""The overlay as a node is told of it."""

from collections.abc import Collection, Hashable
from operator import attrgetter
from typing import TypeVar

from msgspec.structs import replace

from roost.model.encryption import Encryption
from roost.model.network import Attachment
from roost.model.ports import PortRange
from roost.model.record import Record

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
    # Apply these first: a name or an address may go and come back in one message.
    removed_networks: tuple[str, ...] = ()
    removed_peers: tuple[str, ...] = ()
    removed_services: tuple[ServiceEntry, ...] = ()
    removed_members: tuple[str, ...] = ()
    removed_jobs: tuple[str, ...] = ()


def updated(view: Overlay, news: Overlay) -> Overlay:
    """A node's picture of the overlay, kept up from the server's changes."""
    gone_addresses = [each.address for each in news.removed_services]
    return Overlay(
        cluster_range=news.cluster_range,
        encryption=news.encryption,
        networks=_merged(view.networks, "name", news.removed_networks, news.networks),
        peers=_merged(view.peers, "node_id", news.removed_peers, news.peers),
        services=_merged(view.services, "address", gone_addresses, news.services),
        members=_merged(view.members, "id", news.removed_members, news.members),
        jobs=_merged(view.jobs, "job", news.removed_jobs, news.jobs),
    )


def combined(earlier: Overlay, later: Overlay) -> Overlay:
    """One piece of news that does what the two would do in turn."""
    return replace(
        updated(earlier, later),
        removed_networks=earlier.removed_networks + later.removed_networks,
        removed_peers=earlier.removed_peers + later.removed_peers,
        removed_services=earlier.removed_services + later.removed_services,
        removed_members=earlier.removed_members + later.removed_members,
        removed_jobs=earlier.removed_jobs + later.removed_jobs,
    )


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
