"""The server's side of its links to nodes. It does no I/O: a connection carries what it sends.

A session opens with Hello and is welcomed once the node's registration is committed. Whatever goes
wrong, the remedy is to close the link: the node dials again, is sent everything afresh, and
repeats the reports that were not acknowledged. A second agent for one node waits in `rivals`.

News of the overlay alone is held back while a node is applying the last, since it could not act on
it sooner. It goes, combined, with the node's answer, its next assignment, or the next tick.
"""

import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from ipaddress import IPv4Address
from typing import NamedTuple, Protocol

from roost.core.commands.admission import check_name
from roost.core.slices import Sliced
from roost.model.allocation import ENDED, Allocation
from roost.model.commands import (
    Command,
    NoteClone,
    NoteSilence,
    Receipt,
    Refused,
    RegisterNode,
    ReportAllocations,
    Result,
)
from roost.model.credentials import NodeCredential
from roost.model.messages import (
    PROTOCOL_VERSION,
    Ack,
    FromNode,
    FromServer,
    Heartbeat,
    Hello,
    Refusal,
    Report,
    Resync,
    Servers,
    Stamp,
    Welcome,
)
from roost.model.node import Fingerprint
from roost.model.overlay import Overlay, combined
from roost.model.problem import quoted
from roost.model.volume import NodeData, Volume
from roost.protocol.commit import Reply
from roost.protocol.heartbeat_timeouts import HeartbeatTimeouts
from roost.server.acknowledgements import Acknowledgements
from roost.server.assignments import (
    assignments,
    concerns_node,
    data_on,
    nodes_with_new_data,
    volume_order,
)
from roost.server.overlay_views import OverlayViews
from roost.server.rivals import Rivals
from roost.state.committed import Committed
from roost.state.tables import Change

RECORDS_PER_ACK = 32
MAX_CAPACITY = 2**48  # In MHz or MB. Placement does its sums in 64 bits.

_log = logging.getLogger(__name__)


class NodeConnection(Protocol):
    def send(self, message: FromServer) -> None: ...

    def close(self) -> None:
        """After what was sent. Closing twice does no harm."""


@dataclass(eq=False)
class Session:
    link: NodeConnection
    credential: NodeCredential | None = None  # None if it was opened with a management token.
    node_id: str = ""
    agent_id: str = ""
    passive: bool = False
    in_overlay: bool = False  # By its own word.
    has_overlay: bool = False  # It is a peer, and was sent the whole overlay.
    applying_index: int = 0  # Of the news of the overlay that it has yet to confirm.
    held: Overlay | None = None  # What has changed meanwhile.
    is_welcome: bool = False
    disk_ids: tuple[str, ...] = ()  # Those that its Hello named.
    unacknowledged: int = 0  # The committed records that it has reported since the last Ack.
    sent_index: int | None = None  # None until it is welcomed and has its assignments.


# Shared by nodes. By the ids of two pieces: the first, to keep its id, and both in one.
_Combinations = dict[tuple[int, int], tuple[Overlay, Overlay]]


class _News(NamedTuple):
    changed: list[Allocation]
    removed: list[str]
    volumes: list[Volume]


