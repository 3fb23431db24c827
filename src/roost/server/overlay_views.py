"""Which part of the overlay each node is told of, and what a commit changes in that.

Entries are listed under topics, and a node's view is all that its topics list.

- A network lists its services, the jobs that have names there, and its members with their nodes and
  jobs. The nodes of its members follow it.
- Every peer follows `ingress`, since it answers on every published port. That also lists the
  cluster's settings, and the networks, since a node keeps its tasks out of all but their own.
- The nodes of `ingress`'s members follow the list of all peers, since any may forward a client.
- Each peer follows its own entry, and its own backends.
- The nodes with a proxy follow all of routing, with each backend's member and node. The nodes of
  backends follow the list of proxies, with their nodes.
"""

from collections.abc import Collection, Hashable, Iterable, Iterator, KeysView, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from roost.model.network import INGRESS, SERVICE_POOL
from roost.model.overlay import JobEntry, Member, NetworkEntry, Overlay, PeerEntry, ServiceEntry
from roost.model.routing.records import ROUTER_JOB
from roost.model.routing.site import (
    Backend,
    CertificateEntry,
    HostEntry,
    ProxySettings,
    RouterEntry,
    Site,
)
from roost.server.overlay import ENTRY_OF, Entry, Settings, overlay_of
from roost.state.committed import Committed
from roost.state.table import Key, Table
from roost.state.tables import Change

A = TypeVar("A", bound=Hashable)
B = TypeVar("B", bound=Hashable)
Row = tuple[str, Key, int]  # The table and key from which an entry comes, and which of its entries.

_PEERS, _ROUTES, _ROUTERS = "@peers", "@routes", "@routers"  # No network can have such a name.


class _Relation(Generic[A, B]):
    """Pairs, each of which lasts while it has been added more often than removed."""

    def __init__(self) -> None:
        self._rights: dict[A, dict[B, int]] = {}
        self._lefts: dict[B, dict[A, None]] = {}

    def right_of(self, left: A) -> KeysView[B]:
        return self._rights.get(left, {}).keys()

    def left_of(self, right: B) -> Collection[A]:
        return self._lefts.get(right, ())

    def add(self, left: A, right: B) -> bool:
        """Whether the pair is new."""
        counts = self._rights.setdefault(left, {})
        counts[right] = counts.get(right, 0) + 1
        self._lefts.setdefault(right, {})[left] = None
        return counts[right] == 1

    def remove(self, left: A, right: B) -> bool:
        """Whether the pair is gone."""
        counts, lefts = self._rights[left], self._lefts[right]
        counts[right] -= 1
        if counts[right]:
            return False
        del counts[right], lefts[left]
        if not counts:
            del self._rights[left]
        if not lefts:
            del self._lefts[right]
        return True


@dataclass
class _Latest:
    """What the latest commit changed."""

    # By topic: the rows that came or changed, and those that went. `rows` has every topic of both.
    rows: dict[str, dict[Row, None]] = field(default_factory=dict)
    unlisted: dict[str, list[Row]] = field(default_factory=dict)
    entries: dict[Row, Entry] = field(default_factory=dict)  # As they were.
    topics: dict[str, tuple[str, ...]] = field(default_factory=dict)  # By node, as they were.
    news: dict[Hashable, Overlay] = field(default_factory=dict)  # Most nodes have the same.


