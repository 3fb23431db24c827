"""One of several servers. It takes the steps of `server.election`, with the real lease.

All that it does on one lease is a sitting. An answer that was asked for in an earlier sitting is
ignored, as a cancelled call's would be, but the request may still take effect.
"""

from collections.abc import Callable
from functools import partial
from random import Random
from typing import Literal, Protocol, TypeVar

from roost.core.step import Step
from roost.journal.contract import Deposed, JournalError, Trimmed, Unreachable
from roost.model.record import MILLISECOND, SECOND
from roost.protocol.leader_lease import LeaderLease
from roost.sim.clock import Clock, Process, Stopwatch, WallClock
from roost.sim.disk import Disk
from roost.sim.scenario import LEASE_NS, Scenario
from roost.sim.server import Commit, Server, Witness
from roost.sim.store import SharedStore
from roost.sim.trace import Trace
from roost.state import codec
from roost.state.committed import Committed

T = TypeVar("T")
Mishap = Literal["lost answer", "late"]

_RETRY_NS = 250 * MILLISECOND
_TIMEOUT_NS = 2 * SECOND
_LONGEST_HOP_NS = 60 * MILLISECOND
_PACES = (0.905, 0.905, 1, 1.1)  # The lease allows for a clock that is up to a tenth slow.


class CouncilWitness(Witness, Protocol):
    def elected(self, election: int) -> None: ...

    def landed(self, name: str, election: int) -> None: ...

    def acknowledged(self, name: str, state: Committed) -> None: ...

    def followed(self, name: str, state: Committed) -> None: ...


