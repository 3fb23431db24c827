"""Which part of the overlay each node is told of, and what a commit changes in that.

Entries are listed under topics, and a node's view is all that its topics list.

- A network lists its services, the jobs that have names there, and its members with their nodes and
  jobs. The nodes of its members follow it.
- Every peer follows `ingress`, since it answers on every published port. That also lists the
  networks themselves, since a node keeps its tasks out of all but their own.
- The nodes of `ingress`'s members follow the list of all peers, since any may forward a client.
- Each peer follows its own entry.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, KeysView, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from roost.model.network import INGRESS, SERVICE_POOL
from roost.model.overlay import JobEntry, Member, NetworkEntry, Overlay, PeerEntry, ServiceEntry
from roost.server.overlay import ENTRY_OF, Entry, overlay_of
from roost.state.committed import Committed
from roost.state.table import Key, Table
from roost.state.tables import Change

A = TypeVar("A", bound=Hashable)
B = TypeVar("B", bound=Hashable)
Row = tuple[str, Key]  # The table and key from which an entry comes.

_PEERS = "@peers"  # No network can have such a name.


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


class _Latest(NamedTuple):
    """What the latest commit changed."""

    rows: defaultdict[str, dict[Row, None]]  # By topic: those that came, changed or went.
    entries: dict[Row, Entry]  # As they were.
    topics: dict[str, tuple[str, ...]]  # By node, as they were.


class OverlayViews:
    def __init__(self, state: Committed) -> None:
        self._state = state
        self._entries: dict[Row, Entry] = {}
        self._listed = _Relation[str, Row]()
        self._followed = _Relation[str, str]()  # A node, and a topic.
        self._latest = _Latest(defaultdict(dict), {}, {})
        sources: dict[Table[Any], Iterable[Any]] = {
            state.networks: state.networks,
            state.peers: state.peers,
            state.leases: state.leases_in_pool[SERVICE_POOL],
            state.jobs: state.jobs,
            state.allocations: state.attached[True],
        }
        for table, rows in sources.items():
            self.follow([(table, table.key_of(each), None, each) for each in rows])

    def follow(self, changes: Sequence[Change]) -> list[str]:
        """Returns the nodes whose view may have changed."""
        self._latest = latest = _Latest(defaultdict(dict), {}, {})
        state, entries = self._state, self._entries
        for table, key, _, new in changes:
            if derive := ENTRY_OF.get(table.name):
                row, after = (table.name, key), new and derive(state, new)
                if after != (before := entries.get(row)):
                    self._replace(row, before, after)
        followers = (node for topic in latest.rows for node in self._followed.left_of(topic))
        return list(dict.fromkeys((*latest.topics, *followers)))

    def whole(self, node_id: str) -> Overlay:
        return self._overlay(self._rows_of(self._followed.right_of(node_id)), ())

    def news(self, node_id: str) -> Overlay:
        """What the latest commit changed in its view. It may remove what the node never had."""
        latest, topics = self._latest, self._followed.right_of(node_id)
        former = latest.topics.get(node_id, topics)
        kept = tuple(each for each in former if each in latest.rows)
        moved = (*(t for t in former if t not in topics), *(t for t in topics if t not in former))
        rows = {row: None for topic in kept for row in latest.rows[topic]} | self._rows_of(moved)
        left_of, entries = self._listed.left_of, self._entries
        shown = [row for row in rows if row in entries and not topics.isdisjoint(left_of(row))]
        hidden = rows.keys() - shown
        gone = (latest.entries.get(row) or entries.get(row) for row in rows if row in hidden)
        return self._overlay(shown, filter(None, gone))

    def _overlay(self, rows: Iterable[Row], gone: Iterable[Entry]) -> Overlay:
        entries = filter(None, map(self._entries.get, rows))
        return overlay_of(self._state, entries, gone)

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
        for entry, list_, follow in (
            (after, listed.add, followed.add),
            (before, listed.remove, followed.remove),
        ):
            for topic, each in _listings(row, entry):
                if list_(topic, each):
                    latest.rows[topic][each] = None
            for node_id, topic in _followings(entry):
                former = tuple(followed.right_of(node_id))
                if follow(node_id, topic):
                    latest.topics.setdefault(node_id, former)
        for topic in listed.left_of(row):
            latest.rows[topic][row] = None


def _listings(row: Row, entry: Entry | None) -> Iterator[tuple[str, Row]]:
    match entry:
        case Member():
            for each in entry.attachments:
                yield each.network, row
                yield each.network, ("peers", entry.node_id)
                yield each.network, ("jobs", entry.job)
        case PeerEntry():
            yield _PEERS, row
            yield _own(entry.node_id), row
        case ServiceEntry():
            yield entry.network, row
        case JobEntry():
            yield from ((network, row) for network in entry.names)
        case NetworkEntry():
            yield INGRESS, row


def _followings(entry: Entry | None) -> Iterator[tuple[str, str]]:
    match entry:
        case Member():
            for each in entry.attachments:
                yield entry.node_id, _PEERS if each.network == INGRESS else each.network
        case PeerEntry():
            yield entry.node_id, INGRESS
            yield entry.node_id, _own(entry.node_id)


def _own(node_id: str) -> str:
    return f"@node/{node_id}"