class Sessions:
    def __init__(
        self, state: Committed, silence: HeartbeatTimeouts, submit: Callable[[Command, Reply], None]
    ) -> None:
        self._state = state
        self._silence = silence
        self._submit = submit
        self._by_node: dict[str, Session] = {}
        self._listening: set[str] = set()  # The nodes that have been sent their assignments.
        self._servers = Servers(())
        self._rivals = Rivals[Session](silence)
        self._arriving: dict[str, str] = {}  # The names of uncommitted registrations, and whose.
        self._views = OverlayViews(state)
        self._with_new_view: dict[str, None] = {}
        self._holding: dict[str, None] = {}  # The nodes that may have news held back.
        self._answered: dict[str, None] = {}  # Those due to get it once a commit is published.
        self._is_publishing = False
        self.acknowledgements = Acknowledgements(state, submit)

    def name_servers(self, addresses: tuple[str, ...]) -> None:
        """And, once it has been rotated, the authority that vouches for them."""
        own = next((each for each in self._state.authorities if each.retired), None)
        servers = Servers(addresses, own.certificate, own.retired) if own else Servers(addresses)
        if servers != self._servers:
            self._servers = servers
            for session in self._by_node.values():
                if session.is_welcome:
                    session.link.send(self._servers)

    @property
    def link_count(self) -> int:
        return len(self._by_node)

    def link_to(self, node_id: str) -> NodeConnection | None:
        session = self._by_node.get(node_id)
        return session.link if session and session.sent_index is not None else None

    def finds_data(self, node_id: str) -> bool:
        """An agent that gives no id of its own is too old to know that question."""
        session = self._by_node.get(node_id)
        return bool(session and session.agent_id)

    def receive(self, session: Session, message: FromNode) -> None:
        if isinstance(message, Hello) and not session.node_id:
            self._greet(session, message)
        elif not self._is_current(session):
            session.link.close()
        else:
            self._silence.hear(session.node_id)
            self._rivals.hear_node(session.node_id)
            if isinstance(message, Report):
                self._hear_report(session, message)
            elif isinstance(message, Resync) and session.sent_index is not None:
                self._send_all(session)
            elif isinstance(message, Heartbeat) and (node := message.fingerprint):
                same = (node.id, node.overlay) == (session.node_id, session.in_overlay)
                if same and not _flaw(node):
                    self._commit(session, RegisterNode(node), lambda: None)
                else:
                    self.end(session)  # Its next Hello is judged in full.

    def end(self, session: Session) -> None:
        """A lost link says nothing about the node: only silence does."""
        if self._is_current(session):
            self._dismiss(session.node_id)
            self._judge_rivals(session.node_id)
        self._rivals.hang_up(session.node_id, session)
        session.link.close()

    def end_all(self) -> None:
        for session in (*self._rivals.clear(), *self._by_node.values()):
            self.end(session)

    def tick(self, steady_ns: int) -> None:
        for node_id in self._rivals.tick():
            self._judge_rivals(node_id)
        for node_id in self._silence.tick(steady_ns):
            self._give_up(node_id)
        for node_id in list(self._holding):
            self._send_held(node_id)

    def follow(self, changes: Sequence[Change], awaits_peers: bool) -> None:
        """Call as soon as the state has them, since a node may ask for its view at any time."""
        self._with_new_view = dict.fromkeys(self._views.follow(changes))
        self._is_publishing = True
        if changes:
            self.acknowledgements.committed(self._with_new_view, awaits_peers)

    def publish(self, changes: Sequence[Change]) -> Sliced[None]:
        state = self._state
        news: defaultdict[str, _News] = defaultdict(lambda: _News([], [], []))
        for table, key, old, new in changes:
            if table is state.allocations:
                if (old or new) is None or (new or old).node_id not in self._listening:
                    continue
                if new is None:
                    news[old.node_id].removed.append(old.id)
                elif old is None or concerns_node(old, new):
                    news[new.node_id].changed.append(new)
            elif table is state.volumes and new is not None and volume_order(new):
                news[new.node_id].volumes.append(new)
            elif table is state.disks and new is None and old is not None:
                news[old.node_id].removed.append(old.id)
            elif table is state.nodes and new is None:
                self._dismiss(str(key))  # A purged node that is alive after all joins anew.
            elif table is state.nodes and old and old.assigned_pool != new.assigned_pool:
                if (session := self._by_node.get(new.id)) and session.is_welcome:
                    self._dismiss(new.id)  # Its next Welcome names its new pool.
            elif table is state.credentials and new and not (old and old.digest == new.digest):
                self._dismiss(new.node_id)  # It was revoked, or another was put in its place.
            elif table is state.authorities:
                self.name_servers(self._servers.addresses)
            elif table is state.clusters and old and old.encryption != new.encryption == "off":
                self._reconsider_outsiders()
        with_data = dict.fromkeys(nodes_with_new_data(state, changes))
        combinations: _Combinations = {}
        for node_id in dict.fromkeys((*news, *with_data, *self._with_new_view)):
            session = self._by_node.get(node_id)
            # Between slices, a node may have asked for everything and so have this news already.
            if session is None or session.sent_index in (None, state.index):
                continue
            if session.has_overlay != self._is_peer(session):
                self._send_all(session)
            else:
                if session.has_overlay and node_id in self._with_new_view:
                    self._hold(session, combinations)
                if node_id in news or node_id in with_data or not session.applying_index:
                    data = data_on(state, node_id) if node_id in with_data else None
                    self._send_news(session, news[node_id], data)
            yield
        self._is_publishing = False
        answered, self._answered = self._answered, {}
        for node_id in answered:
            self._send_held(node_id)

    def _reconsider_outsiders(self) -> None:
        """Those that were kept off the overlay for lack of WireGuard say Hello again."""
        for session in list(self._by_node.values()):
            node = self._state.nodes.get(session.node_id)
            if session.in_overlay and node and not node.fingerprint.overlay:
                self._dismiss(session.node_id)

    def _hold(self, session: Session, combinations: _Combinations) -> None:
        news = self._views.news(session.node_id)
        if held := session.held:
            if (key := (id(held), id(news))) not in combinations:
                combinations[key] = held, combined(held, news)
            _, news = combinations[key]
        session.held, self._holding[session.node_id] = news, None

    def _send_held(self, node_id: str) -> None:
        if self._is_publishing:  # The state's index would claim news that it has yet to be sent.
            self._answered[node_id] = None
            return
        self._holding.pop(node_id, None)
        if (session := self._by_node.get(node_id)) and session.held:
            self._send_news(session, _News([], [], []), None)

    def _send_news(self, session: Session, news: _News, data: NodeData | None) -> None:
        state = self._state
        session.link.send(assignments(state, session.sent_index, *news, session.held, data))
        if session.held:
            session.applying_index, session.held = state.index, None
        session.sent_index = state.index

    def _hear_report(self, session: Session, report: Report) -> None:
        # With nothing else in it, it needs no commit; nor an Ack, since it is never repeated.
        if report.allocations or report.volumes or not report.applied:
            command = ReportAllocations(session.node_id, report.allocations, report.volumes)
            self._commit(session, command, lambda: _acknowledge(session, report))
        if report.applied:
            index = self._index_in_this_term(report.applied)
            self.acknowledgements.hear(session.node_id, index)
            if index >= session.applying_index:
                session.applying_index = 0
                self._send_held(session.node_id)

    def _is_peer(self, session: Session) -> bool:
        """A node for which the cluster range has no address is none, whatever it can do."""
        return session.in_overlay and self._state.peers.get(session.node_id) is not None

    def _index_in_this_term(self, stamp: Stamp) -> int:
        """After a restore, an index from before it would claim more than the node has seen."""
        cluster = self._state.cluster
        return stamp.index if (stamp.epoch, stamp.term) == (cluster.epoch, cluster.term) else 0

    def _dismiss(self, node_id: str) -> None:
        if session := self._by_node.pop(node_id, None):
            self._listening.discard(node_id)
            session.link.close()

    def _is_current(self, session: Session) -> bool:
        return self._by_node.get(session.node_id) is session

    def _greet(self, session: Session, hello: Hello) -> None:
        node_id = hello.fingerprint.id
        if reason := self._objection(hello) or self._bar(session, node_id):
            _refuse(session, Refusal(reason))
            return
        session.node_id, session.agent_id = node_id, hello.agent_id
        other, node = self._by_node.get(node_id), self._state.nodes.get(node_id)
        if other:
            is_rival = other.agent_id != hello.agent_id
        else:
            is_rival = hello.moved and node is not None and node.status == "ready"
        if not is_rival:
            self._register(session, hello)
            return
        self._rivals.add(session, hello)
        self._silence.hear(node_id)  # It is not down while its successor waits.
        if other and other.is_welcome:
            other.link.send(Ack(0))  # A machine that has rebooted answers this by closing the link.

    def _judge_rivals(self, node_id: str) -> None:
        for session, verdict in self._rivals.judge(node_id, node_id in self._by_node).items():
            if verdict.is_clone:
                self._refuse_clone(session, verdict.hello.fingerprint)
            else:
                self._register(session, verdict.hello)

    def _refuse_clone(self, session: Session, clone: Fingerprint) -> None:
        node = self._state.nodes.get(clone.id)
        name = quoted(node.name if node else clone.id)
        _log.warning("refused a clone of the node %s, at %s", name, quoted(clone.address))
        self._submit(NoteClone(clone.id, clone.address), lambda _: None)
        reason = (
            f"its data folder is a copy of that of the node {name}, which is alive; "
            "give it a new data folder, and it joins as a node of its own"
        )
        _refuse(session, Refusal(reason, is_clone=True))

    def _register(self, session: Session, hello: Hello) -> None:
        node = hello.fingerprint
        # Checked again, since a rival may have been revoked while it waited.
        if reason := self._bar(session, node.id) or self._name_clash(node):
            _refuse(session, Refusal(reason))
            return
        session.passive, session.in_overlay = hello.passive, node.overlay
        session.disk_ids = tuple(each.allocation_id for each in hello.disks)
        self._dismiss(node.id)
        self._by_node[node.id], self._arriving[node.name] = session, node.id
        self.acknowledgements.doubt(node.id)
        self._silence.hear(node.id)
        self._rivals.hear_node(node.id)

        def reply(result: Result) -> None:
            self._arriving.pop(node.name, None)
            if isinstance(result, Receipt) and self._is_current(session):
                self._welcome(session)
            else:
                self.end(session)

        self._submit(RegisterNode(node, hello.disks, hello.data), reply)

    def _name_clash(self, node: Fingerprint) -> str | None:
        if self._arriving.get(node.name, node.id) != node.id and not self._state.nodes.get(node.id):
            return f"another node is joining as {quoted(node.name)}; give this one another --name"
        try:
            check_name(self._state, node)
        except Refused as refusal:
            return str(refusal)
        return None

    def _objection(self, hello: Hello) -> str | None:
        if hello.protocol > PROTOCOL_VERSION:
            return (
                f"the node speaks protocol {hello.protocol} and this server {PROTOCOL_VERSION}; "
                "upgrade the servers first"
            )
        if hello.cluster_id not in ("", self._state.cluster.id):
            return (
                f"the node belongs to cluster {hello.cluster_id}, and this is "
                f"{self._state.cluster.id}; give the node a new data folder to move it"
            )
        return _flaw(hello.fingerprint)

    def _bar(self, session: Session, node_id: str) -> str | None:
        shown, valid = session.credential, self._state.credentials.get(node_id)
        if shown and shown.node_id != node_id:
            return "the node's credential was given to another node"
        if (valid and valid.revoked) or (shown and not (valid and valid.digest == shown.digest)):
            return (
                f"the node is revoked; `roost join-token create --node {node_id}` makes a token "
                "that admits it again"
            )
        return None

    def _welcome(self, session: Session) -> None:
        interval_ns = self._silence.heartbeat_interval_ns
        node = self._state.nodes.get(session.node_id)
        pool = node.fingerprint.node_pool if node else ""
        session.link.send(Welcome(PROTOCOL_VERSION, self._state.cluster.id, interval_ns, pool))
        session.is_welcome = True
        if self._servers.addresses or self._servers.authority:
            session.link.send(self._servers)
        if not session.passive:
            self._send_all(session)

    def _send_all(self, session: Session) -> None:
        state, node_id = self._state, session.node_id
        allocations, volumes = state.allocations_on_node[node_id], state.volumes_on_node[node_id]
        session.has_overlay = self._is_peer(session)
        overlay = self._views.whole(node_id) if session.has_overlay else None
        session.held = None
        if overlay:
            session.applying_index = state.index
            self.acknowledgements.sent_all(node_id)
        data = data_on(state, node_id)
        # Its registration recorded each disk, so one that has no record now was deleted since.
        removed = session.disk_ids
        session.link.send(assignments(state, None, allocations, removed, volumes, overlay, data))
        session.sent_index = state.index
        self._listening.add(node_id)

    def _commit(self, session: Session, command: Command, then: Callable[[], None]) -> None:
        def reply(result: Result) -> None:
            if isinstance(result, Receipt) and self._is_current(session):
                then()
            else:
                self.end(session)

        self._submit(command, reply)

    def _give_up(self, node_id: str) -> None:
        def reply(result: Result) -> None:
            if not isinstance(result, Receipt):
                self._silence.hear(node_id)  # So that it times out again.

        # With its link closed, a node that is alive after all must say Hello, which revives it.
        self._dismiss(node_id)
        self._submit(NoteSilence(node_id), reply)


