"""The store that several servers share, as etcd is: leases, one leader, and a fenced log.

A lease has a number, and so has each election. A write names the election that its server won.
"""

from collections.abc import Callable, Sequence
from itertools import count

from roost.journal.contract import Deposed, Trimmed
from roost.model.server_members import Member, ServerMembers
from roost.sim.clock import Clock, Process, Stopwatch
from roost.sim.disk import Disk


class SharedStore:
    def __init__(self, clock: Clock, time: Stopwatch) -> None:
        self.disk = Disk()
        self.election = 0  # The one that stands, or 0 while nobody leads.
        self.leaders_lease = 0
        self.members = ServerMembers()
        self.deposed: set[int] = set()  # The elections that a challenge has ended.
        self._challenge = 0
        self.watchers: list[Callable[[], None]] = []  # Each is called after every change.
        self._process, self._time = Process(clock), time
        self._holders: dict[int, Member] = {}  # By lease.
        self._ends_ns: dict[int, int] = {}
        self._numbers = count(1)

    def expire(self) -> None:
        """Call before each request."""
        now_ns = self._time.now_ns
        for lease in [each for each, end_ns in self._ends_ns.items() if end_ns <= now_ns]:
            self.revoke(lease)
        if self._ends_ns and self._time.running:
            self._process.alarm(min(self._ends_ns.values()) - now_ns, self.expire)

    def join(self, member: Member, lease_ns: int, earlier: int) -> int:
        self.revoke(earlier)
        lease = next(self._numbers)
        self._holders[lease], self._ends_ns[lease] = member, self._time.now_ns + lease_ns
        self._members_changed()
        return lease

    def renew(self, lease: int, lease_ns: int, election: int) -> None:
        self._insist_on(lease)
        self._ends_ns[lease] = self._time.now_ns + lease_ns
        if election in self.deposed:
            raise Deposed("this server no longer leads")

    def revoke(self, lease: int) -> None:
        if self._holders.pop(lease, None):
            del self._ends_ns[lease]
            if lease == self.leaders_lease:
                self.election = self.leaders_lease = self._challenge = 0
            self._members_changed()

    def campaign(self, lease: int) -> int:
        """The election that was won, or 0."""
        self._insist_on(lease)
        if self.election:
            return 0
        self.election, self.leaders_lease = next(self._numbers), lease
        self._members_changed()
        return self.election

    def confirm(self, election: int) -> None:
        if election != self.election:
            raise Deposed("this server no longer leads")
        if self._challenge:
            self._challenge = 0
            self._members_changed()

    def challenge(self, leader: Member) -> int:
        if leader != self.members.leader:
            return 0
        if not self._challenge:
            self._challenge = next(self._numbers)
            self._members_changed()
        return self._challenge

    def depose(self, challenge: int) -> bool:
        if challenge != self._challenge:
            return False
        self.deposed.add(self.election)
        self.election = self.leaders_lease = self._challenge = 0
        self._members_changed()
        return True

    def entries_after(self, index: int) -> list[bytes]:
        # Guards against: a standby reads on past a trim
        if index < self.disk.snapshot_index:
            raise Trimmed("the log was trimmed")
        return self.disk.entries_after(index)

    def append(self, election: int, index: int, entry: bytes) -> None:
        self._fence(election)
        self.disk.append(index, entry)
        self._changed()

    def compact(self, election: int, index: int, snapshot: Sequence[bytes]) -> None:
        self._fence(election)
        self.disk.compact(index, snapshot)

    def _fence(self, election: int) -> None:
        # Guards against: a write is let in while any server leads
        if election != self.election:
            raise Deposed("this server no longer leads")

    def _insist_on(self, lease: int) -> None:
        if lease not in self._ends_ns:
            raise Deposed("its lease has run out")

    def _members_changed(self) -> None:
        members = tuple(sorted(set(self._holders.values())))
        leader = self._holders.get(self.leaders_lease)
        self.members = ServerMembers(members, leader, bool(self._challenge))
        self._changed()

    def _changed(self) -> None:
        for watcher in self.watchers:
            watcher()