class OverlayViews:
    def __init__(self, state: Committed) -> None:
        self._state = state
        self._entries: dict[Row, Entry] = {}
        self._listed = _Relation[str, Row]()
        self._followed = _Relation[str, str]()  # A node, and a topic.
        self._latest = _Latest()
        jobs = sorted({ROUTER_JOB, *(each.job for each in state.routed_versions[True])})
        routed = (each for job in jobs for each in state.relevant[job])
        sources: dict[Table[Any], Iterable[Any]] = {
            state.clusters: state.clusters,
            state.networks: state.networks,
            state.peers: state.peers,
            state.leases: state.leases_in_pool[SERVICE_POOL],
            state.jobs: state.jobs,
            state.routings: state.routings,
            state.hosts: state.hosts,
            state.certificates: state.certificates,
            state.allocations: (*state.attached[True], *routed),
        }
        for table, rows in sources.items():
            self.follow([(table, table.key_of(each), None, each) for each in rows])

    def follow(self, changes: Sequence[Change]) -> list[str]:
        """Returns the nodes whose view may have changed."""
        self._latest = latest = _Latest()
        state, entries = self._state, self._entries
        for table, key, _, new in changes:
            for number, derive in enumerate(ENTRY_OF.get(table.name, ())):
                row, after = (table.name, key, number), new and derive(state, new)
                if after != (before := entries.get(row)):
                    self._replace(row, before, after)
        followers = (node for topic in latest.rows for node in self._followed.left_of(topic))
        return list(dict.fromkeys((*latest.topics, *followers)))

    def whole(self, node_id: str) -> Overlay:
        return self._overlay((), self._followed.right_of(node_id), ())

    def news(self, node_id: str) -> Overlay:
        """What the latest commit changed in its view. It may remove what the node never had."""
        latest, topics = self._latest, self._followed.right_of(node_id)
        former = latest.topics.get(node_id, topics)
        changed = tuple(each for each in topics if each in latest.rows and each in former)
        joined = tuple(each for each in topics if each not in former)
        leaving = [row for topic in former for row in latest.unlisted.get(topic, ())]
        leaving += self._rows_of(each for each in former if each not in topics)
        hidden = tuple(row for row in leaving if topics.isdisjoint(self._listed.left_of(row)))
        if (key := (changed, joined, hidden)) not in latest.news:
            latest.news[key] = self._overlay(*key)
        return latest.news[key]

    def _overlay(
        self, changed: Iterable[str], joined: Iterable[str], hidden: Iterable[Row]
    ) -> Overlay:
        """The changes of some topics, the whole of others, and the removal of the `hidden`."""
        latest, entries = self._latest, self._entries
        rows = {row: None for topic in changed for row in latest.rows[topic]}
        gone = dict.fromkeys((*hidden, *(row for row in rows if row not in entries)))
        shown = (
            entries[row]
            for row in rows | self._rows_of(joined)
            if row in entries and row not in gone
        )
        former = (latest.entries.get(row) or entries.get(row) for row in gone)
        return overlay_of(self._state, shown, filter(None, former))

    def _rows_of(self, topics: Iterable[str]) -> dict[Row, None]:
        return {row: None for topic in topics for row in self._listed.right_of(topic)}

    def _replace(self, row: Row, before: Entry | None, after: Entry | None) -> None:
        latest, listed, followed = self._latest, self._listed, self._followed
        if after:
            self._entries[row] = after
        else:
            del self._entries[row]
        if before:
            latest.entries[row] = before
        for topic, each in _listings(row, after):
            if listed.add(topic, each):
                latest.rows.setdefault(topic, {})[each] = None
        for topic, each in _listings(row, before):
            if listed.remove(topic, each):
                latest.rows.setdefault(topic, {})
                latest.unlisted.setdefault(topic, []).append(each)
        for topic in listed.left_of(row):
            latest.rows.setdefault(topic, {})[row] = None
        for entry, change in ((after, followed.add), (before, followed.remove)):
            for node_id, topic in _followings(entry):
                former = tuple(followed.right_of(node_id))
                if change(node_id, topic):
                    latest.topics.setdefault(node_id, former)


def _listings(row: Row, entry: Entry | None) -> Iterator[tuple[str, Row]]:
    match entry:
        case Member():
            for each in entry.attachments:
                yield each.network, row
                yield each.network, ("peers", entry.node_id, 0)
                yield each.network, ("jobs", entry.job, 0)
        case PeerEntry():
            yield _PEERS, row
            yield _own(entry.node_id), row
        case ServiceEntry():
            yield entry.network, row
        case JobEntry():
            yield from ((network, row) for network in entry.names)
        case NetworkEntry() | Settings():
            yield INGRESS, row
        case Backend():
            yield _own(entry.node_id), row
            yield _ROUTES, row
            if entry.network:
                yield _ROUTES, ("allocations", entry.id, 0)
                yield _ROUTES, ("peers", entry.node_id, 0)
        case RouterEntry():
            yield _own(entry.node_id), row
            yield _ROUTERS, row
            yield _ROUTERS, ("peers", entry.node_id, 0)
        case Site() | HostEntry() | CertificateEntry() | ProxySettings():
            yield _ROUTES, row


def _followings(entry: Entry | None) -> Iterator[tuple[str, str]]:
    match entry:
        case Member():
            for each in entry.attachments:
                yield entry.node_id, _PEERS if each.network == INGRESS else each.network
        case PeerEntry():
            yield entry.node_id, INGRESS
            yield entry.node_id, _own(entry.node_id)
        case Backend() if entry.network:
            yield entry.node_id, _ROUTERS
        case RouterEntry():
            yield entry.node_id, _ROUTES


def _own(node_id: str) -> str:
    return f"@node/{node_id}"
