"""Keeping etcd small. Left alone, it keeps every revision, and stops taking writes when full.

Every server compacts, since leases and elections make revisions even when nobody leads. The
leader defragments an operator's members. A server that runs a member itself is the only one to
reach it, so those servers take turns.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from roost.journal.contract import JournalError, Unreachable
from roost.journal.etcd import kv
from roost.journal.etcd.client import Client, Refusal
from roost.journal.etcd.election import Election
from roost.journal.etcd.layout import Keys, numbered, unpacked
from roost.journal.etcd.leases import Leases

T = TypeVar("T")

ROUND_S = 10  # A revision is kept for one round at least, for those that are reading it,
KEPT_REVISIONS = 20_000  # unless there are this many after it.
# etcd reuses free pages, and a member stalls while it is defragmented: so only when it pays.
WASTE_BYTES = 128 * 2**20
_STATUS_S = 1
_SLOW_S = 30
_NEEDS_ROOT = (
    "etcd does not let this server's user compact or defragment it, and will fill up; "
    "run `etcdctl user grant-role USER root`"
)

_log = logging.getLogger(__name__)


class Upkeep:
    def __init__(self, client: Client, keys: Keys, election: Election) -> None:
        self._client, self._keys, self._election = client, keys, election
        self.trouble = ""
        self._seen = self._compacted = self._swept_term = 0
        self._making_room = asyncio.Lock()
        self._hopeless_until_s = 0.0

    async def run(self) -> None:
        while True:
            try:
                await self.round()
                self.trouble = ""
            except Unreachable:
                pass  # Those who need etcd say so.
            except JournalError as error:
                trouble = _NEEDS_ROOT if _is_denied(error) else f"etcd is not kept small: {error}"
                if trouble != self.trouble:
                    _log.error("%s", trouble)
                self.trouble = trouble
            await asyncio.sleep(ROUND_S)

    async def round(self) -> None:
        if (term := self._election.term) not in (0, self._swept_term):
            await self._sweep(term)
            self._swept_term = term
        earlier, self._seen = self._seen, await self._revision()
        old = min(max(earlier, self._seen - KEPT_REVISIONS), self._seen)
        if old and old != self._compacted:
            await self._compact(old, physical=False)
        if term or self._client.is_managed:
            await self._defragment(only_if_wasteful=True)

    async def with_room(self, write: Callable[[], Awaitable[T]]) -> T:
        """Write, and if etcd is full, make room and write again. The first may have counted."""
        try:
            return await write()
        except Refusal as refusal:
            if "space exceeded" not in refusal.reason:
                raise
        async with self._making_room:
            if time.monotonic() >= self._hopeless_until_s:
                try:
                    await self._make_room()
                    return await write()
                except Refusal as refusal:
                    if _is_denied(refusal):
                        self.trouble = _NEEDS_ROOT
                    elif "space exceeded" not in refusal.reason:
                        raise
                    self._hopeless_until_s = time.monotonic() + ROUND_S
        remedy = "raise etcd's --quota-backend-bytes"
        if self.trouble == _NEEDS_ROOT:
            remedy = "that takes `etcdctl user grant-role USER root`"
        raise JournalError(
            f"the journal {self._client.name} is full (etcd's alarm NOSPACE), and this server "
            f"could not make room; {remedy}"
        )

    async def _make_room(self) -> None:
        _log.warning("etcd is out of space; compacting and defragmenting it")
        # In this order, since some releases refuse every transaction while over their quota.
        await self.shrink()
        if await self._sweep(self._election.term):
            await self.shrink()
        reply = await self._client.call("maintenance/alarm", {"action": "GET"})
        for alarm in reply.get("alarms", ()):
            if alarm.get("alarm") == "NOSPACE":
                await self._client.call("maintenance/alarm", {**alarm, "action": "DEACTIVATE"})

    async def shrink(self) -> None:
        """Drop all history, and the free pages that held it."""
        await self._compact(await self._revision(), physical=True)
        await self._defragment(only_if_wasteful=False)

    async def _revision(self) -> int:
        reply = await self._client.call("kv/range", kv.span(self._keys.layout))
        return int(reply["header"]["revision"])

    async def _sweep(self, term: int) -> bool:
        """Delete the chunks of writes that earlier leaders never finished, and now never can.

        With no term, this does so only while nobody leads: a full etcd holds no elections.
        Returns whether there were any.
        """
        keys = self._keys
        fence = [kv.created_at(keys.leader, term)]
        listing = kv.get(keys.chunks, kv.end_of(keys.chunks), keys_only=True)
        listed = await kv.transact(self._client, [listing], given=fence)
        folders = {row.key.rpartition("/")[0] + "/" for rows in listed.found for row in rows}
        swept = False
        for folder in sorted(folders):
            if f"/{term}-" not in folder.removeprefix(keys.chunks) and await self._orphan(folder):
                await kv.transact(self._client, [kv.delete(folder, kv.end_of(folder))], given=fence)
                swept = True
        return swept

    async def _orphan(self, folder: str) -> bool:
        keys = self._keys
        index = folder.removeprefix(keys.log_chunks).partition("/")[0]
        if index.isdecimal():
            key, chunks = numbered(keys.log, int(index)), keys.log_chunks
        else:
            key, chunks = keys.snapshot, keys.snapshot_chunks
        (heads,) = (await kv.transact(self._client, [kv.get(key)])).found
        return not heads or unpacked(self._client.name, heads[0]).folder(chunks) != folder

    async def _compact(self, revision: int, physical: bool) -> None:
        request = {"revision": str(revision), "physical": physical}
        try:
            await self._client.call("kv/compaction", request)
        except Refusal as refusal:
            if "has been compacted" not in refusal.reason:
                raise
        self._compacted = revision

    async def _defragment(self, only_if_wasteful: bool) -> None:
        """One member at a time, so that the others keep their quorum."""
        client, sizes = self._client, {}
        for endpoint in client.endpoints:
            try:
                status = await client.call_member(endpoint, "maintenance/status", _STATUS_S)
            except Unreachable:
                if only_if_wasteful:
                    return  # No other can be spared.
            else:
                sizes[endpoint] = int(status["dbSize"]), int(status.get("dbSizeInUse", 0))
        for endpoint, (size, used) in sizes.items():
            is_wasteful = size - used > max(used, WASTE_BYTES)
            if not only_if_wasteful or (is_wasteful and await self._takes_turn()):
                await client.call_member(endpoint, "maintenance/defragment", _SLOW_S)

    async def _takes_turn(self) -> bool:
        """A turn is a key, which is left to expire."""
        if not self._client.is_managed:
            return True
        key, lease = self._keys.defragmenting, await Leases(self._client).grant(_SLOW_S)
        is_free = kv.created_at(key, 0)
        claim = await kv.transact(self._client, [kv.put(key, b"", lease)], given=[is_free])
        return claim.succeeded


def _is_denied(error: JournalError) -> bool:
    return isinstance(error, Refusal) and "denied" in error.reason
