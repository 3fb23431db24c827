"""The store that several servers share, with the promises of `journal.contract.SharedJournal`.

A lease has a number, and so has each election. A write names the election that its server won.
"""

from collections.abc import Callable
from itertools import count

from roost.journal.contract import Deposed, Trimmed
from roost.sim.clock import Stopwatch
from roost.sim.disk import Disk
from roost.sim.scenario import LEASE_NS
from roost.state.committed import Committed
from roost.state.tables import Batch


class SharedStore:
    def __init__(self, time: Stopwatch, changed: Callable[[], None]) -> None:
        self.disk = Disk()
        self.election = 0  # The one that stands, or 0 while the office is vacant.
        self.holder = 0  # The lease that the office lasts for.
        self._time, self._changed = time, changed
        self._ends_ns: dict[int, int] = {}
        self._numbers = count(1)

    @property
    def leases(self) -> set[int]:
        return set(self._ends_ns)

    def expire(self) -> None:
        for lease, end_ns in list(self._ends_ns.items()):
            if end_ns <= self._time.now_ns:
                self._revoke(lease)

    def enrol(self, earlier: int) -> int:
        self._revoke(earlier)
        lease = next(self._numbers)
        self._ends_ns[lease] = self._time.now_ns + LEASE_NS
        return lease

    def renew(self, lease: int) -> None:
        self._insist_on(lease)
        self._ends_ns[lease] = self._time.now_ns + LEASE_NS

    def campaign(self, lease: int) -> int:
        """The election that was won, or 0."""
        self._insist_on(lease)
        if self.election:
            return 0
        self.election, self.holder = next(self._numbers), lease
        self._changed()
        return self.election

    def news_after(self, index: int) -> list[bytes] | Trimmed:
        if index < self.disk.snapshot_index:
            return Trimmed("the log was trimmed")
        return self.disk.entries_after(index)

    def load(self) -> Committed:
        return self.disk.load()

    def append(self, election: int, batch: Batch) -> None:
        self._fence(election)
        self.disk.append(batch)
        self._changed()

    def compact(self, election: int, snapshot: Disk) -> None:
        self._fence(election)
        self.disk.compact(snapshot)

    def _fence(self, election: int) -> None:
        if election != self.election:
            raise Deposed("this server does not hold the office")

    def _insist_on(self, lease: int) -> None:
        if lease not in self._ends_ns:
            raise Deposed("its lease has run out")

    def _revoke(self, lease: int) -> None:
        self._ends_ns.pop(lease, None)
        if self.election and lease == self.holder:
            self.election = self.holder = 0
            self._changed()
