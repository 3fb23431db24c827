"""One of several servers: it stands by with a warm copy of the state, until it is elected.

A server does everything on one lease. When anything goes wrong it gives that up, and with it any
leadership, and starts again on a new one. The event loop itself renews the lease, so a server whose
loop is stuck loses it.

A standby that takes the leader for dead does not wait for that lease. It challenges the leader in
the store, waits out the leader's read lease, and deposes it unless it has cleared the challenge. So
a false alarm costs a living leader one write, and one that cannot answer has stopped serving reads.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress

from roost.host.lifetime import run_until
from roost.journal.contract import Deposed, JournalError, SharedJournal, Trimmed, Unreachable
from roost.model.commands import Unavailable
from roost.model.record import MILLISECOND, SECOND
from roost.model.server_members import Member, ServerMembers
from roost.protocol.leader_lease import LeaderLease, ReadLease, challenge_ns
from roost.server.loop import Server, first_cause

_RETRY_S = 0.25
_LEAVING_S = 2
_ELECTING = "the servers are electing one"

_log = logging.getLogger(__name__)


class LeaderElection:
    def __init__(
        self,
        server: Server,
        journal: SharedJournal,
        me: Member,
        lease_s: int,
        heartbeat_timeout_ns: int,
        until_refused: Callable[[str], Awaitable[None]],
    ) -> None:
        self.me = me
        self._seen = ServerMembers()
        self._server, self._journal, self._lease_s = server, journal, lease_s
        self._heartbeat_timeout_ns, self._until_refused = heartbeat_timeout_ns, until_refused
        self.uptime_ns = server.runtime.uptime_ns
        self._lease: LeaderLease | None = None
        self._read_lease = ReadLease(me.read_lease_ms * MILLISECOND)
        self._wants_confirming = asyncio.Event()
        self._is_warm = False
        self._trouble = ""
        self._news = asyncio.Event()

    @property
    def members(self) -> tuple[Member, ...]:
        return self._seen.members

    @property
    def leads(self) -> bool:
        """Whether it has begun a term, and its lease holds. To answer, ask `may_answer`."""
        return bool(self._server.leads and self._lease and self._lease.is_sure(self.uptime_ns()))

    @property
    def leader(self) -> Member | None:
        if self.leads:
            return self.me
        return None if self._seen.leader == self.me else self._seen.leader

    @property
    def leaderless(self) -> Unavailable:
        # Nomad's clients match on the first words.
        return Unavailable(f"No cluster leader: {self._trouble or _ELECTING}")

    def is_newest(self, at_ns: int) -> bool:
        """Whether this server surely has every write that was acknowledged by that uptime."""
        return self.leads and self._read_lease.covers(at_ns)

    def may_answer(self, arrived_ns: int) -> bool:
        """Like `is_newest`, but a leader also sets about making it so. Ask again after `news`."""
        if self._server.leads and self._read_lease.is_due(arrived_ns):
            self._wants_confirming.set()
        return self.is_newest(arrived_ns)

    async def news(self) -> None:
        """Returns when `leader` or `may_answer` may have changed."""
        await self._news.wait()

    async def until_replaced(self, leader: Member | None) -> None:
        while self.leader == leader:
            await self.news()

    async def run(self) -> None:
        """Runs until it is cancelled, and then gives up its lease at once."""
        try:
            while True:
                try:
                    await self._hold_lease()
                except* JournalError as failure:
                    self._stand_down(first_cause(failure))
                await asyncio.sleep(_RETRY_S)
        finally:
            self._server.resign("the server is stopping")
            with suppress(JournalError, TimeoutError):
                async with asyncio.timeout(_LEAVING_S):
                    await self._journal.leave()

    async def _hold_lease(self) -> None:
        asked_ns = self.uptime_ns()
        await self._journal.enrol(self.me, self._lease_s)
        lease = self._lease = LeaderLease(
            self._lease_s * SECOND, asked_ns, self._heartbeat_timeout_ns
        )
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._renew_lease(lease))
            tasks.create_task(self._follow_members())
            await self._catch_up(wait=False)  # One that cannot read the journal does not stand.
            follower = tasks.create_task(self._follow_journal())
            await run_until(self._win_election(), self._watch_leaders())
            tasks.create_task(self._confirm_leadership())
            follower.cancel()
            await asyncio.wait([follower])
            # Guards against: a server leads without catching up
            await self._catch_up(wait=False)
            await self._server.begin_term()
            _log.info("this server leads, in term %d", self._server.state.cluster.term)
            self._announce()
            await self._server.lead()

    def _stand_down(self, trouble: str) -> None:
        if trouble != self._trouble:
            _log.error("%s; this server stands by, and tasks run on", trouble)
        self._server.resign(trouble)
        self._trouble, self._lease, self._seen = trouble, None, ServerMembers()
        self._announce()

    async def _renew_lease(self, lease: LeaderLease) -> None:
        while True:
            await asyncio.sleep(lease.renewal_interval_ns / SECOND)
            asked_ns = self.uptime_ns()
            try:
                async with asyncio.timeout((lease.hopeless_ns - asked_ns) / SECOND):
                    await self._journal.renew()
            except TimeoutError:
                raise Unreachable(f"the journal {self._journal.name} renews no lease") from None
            except Unreachable:
                if self.uptime_ns() >= lease.hopeless_ns:
                    raise
            else:
                lease.renewed(asked_ns)
                self._announce()

    async def _confirm_leadership(self) -> None:
        while True:
            await self._wants_confirming.wait()
            self._wants_confirming.clear()
            self._read_lease.asking(self.uptime_ns())
            try:
                await self._journal.confirm()
            except Unreachable:
                self._wants_confirming.set()
            else:
                self._read_lease.confirmed()
                self._announce()

    async def _watch_leaders(self) -> None:
        while True:
            leader = self.leader
            # Guards against: a leader that trusts its whole lease is challenged
            if leader and leader.read_lease_ms:
                await run_until(self._challenge_if_gone(leader), self.until_replaced(leader))
            else:
                await self.until_replaced(leader)

    async def _challenge_if_gone(self, leader: Member) -> None:
        await self._until_refused(leader.address)
        with suppress(Unreachable):  # Its lease will tell.
            if challenge := await self._journal.challenge(leader):
                end_ns = self.uptime_ns() + challenge_ns(leader.read_lease_ms * MILLISECOND)
                # Guards against: a leader is deposed before its read lease is over
                while (left_ns := end_ns - self.uptime_ns()) > 0:
                    await asyncio.sleep(left_ns / SECOND)
                if await self._journal.depose(challenge):
                    _log.warning("the leader at %s is silent, and is deposed", leader.address)

    async def _follow_members(self) -> None:
        async for seen in self._journal.watch_members():
            leader, former = seen.leader, self._seen.leader
            if self._trouble:
                _log.info("the journal %s is in use again", self._journal.name)
            if leader and leader not in (self.me, former):
                _log.info("the server at %s leads", leader.address)
            # A vacancy counts only once the watch has caught up with this server's own election.
            if self._server.leads and leader != self.me and (leader or former):
                raise Deposed("this server no longer leads")
            if seen.is_challenged and leader == self.me:
                self._wants_confirming.set()
            self._seen, self._trouble = seen, ""
            self._server.name_servers([each.address for each in seen.members])
            self._announce()

    async def _follow_journal(self) -> None:
        while True:
            await self._catch_up(wait=True)

    async def _catch_up(self, wait: bool) -> None:
        server = self._server
        try:
            server.absorb(await self._journal.entries_after(server.state.index, wait))
        except Trimmed:
            self._is_warm = False
            await server.reload()
        self._is_warm = True
        self._announce()

    @property
    def _may_stand(self) -> bool:
        return self._is_warm and bool(self._seen.members) and not self._seen.leader

    async def _win_election(self) -> None:
        while not (self._may_stand and await self._journal.campaign()):
            with suppress(TimeoutError):
                async with asyncio.timeout(_RETRY_S if self._may_stand else None):
                    await self.news()

    def _announce(self) -> None:
        self._news.set()
        self._news = asyncio.Event()
