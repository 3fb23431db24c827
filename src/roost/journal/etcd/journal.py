"""The journal of several servers: `journal.contract.SharedJournal`, on etcd."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from functools import partial
from typing import TypeVar

from roost.journal.contract import Contents, JournalError, Trimmed, Unreachable
from roost.journal.etcd.change_watch import ChangeWatch
from roost.journal.etcd.client import Client, Refusal
from roost.journal.etcd.config import EtcdConfig
from roost.journal.etcd.election import Election
from roost.journal.etcd.layout import Keys
from roost.journal.etcd.reader import Reader, Tip
from roost.journal.etcd.roster import Roster
from roost.journal.etcd.upkeep import Upkeep
from roost.journal.etcd.writer import Writer
from roost.model.server_members import Member, ServerMembers

T = TypeVar("T")

_READ_ATTEMPTS = 5


class EtcdJournal:
    def __init__(self, config: EtcdConfig) -> None:
        self.name = config.url
        client, keys = self._client, self._keys = Client(config), Keys(config.prefix)
        self.roster = Roster(client, keys)
        self._election = Election(client, keys)
        self._upkeep = Upkeep(client, keys, self._election)
        self._writer = Writer(client, keys, self._election, self._upkeep)
        self._changes = ChangeWatch(client, keys.tip)
        self._tip = Tip()
        self._upkeep_task: asyncio.Task[None] | None = None
        self._compacting = asyncio.Lock()

    @property
    def last_index(self) -> int:
        return self._tip.last_index

    @property
    def upkeep_trouble(self) -> str:
        """Why etcd is not being kept small, with the remedy."""
        return self._upkeep.trouble

    async def load(self) -> Contents:
        async def everything(reader: Reader) -> Contents:
            log = await reader.entries_after(reader.snapshot_index)
            return Contents(await reader.snapshot(), log)

        return (await self._read(0, everything))[0]

    async def entries_after(self, index: int, wait: bool) -> list[bytes]:
        async def entries(reader: Reader) -> list[bytes]:
            if index and not reader.tip.last_index:
                raise JournalError(
                    f"the journal {self.name} is empty, though it had reached index {index}; "
                    "restore etcd, or restart the servers to found a new cluster"
                )
            if index > reader.tip.last_index:
                raise Trimmed(f"the journal {self.name} was put back to before index {index}")
            return await reader.entries_after(index)

        while True:
            found, revision = await self._read(index, entries)
            if found or not wait:
                return found
            await self._changes.wait(revision)

    async def append(self, index: int, entry: bytes) -> None:
        self._tip = await self._writer.append(self._election.term, self._tip, index, entry)

    async def compact(self, index: int, snapshot: Sequence[bytes]) -> None:
        term = self._election.term
        async with self._compacting:
            await self._writer.compact(term, index, snapshot)

    async def scrub(self) -> None:
        await self._upkeep.shrink()

    async def enrol(self, member: Member, lease_s: int) -> None:
        if self._upkeep_task is None:
            self._upkeep_task = asyncio.create_task(self._upkeep.run())
        await self._upkeep.with_room(lambda: self._election.enrol(member, lease_s))

    async def renew(self) -> None:
        await self._election.renew()

    def watch_members(self) -> AsyncIterator[ServerMembers]:
        return self._election.watch_members()

    async def campaign(self) -> bool:
        if won := await self._upkeep.with_room(self._election.campaign):
            self._changes.stop()  # A leader need not hear of its own commits.
        return won

    async def confirm(self) -> None:
        await self._upkeep.with_room(self._election.confirm)

    async def challenge(self, leader: Member) -> int:
        return await self._upkeep.with_room(partial(self._election.challenge, leader))

    async def depose(self, challenge: int) -> bool:
        return await self._election.depose(challenge)

    async def leave(self) -> None:
        await self._election.leave()

    async def close(self) -> None:
        self._changes.stop()
        self._election.changes.stop()
        if self._upkeep_task:
            self._upkeep_task.cancel()
            await asyncio.wait([self._upkeep_task])
        await self._client.close()

    async def _read(self, after: int, read: Callable[[Reader], Awaitable[T]]) -> tuple[T, int]:
        for _ in range(_READ_ATTEMPTS):
            tip = self._tip
            reader = await self._upkeep.with_room(
                partial(Reader.now, self._client, self._keys, after)
            )
            try:
                found = await read(reader)
            except Refusal as refusal:
                if "has been compacted" not in refusal.reason:
                    raise
            else:
                if self._tip is tip:  # Or an append has ended meanwhile, and knows better.
                    self._tip = reader.tip
                return found, reader.revision
        raise Unreachable(f"the journal {self.name} is compacted faster than it can be read")