def _acknowledge(session: Session, report: Report) -> None:
    """An Ack covers the earlier reports too, and spares the node repeating them.

    A last report cannot wait for others: it would outlive the node's record, and be repeated to a
    restored server that has had the node start the same allocation, or make the same volume, anew.
    """
    session.unacknowledged += len(report.allocations)
    is_last = report.volumes or any(each.status in ENDED for each in report.allocations)
    if is_last or session.unacknowledged >= RECORDS_PER_ACK:
        session.unacknowledged = 0
        session.link.send(Ack(report.sequence))


def _refuse(session: Session, refusal: Refusal) -> None:
    session.link.send(refusal)
    session.link.close()


def _flaw(node: Fingerprint) -> str | None:
    if not node.id:
        return "the node has no id"
    size = node.capacity
    for what, amount in (("CPU", size.cpu_mhz), ("memory", size.memory_mb), ("disk", size.disk_mb)):
        if not 0 <= amount <= MAX_CAPACITY:
            return f"the node's {what} is {amount:,}; it must be from 0 to {MAX_CAPACITY:,}"
    if node.overlay and not _is_ipv4(node.address):
        return "a node in the overlay must advertise an IPv4 address"
    if not 0 < node.min_dynamic_port <= node.max_dynamic_port < 2**16:
        return "the node's dynamic ports must be a range within 1 to 65535"
    return None


def _is_ipv4(text: str) -> bool:
    try:
        IPv4Address(text)
    except ValueError:
        return False
    return True
