"""The node's side of its link: which assignments to believe, and which reports to repeat.

A node belongs to the first cluster that sends it assignments, and never steps back in that
cluster's history. So neither an empty new server nor a deposed leader can make it stop its tasks.
Each link begins with a full list. A change applies only on top of the message that it follows;
after a gap the node asks for a full list, once.

Only the newest report of each allocation and volume is kept, until it is acknowledged. What was
applied of the overlay is not repeated: the next link's full list is owed an answer of its own.
"""

from collections.abc import Callable, Iterable
from itertools import islice
from typing import Generic, TypeVar

from roost.model.messages import (
    PROTOCOL_VERSION,
    AllocationReport,
    Assignments,
    Heartbeat,
    Hello,
    Report,
    Resync,
    Stamp,
    StickyDisk,
    VolumeReport,
    Welcome,
)
from roost.model.node import Fingerprint
from roost.model.record import Record
from roost.model.volume import NodeData

MAX_REPORT_ALLOCATIONS = 250

R = TypeVar("R", AllocationReport, VolumeReport)


class Holdings(Record, frozen=True):
    """The data that is on a node. Each Hello names it, since the server may have been restored."""

    disks: tuple[StickyDisk, ...] = ()
    data: NodeData | None = None


class Verdict(Record, frozen=True):
    apply: bool = False
    complaint: str = ""  # For the operator, where the server is not to be believed.


class PingPolicy(Record, frozen=True):
    ping_interval_s: float
    patience_s: float  # After this much silence, the server is taken for frozen.


def ping_policy(heartbeat_s: float, has_others: bool) -> PingPolicy:
    """How closely a node watches its server.

    A new leader waits four heartbeats and ten seconds for it, so with other servers to go to it
    leaves within half of that. With none, leaving gains little, and burdens a server that is slow.
    """
    beats, wait_s = (2, 4) if has_others else (4, 10)
    return PingPolicy(beats * heartbeat_s, beats * heartbeat_s + wait_s)


class _Outbox(Generic[R]):
    def __init__(self) -> None:
        self.unsent: dict[str, R] = {}
        self._unacknowledged: dict[str, tuple[int, R]] = {}

    def add(self, reports: Iterable[R]) -> None:
        self.unsent |= {report.id: report for report in reports}

    def take(self, sequence: int) -> tuple[R, ...]:
        reports = tuple(islice(self.unsent.values(), MAX_REPORT_ALLOCATIONS))
        for report in reports:
            del self.unsent[report.id]
            self._unacknowledged[report.id] = (sequence, report)
        return reports

    def acknowledge(self, sequence: int) -> None:
        self._unacknowledged = {
            id: entry for id, entry in self._unacknowledged.items() if entry[0] > sequence
        }

    def repeat(self) -> None:
        self.unsent = {id: sent for id, (_, sent) in self._unacknowledged.items()} | self.unsent
        self._unacknowledged = {}


class NodeSession:
    def __init__(
        self,
        stamp: Stamp | None = None,
        passive: bool = False,
        holdings: Callable[[], Holdings] = Holdings,
    ) -> None:
        self.stamp = stamp
        """Of the last assignments applied. Store it together with what they changed."""
        self._passive, self._holdings = passive, holdings
        self._in_step = self._resync_due = self._full_list_due = False
        self._sequence = 0
        self._applied: Stamp | None = None
        self._fingerprint: Fingerprint | None = None  # One that has changed since it was sent.
        self._allocations = _Outbox[AllocationReport]()
        self._volumes = _Outbox[VolumeReport]()

    @property
    def in_step(self) -> bool:
        """Only then does the answer to a ping prove that the server still wants what runs here."""
        return self._in_step

    @property
    def cluster_id(self) -> str:
        """Empty until the node belongs to one."""
        return self.stamp.cluster_id if self.stamp else ""

    def hello(self, fingerprint: Fingerprint) -> Hello:
        """Begins a new link."""
        self._in_step = self._resync_due = False
        self._full_list_due, self._fingerprint = True, None
        self._allocations.repeat()
        self._volumes.repeat()
        held = self._holdings()
        return Hello(
            PROTOCOL_VERSION,
            fingerprint,
            self.cluster_id,
            self._passive,
            disks=held.disks,
            data=held.data,
        )

    def objection(self, welcome: Welcome) -> str:
        """Why the node must leave this server, or the empty string."""
        if welcome.protocol < PROTOCOL_VERSION:
            return (
                f"it speaks protocol {welcome.protocol} and this node {PROTOCOL_VERSION}; "
                "upgrade servers before nodes"
            )
        return self._other_cluster(welcome.cluster_id)

    def judge(self, message: Assignments) -> Verdict:
        stamp, last = message.stamp, self.stamp
        if complaint := self._other_cluster(stamp.cluster_id):
            return Verdict(complaint=complaint)
        if message.since is None:
            self._full_list_due = self._resync_due = False
            self._in_step = last is None or stamp >= last
            if not self._in_step:
                return Verdict(complaint="its state is older than what this node was last told")
        elif self._in_step and last and stamp <= last:
            return Verdict()
        elif not (self._in_step and last and _follows(message, last)):
            self._in_step = False
            if not self._full_list_due:
                self._full_list_due = self._resync_due = True
            return Verdict()
        self.stamp = stamp
        return Verdict(apply=True)

    def report(
        self,
        reports: Iterable[AllocationReport],
        volumes: Iterable[VolumeReport] = (),
        applied: Stamp | None = None,
    ) -> None:
        self._applied = applied or self._applied
        self._allocations.add(reports)
        self._volumes.add(volumes)

    def describe(self, fingerprint: Fingerprint) -> None:
        """It needs no Ack: if the link is lost, the next Hello tells."""
        self._fingerprint = fingerprint

    def acknowledge(self, sequence: int) -> None:
        self._allocations.acknowledge(sequence)
        self._volumes.acknowledge(sequence)

    def next_message(self) -> Report | Resync | Heartbeat | None:
        """What to send now on a link that has been welcomed."""
        if self._resync_due:
            self._resync_due = False
            return Resync()
        if self._fingerprint:
            fingerprint, self._fingerprint = self._fingerprint, None
            return Heartbeat(fingerprint)
        if not (self._allocations.unsent or self._volumes.unsent or self._applied):
            return None
        self._sequence += 1
        sequence, applied, self._applied = self._sequence, self._applied, None
        allocations, volumes = self._allocations.take(sequence), self._volumes.take(sequence)
        return Report(sequence, allocations, volumes, applied)

    def _other_cluster(self, cluster_id: str) -> str:
        if self.stamp is None or self.stamp.cluster_id == cluster_id:
            return ""
        return (
            f"it serves the cluster {cluster_id}, but this node is in {self.stamp.cluster_id}; "
            "to move the node, give it a new data folder"
        )


def _follows(message: Assignments, last: Stamp) -> bool:
    stamp = message.stamp
    return (stamp.epoch, stamp.term, message.since) == (last.epoch, last.term, last.index)
