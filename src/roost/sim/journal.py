"""The two journals of `journal.contract`, each for one life of a simulated server.

A call that is cancelled, or whose server dies, may still take effect in a shared store.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from functools import partial
from random import Random
from typing import Literal, Protocol, TypeVar

from roost.journal.contract import Contents, Deposed, JournalError, Unreachable
from roost.model.record import MILLISECOND, SECOND
from roost.model.server_members import Member, ServerMembers
from roost.sim.clock import Clock, Process, Stopwatch
from roost.sim.disk import Disk
from roost.sim.event_loop import EventLoop
from roost.sim.store import SharedStore
from roost.sim.trace import Trace

T = TypeVar("T")
Mishap = Literal["lost answer", "late", "refused"]

_TIMEOUT_NS = 2 * SECOND
_LONGEST_HOP_NS = 60 * MILLISECOND


class Owner(Protocol):
    name: str
    disk: Disk
    process: Process
    loop: EventLoop
    trace: Trace
    mishap: Mishap | None  # What befalls its next commit.

    def writing(self) -> Callable[[], None]:
        """A commit sets out. Returns what to call if it lands."""


class SharingOwner(Owner, Protocol):
    random: Random
    cuts: int  # How many faults keep it from the store.

    def reading(self) -> None:
        """It has applied all the entries that it was given, and asks for more."""

    def elected(self, election: int) -> None: ...

    def deposed_leader(self) -> None: ...


class LocalJournal:
    name = "on disk"

    def __init__(self, owner: Owner, write_ns: int) -> None:
        self._owner, self._write_ns = owner, write_ns
        self._disk, self._process, self._loop = owner.disk, owner.process, owner.loop

    async def load(self) -> Contents:
        return self._disk.contents()

    async def append(self, index: int, entry: bytes) -> None:
        landed, answer = self._owner.writing(), self._loop.create_future()
        mishap = self._take_mishap()

        def write() -> None:
            if mishap != "refused":
                self._disk.append(index, entry)
                landed()
            error = JournalError("the disk fails") if mishap else None
            self._loop.finish_after(self._write_ns, answer, error)

        self._process.after(self._write_ns, write)
        await answer

    async def compact(self, index: int, snapshot: Sequence[bytes]) -> None:
        if self._process.alive:
            self._disk.compact(index, snapshot)

    async def scrub(self) -> None:
        """A simulated disk keeps nothing that was replaced."""

    async def close(self) -> None:
        """Nothing is held open."""

    def _take_mishap(self) -> Mishap | None:
        mishap, self._owner.mishap = self._owner.mishap, None
        if mishap:
            self._owner.trace.note(f"fault: a commit of {self._owner.name}: {mishap}")
        return mishap


class StoreJournal(LocalJournal):
    name = "in the store"
    _owner: SharingOwner

    def __init__(
        self,
        owner: SharingOwner,
        write_ns: int,
        store: SharedStore,
        clock: Clock,
        time: Stopwatch,
    ) -> None:
        super().__init__(owner, write_ns)
        self.lease = self.election = 0
        self._store, self._clock, self._time = store, clock, time
        self._random, self._trace = owner.random, owner.trace
        self._lease_ns = self._renewed_ns = 0
        self._watches: dict[asyncio.Future[None], Callable[[], bool]] = {}
        store.watchers.append(self._notice)

    @property
    def has_fresh_lease(self) -> bool:
        """Whether it would outlast a wait for the next renewal, with time to spare."""
        return self._time.now_ns - self._renewed_ns < self._lease_ns // 3

    async def load(self) -> Contents:
        self._trace.mark("standby reloaded after a trim")
        return await self._ask(self._disk.contents)

    async def entries_after(self, index: int, wait: bool) -> list[bytes]:
        if wait:
            self._owner.reading()
            await self._until(lambda: self._disk.last_index > index)
        return await self._ask(partial(self._store.entries_after, index))

    async def append(self, index: int, entry: bytes) -> None:
        election, landed = self.election, self._owner.writing()

        def write() -> None:
            try:
                self._store.append(election, index, entry)
            except Deposed:
                self._trace.mark("deposed leader's write was fenced off")
                raise
            landed()

        await self._ask(write, self._write_ns, self._take_mishap())

    async def compact(self, index: int, snapshot: Sequence[bytes]) -> None:
        await self._ask(partial(self._store.compact, self.election, index, snapshot))

    async def enrol(self, member: Member, lease_s: int) -> None:
        self.election, self._lease_ns, asked_ns = 0, lease_s * SECOND, self._time.now_ns
        self.lease = await self._ask(partial(self._store.join, member, self._lease_ns, self.lease))
        self._renewed_ns = asked_ns

    async def renew(self) -> None:
        asked_ns = self._time.now_ns
        await self._ask(partial(self._store.renew, self.lease, self._lease_ns, self.election))
        self._renewed_ns = asked_ns

    async def watch_members(self) -> AsyncIterator[ServerMembers]:
        store = self._store
        while True:
            seen = await self._ask(lambda: store.members)
            yield seen
            await self._until(partial(lambda seen: store.members is not seen, seen))

    async def campaign(self) -> bool:
        def stand(lease: int) -> int:
            if election := self._store.campaign(lease):
                self._owner.elected(election)
            return election

        self.election = await self._ask(partial(stand, self.lease))
        return bool(self.election)

    async def confirm(self) -> None:
        await self._ask(partial(self._store.confirm, self.election))

    async def challenge(self, leader: Member) -> int:
        return await self._ask(partial(self._store.challenge, leader))

    async def depose(self, challenge: int) -> bool:
        def depose() -> bool:
            if is_deposed := self._store.depose(challenge):
                self._owner.deposed_leader()
            elif self._store.members.leader:
                self._trace.mark("challenge came to nothing")
            return is_deposed

        return await self._ask(depose)

    async def leave(self) -> None:
        """At once, so that an exception on its way out of the election is not held up."""
        if self._process.alive and not self._owner.cuts:
            self._store.revoke(self.lease)

    async def _until(self, has_changed: Callable[[], bool]) -> None:
        if not has_changed():
            self._watches[heard := self._loop.create_future()] = has_changed
            await heard

    def _notice(self) -> None:
        """Now and then a watch lags, so that a standby is elected before it has heard all."""
        for heard in [each for each, has_changed in self._watches.items() if has_changed()]:
            del self._watches[heard]
            self._tell(heard, (1500 if self._random.random() < 0.3 else 50) * MILLISECOND)

    def _tell(self, heard: asyncio.Future[None], longest_ns: int) -> None:
        if not self._owner.cuts:
            self._loop.finish_after(self._random.randrange(longest_ns), heard, None)
        elif not heard.cancelled():
            self._process.after(SECOND, partial(self._tell, heard, longest_ns))

    def _ask(
        self, request: Callable[[], T], work_ns: int = 0, mishap: Mishap | None = None
    ) -> asyncio.Future[T]:
        """One call to the store. Requests may overtake each other."""
        clock, random, answer = self._clock, self._random, self._loop.create_future()
        deadline_ns = clock.now_ns + _TIMEOUT_NS

        def hop_ns() -> int:
            return work_ns + int(random.random() * _LONGEST_HOP_NS)

        def serve() -> T | JournalError:
            self._store.expire()
            try:
                return request()
            except JournalError as error:
                return error

        def time_out() -> None:
            error = Unreachable("the store does not answer")
            self._loop.finish_after(deadline_ns - clock.now_ns, answer, error)

        def arrive() -> None:
            if self._owner.cuts:
                time_out()
            elif mishap:
                serve()
                time_out()
            else:
                self._loop.finish_after(hop_ns(), answer, serve())

        def arrive_late() -> None:
            if serve() is None:
                self._trace.mark("commit landed after its leader gave up")

        if not self._process.alive:
            return answer
        if mishap == "late":  # Often just as its server gives up, and sometimes long after.
            time_out()
            lateness_ns = random.randrange(random.choice((SECOND // 4, SECOND, 8 * SECOND)))
            clock.after(_TIMEOUT_NS + lateness_ns, arrive_late)
        else:
            clock.after(hop_ns(), arrive)
        return answer
