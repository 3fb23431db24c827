"""A cluster's servers, as nodes and operators find them: one, or three on a shared store."""

import asyncio
from collections.abc import Callable
from functools import partial

from roost.journal.contract import Journal
from roost.journal.history import History
from roost.model.record import MILLISECOND
from roost.model.server_members import Member
from roost.protocol.leader_lease import READ_LEASE_MS
from roost.server.election import LeaderElection
from roost.sim.journal import StoreJournal
from roost.sim.scenario import HEARTBEAT_TIMEOUT_NS, LEASE_S
from roost.sim.server import Server, Surroundings
from roost.sim.store import SharedStore

_PACES = (0.905, 0.905, 1, 1.1)  # The lease allows for a clock that is up to a tenth slow.
_OLDER_SHARE = 0.15  # Of servers, whose release trusts its whole lease.
_RETRY_NS = 100 * MILLISECOND


class ReplicatedServer(Server):
    """One of several. It runs the real `server.election`."""

    def __init__(self, around: Surroundings, name: str, store: SharedStore) -> None:
        super().__init__(around, name, around.random.choice(_PACES))
        self.disk, self.cuts = store.disk, 0
        self._store = store
        self._me = Member(name, "", 0 if around.random.random() < _OLDER_SHARE else READ_LEASE_MS)
        self._watch: tuple[str, asyncio.Future[None]] | None = None  # On the leader's port.
        self._journal: StoreJournal
        self._election: LeaderElection

    @property
    def leads(self) -> bool:
        """Whether it would answer now. Unless it was deposed, the store may confirm it first."""
        if not (self.process.alive and self._election.leads):
            return False
        if self._journal.election in self._store.deposed and self._me.read_lease_ms:
            return self._election.is_newest(self.uptime_ns())
        return True

    @property
    def is_rightful(self) -> bool:
        return self.process.alive and self._journal.election == self._store.election

    @property
    def is_calm(self) -> bool:
        store, journal = self._store, self._journal
        return (
            self.process.awake
            and not self.cuts
            and journal.has_fresh_lease
            and (self._election.members, self._election.leader, False) == store.members
            and self._real.leads == (journal.lease == store.leaders_lease)
        )

    def elected(self, election: int) -> None:
        self.trace.note(f"{self.name} is elected")
        self.witness.elected(election)

    def deposed_leader(self) -> None:
        self.trace.note(f"{self.name} deposes the leader")
        self.witness.deposed()

    def is_refused_by(self, name: str) -> None:
        """Its connection to that server breaks, and the next is refused."""
        if self._watch and self._watch[0] == name:
            (_, refusal), self._watch = self._watch, None
            self.loop.finish_after(self.random.randrange(30 * MILLISECOND), refusal, None)

    def read(self) -> None:
        """A client's request, which waits for as long as this server takes itself for leader."""
        if self.process.alive:
            self.process.run(partial(self._answer, self.witness.read(self), None))

    def reading(self) -> None:
        self.witness.followed(self.name, self.state)

    def writing(self) -> Callable[[], None]:
        election, written = self._journal.election, super().writing()

        def landed() -> None:
            self.witness.landed(self.name, election)
            written()

        return landed

    def confirmed(self) -> None:
        self.witness.acknowledged(self.name, self.state)
        super().confirmed()

    def _answer(self, answered: Callable[[], None], arrived_ns: int | None) -> None:
        election = self._election
        arrived_ns = self.uptime_ns() if arrived_ns is None else arrived_ns
        if election.may_answer(arrived_ns) if self._me.read_lease_ms else election.leads:
            answered()
        elif election.leads:
            self.process.after(_RETRY_NS, partial(self._answer, answered, arrived_ns))

    async def _until_refused(self, name: str) -> None:
        self._watch = name, self.loop.create_future()
        await self._watch[1]

    def _open_journal(self) -> Journal:
        write_ns = self.scenario.beat_ns // 8
        self._journal = StoreJournal(self, write_ns, self._store, self._clock, self._time)
        return self._journal

    def _launch(self, history: History) -> None:
        self._watch = None
        self._election = LeaderElection(
            self._real, self._journal, self._me, LEASE_S, HEARTBEAT_TIMEOUT_NS, self._until_refused
        )
        self.loop.start(self._election.run())


class Servers:
    def __init__(self, around: Surroundings) -> None:
        self.alone = "servers" not in around.scenario.features
        self.members: list[Server]
        if self.alone:
            self.members = [Server(around)]
        else:
            store = SharedStore(around.clock, around.time)
            self.members = [ReplicatedServer(around, name, store) for name in ("s0", "s1", "s2")]
        self._wall = around.wall

    @property
    def leader(self) -> Server | None:
        return next((each for each in self.members if each.leads), None)

    @property
    def newest(self) -> Server:
        """The leader, or else the server that knows most."""
        return self.leader or max(self.members, key=lambda each: each.state.index)

    @property
    def calm(self) -> bool:
        """Whether nothing can change hands."""
        return all(each.is_calm for each in self.members) and self.leader is not None

    def clocks_changed(self) -> None:
        for each in self.members:
            each.clocks_changed()

    def jump(self, by_ns: int) -> None:
        self._wall.jump(by_ns)
        self.clocks_changed()
