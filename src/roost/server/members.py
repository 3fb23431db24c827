"""The cluster's servers, dead ones included, and removing one.

Servers that run their own etcd are its members. With an operator's, they are those on its roster.
"""

import asyncio
import logging
from contextlib import suppress
from typing import TYPE_CHECKING, Literal, NamedTuple

from msgspec.structs import replace

from roost import __version__
from roost.host.errors import StartupError
from roost.journal.contract import JournalError
from roost.model.commands import Conflict, NotFound, Unavailable
from roost.model.problem import quoted
from roost.protocol import quorum
from roost.server.managed import addresses
from roost.server.managed.store import ManagedStore
from roost.server.startup import Opened

if TYPE_CHECKING:
    from roost.journal.etcd.members import EtcdMember

Role = Literal["leader", "standby", "joining"]

JOIN_WITH_STORE = "this cluster has an etcd of your own, and a server joins it with --store"

_LOOK_S = 2
_HASTE_S = 1  # The list is most wanted when etcd, or a server, does not answer.

_log = logging.getLogger(__name__)


class Listed(NamedTuple):
    name: str  # The HOST:PORT of its API, or of its etcd until that has started.
    is_up: bool
    role: Role
    version: str = ""
    has_lease: bool = False
    peer: str = ""  # Of its etcd, if it runs one.
    member_id: str = ""


class Members:
    def __init__(self, name: str, opened: Opened, store: ManagedStore) -> None:
        self.name, self.store = name, store
        self.changing = asyncio.Lock()  # A change is judged by the list, so one at a time.
        self.learners_turn_ends_s = 0.0
        self._server, self._election, self._journal = opened.server, opened.election, opened.shared
        self._in_etcd: list[EtcdMember] = []
        self._on_roster: list[str] = []

    @property
    def is_alone(self) -> bool:
        return self._journal is None

    @property
    def has_operators_etcd(self) -> bool:
        return self.store.config.store is not None

    @property
    def warning(self) -> str:
        return self._journal.upkeep_trouble if self._journal else ""

    async def run(self) -> None:
        """Runs until it is cancelled."""
        if self._journal and self.has_operators_etcd:
            await self._stay_on_roster()
        elif self._journal:
            while True:
                await self._try_to_refresh()
                await asyncio.sleep(_LOOK_S)
        await asyncio.Future()

    async def last_known(self) -> list[Listed]:
        await self._try_to_refresh()
        return await self._listed()

    async def current(self) -> list[Listed]:
        """Raises JournalError."""
        await self.refresh()
        return await self._listed()

    def summary(self, listed: list[Listed]) -> str:
        if self.has_operators_etcd:
            return "One server that is up is enough, for as long as your etcd has its quorum."
        return quorum.summary(voters_among(listed))

    async def remove(self, name: str) -> list[Listed]:
        """Returns the rest."""
        async with self.changing:
            try:
                listed = await self.current()
                found = next((each for each in listed if each.name == name), None)
                if found is None:
                    names = ", ".join(each.name for each in listed)
                    raise NotFound(f"no server {quoted(name)}; the cluster has {names}")
                await self.drop(found, listed)
            except JournalError as error:
                raise Unavailable(f"{name} may or may not be removed: {error}") from None
        return [each for each in listed if each != found]

    async def drop(self, server: Listed, listed: list[Listed]) -> None:
        """Hold `changing`. Raises JournalError, or a refusal."""
        from roost.journal.etcd import members

        if self._journal and self.has_operators_etcd:
            if server.is_up:
                raise Conflict(f"{server.name} is up; with your own etcd, stopping it removes it")
            await self._journal.roster.remove(server.name)
            return
        objection = quorum.objection_to_removing(voters_among(listed), server.name)
        if objection and server.role != "joining":
            raise Conflict(objection)
        if self.store.etcd:
            await members.remove(self.store.etcd.client, server.member_id)
        _log.warning("the server %s is removed", server.name)

    async def refresh(self) -> None:
        """Raises JournalError."""
        store = self.store
        if self._journal and self.has_operators_etcd:
            self._on_roster = await self._journal.roster.names()
        elif self._journal and store.etcd:
            from roost.journal.etcd import members

            self._in_etcd = await members.listed(store.etcd.client)
            if store.membership:  # A recovery needs to know them without etcd.
                peers = {each.id: each.peer for each in self._in_etcd if not each.is_learner}
                cluster_id = self._server.state.cluster.id
                with suppress(StartupError):  # The disk is full, and etcd will say so.
                    store.keep(replace(store.membership, peers=peers, cluster_id=cluster_id))

    async def _try_to_refresh(self) -> None:
        with suppress(JournalError, TimeoutError):
            async with asyncio.timeout(_HASTE_S):
                await self.refresh()

    async def _listed(self) -> list[Listed]:
        election = self._election
        if election is None:
            return [Listed(self.name, True, "leader", __version__)]
        leased = {each.name: each.version for each in election.members}
        leader = election.leader.name if election.leader else ""

        async def judged(name: str, member: "EtcdMember | None" = None) -> Listed:
            role: Role = "leader" if name == leader else "standby"
            if member and member.is_learner:
                role = "joining"
            # A lease outlasts its server by seconds, and without a quorum none can be seen.
            is_up = name in leased or not leased or role == "joining"
            if is_up and name != self.name and (member or not leased):
                dialled = member.peer if member else name
                is_up = not await addresses.failure_to_dial(dialled, _HASTE_S)
            version = __version__ if name == self.name else leased.get(name, "")
            peer, member_id = (member.peer, member.id) if member else ("", "")
            return Listed(name, is_up, role, version, name in leased, peer, member_id)

        if self._in_etcd:
            judging = [judged(each.name or each.peer, each) for each in self._in_etcd]
        else:
            judging = [judged(name) for name in {self.name, *leased, *self._on_roster}]
        return sorted(await asyncio.gather(*judging))

    async def _stay_on_roster(self) -> None:
        if self._journal is None:
            return
        roster = self._journal.roster
        try:
            while True:
                with suppress(JournalError):
                    await roster.add(self.name)
                    break
                await asyncio.sleep(_LOOK_S)
            await asyncio.Future()
        finally:
            with suppress(JournalError, TimeoutError):
                async with asyncio.timeout(_HASTE_S):
                    await roster.remove(self.name)


def voters_among(listed: list[Listed]) -> list[quorum.Voter]:
    return [quorum.Voter(each.name, each.is_up) for each in listed if each.role != "joining"]