class ReplicatedServer(Server):
    def __init__(
        self,
        name: str,
        clock: Clock,
        random: Random,
        trace: Trace,
        scenario: Scenario,
        witness: CouncilWitness,
        store: SharedStore,
        time: Stopwatch,
        wall: WallClock,
    ) -> None:
        super().__init__(clock, random, trace, scenario, witness, wall)
        self.name, self.disk = name, store.disk
        self.cut_off = 0  # How many faults keep it from the store.
        self.mishap: Mishap | None = None  # What befalls its next commit.
        self.lease = 0
        self._store, self._time, self._observer = store, time, witness
        self._pace = random.choice(_PACES)
        self._longest_log = random.choice((2, 6, 20))
        self._lease: LeaderLease | None = None
        self._sitting = self._election = 0
        self._in_office = self._renewing = self._busy = False

    @property
    def leads(self) -> bool:
        return bool(self.serving and self._lease and self._lease.is_sure(self._steady_ns))

    @property
    def at_ease(self) -> bool:
        """Whether each of its renewals would be answered, and it has nothing to find out."""
        sure = self._lease and self._lease.is_sure(self._steady_ns + LEASE_NS // 2)
        store = self._store
        settled = self.lease in store.leases and self.serving == (self.lease == store.holder)
        return bool(sure and settled and self.process.awake and not self.cut_off)

    def start(self) -> None:
        self.process, self.state, self.lease = Process(self._clock), Committed(), 0
        self._sit()

    def crash(self) -> None:
        super().crash()
        self._end_sitting()

    def reprieve(self) -> None:
        super().reprieve()
        self.mishap = None

    def wake(self) -> None:
        if self._in_office:
            super().wake()

    def beat(self) -> None:
        """Call once in each renewal interval."""
        if not (self._lease and self.process.awake):
            return
        if self._steady_ns >= self._lease.hopeless_ns:
            self._stand_down(Unreachable("the store renews no lease"))
        elif not self._renewing:
            self._renewing = True
            renewed = partial(self._renewed, self._lease, self._steady_ns)
            self._ask(partial(self._store.renew, self.lease), renewed, self._not_renewed)
        self.watch()

    def watch(self) -> None:
        """Look at the roll and the log, as its watches would make it."""
        if not self._lease or self.cut_off or not self.process.awake:
            return
        store = self._store
        if self.serving and store.holder != self.lease:
            self._stand_down(Deposed("it has lost the office"))
        elif self._busy or self._election:
            return
        elif not store.election:
            self._busy = True
            self._ask(partial(self._campaign, self.lease), self._campaigned)
        elif store.news_after(self.state.index):
            self._catch_up(self.watch)

    @property
    def _steady_ns(self) -> int:
        return int(self._time.now_ns * self._pace)

    def _sit(self) -> None:
        enrolled = partial(self._enrolled, self._steady_ns)
        self._ask(partial(self._store.enrol, self.lease), enrolled)

    def _enrolled(self, asked_ns: int, lease: int) -> None:
        self.lease, self._lease = lease, LeaderLease(LEASE_NS, asked_ns)
        self._catch_up(self.watch)

    def _renewed(self, tenure: LeaderLease, asked_ns: int, _: None) -> None:
        self._renewing = False
        tenure.renewed(asked_ns)

    def _not_renewed(self, error: JournalError) -> None:
        self._renewing = False
        if not isinstance(error, Unreachable):
            self._stand_down(error)

    def _campaign(self, lease: int) -> int:
        if election := self._store.campaign(lease):
            self._trace.note(f"{self.name} is elected")
            self._observer.elected(election)
        return election

    def _campaigned(self, election: int) -> None:
        self._election, self._busy = election, False
        if election:
            self._catch_up(self._lead)

    def _catch_up(self, then: Callable[[], None]) -> None:
        def absorb(news: list[bytes] | Trimmed) -> None:
            if isinstance(news, Trimmed):
                self._trace.mark("standby reloaded after a trim")
                self._ask(self._store.load, caught_up)
                return
            for entry in news:
                self.state.apply(codec.decode(entry, self.state))
            caught_up(self.state)

        def caught_up(state: Committed) -> None:
            self.state, self._busy = state, False
            self._observer.followed(self.name, state)
            then()

        self._busy = True
        self._ask(partial(self._store.news_after, self.state.index), absorb)

    def _lead(self) -> None:
        self._in_office = True
        if self._election == self._store.election:
            self._witness.loaded(self.state, restored=False)
        self._begin_term()

    def _write(self, step: Step, commit: Commit) -> None:
        election, batch = self._election, step.batch
        if not batch:
            if election == self._store.election:  # A deposed leader's thoughts are of no account.
                self._witness.written(commit)
            self._written(step)
            return

        def append() -> None:
            try:
                self._store.append(election, batch)
            except Deposed:
                self._trace.mark("deposed leader's write was fenced off")
                raise
            if election != self._election:
                self._trace.mark("commit landed after its leader gave up")
            self._observer.landed(self.name, election)
            self._witness.written(commit)

        mishap, self.mishap = self.mishap, None
        if mishap:
            self._trace.note(f"fault: a commit of {self.name}: {mishap}")
        self._ask(append, lambda _: self._written(step), mishap=mishap)

    def _confirm(self, step: Step) -> None:
        super()._confirm(step)
        if step.batch:
            self._observer.acknowledged(self.name, self.state)
        if self._in_office and step.batch and len(self.disk.log) > self._longest_log:
            compact = partial(self._store.compact, self._election, Disk.snapshot_of(self.state))
            self._ask(compact, lambda _: None, lambda _: None)

    def _after(self, delay_ns: int, action: Callable[[], None]) -> None:
        self.process.after(delay_ns, partial(self._in_sitting, self._sitting, action))

    def _in_sitting(self, sitting: int, action: Callable[[], None]) -> None:
        if sitting == self._sitting:
            action()

    def _wake(self) -> None:
        if self._in_office:
            super()._wake()

    def _stand_down(self, error: JournalError) -> None:
        self._trace.note(f"{self.name} stands down: {error}")
        if self._in_office:
            self._resign(str(error))
        self._end_sitting()
        self._after(_RETRY_NS, self._sit)

    def _end_sitting(self) -> None:
        self._sitting += 1
        self._lease, self._election = None, 0
        self._in_office = self._renewing = self._busy = False

    def _ask(
        self,
        request: Callable[[], T],
        then: Callable[[T], None],
        otherwise: Callable[[JournalError], None] | None = None,
        mishap: Mishap | None = None,
    ) -> None:
        """One call to the store. Requests may overtake each other."""
        random, process, sitting = self._random, self.process, self._sitting
        failed, deadline_ns = otherwise or self._stand_down, self._clock.now_ns + _TIMEOUT_NS

        def hear(delay_ns: int, action: Callable[[], None]) -> None:
            process.after(delay_ns, partial(self._in_sitting, sitting, action))

        def time_out() -> None:
            error = Unreachable("the store does not answer")
            hear(deadline_ns - self._clock.now_ns, partial(failed, error))

        def serve() -> Callable[[], None]:
            self._store.expire()
            try:
                return partial(then, request())
            except JournalError as error:
                return partial(failed, error)

        def arrive_late() -> None:
            serve()

        def arrive() -> None:
            if self.cut_off:
                time_out()
            elif mishap:
                serve()
                time_out()
            else:
                hear(random.randrange(_LONGEST_HOP_NS), serve())

        if mishap == "late":  # Often just as its server gives up, and sometimes long after.
            time_out()
            lateness_ns = random.randrange(random.choice((_RETRY_NS, SECOND, 8 * SECOND)))
            self._clock.after(_TIMEOUT_NS + lateness_ns, arrive_late)
        else:
            self._clock.after(random.randrange(_LONGEST_HOP_NS), arrive)
