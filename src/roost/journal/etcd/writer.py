"""The leader's writes: chunks if need be, and then one head that makes them count.

A head is written only over the revision that its writer last saw, so a second copy of the request
changes nothing, and the name of the write in it tells whether the first copy arrived.
"""

import secrets
from collections.abc import Sequence
from functools import partial
from zlib import crc32

from msgspec.structs import replace

from roost.journal.contract import JournalError
from roost.journal.etcd import kv
from roost.journal.etcd.client import Client, Message
from roost.journal.etcd.election import Election
from roost.journal.etcd.layout import Head, Keys, numbered, unpacked
from roost.journal.etcd.reader import Tip
from roost.journal.etcd.upkeep import Upkeep

_INLINE_BYTES = 64 * 2**10  # So that a page of heads has a bound.
_CHUNK_BYTES = 512 * 2**10  # etcd takes 1.5 MiB a request.
_BULK_PATIENCE_S = 1


class Writer:
    def __init__(self, client: Client, keys: Keys, election: Election, upkeep: Upkeep) -> None:
        self._client, self._keys, self._election = client, keys, election
        self._with_room = upkeep.with_room

    async def append(self, term: int, tip: Tip, index: int, entry: bytes) -> Tip:
        keys = self._keys
        if index <= tip.last_index:
            raise JournalError(f"the journal {self._client.name} is already past index {index}")
        mark = Head(index, _name_of_write(term), previous=tip.last_index)
        head = await self._chunked(term, mark, keys.log_chunks, entry)
        put = kv.put(numbered(keys.log, index), head.packed())
        return Tip(index, await self._swap(term, keys.tip, tip.revision, mark, [put]))

    async def compact(self, term: int, index: int, parts: Sequence[bytes]) -> None:
        keys = self._keys
        look = partial(self._election.write, term, [kv.get(keys.snapshot)])
        (old,) = (await self._with_room(look)).found
        if old and unpacked(self._client.name, old[0]).index > index:
            raise JournalError(f"the journal {self._client.name} has a snapshot past index {index}")
        head = Head(index, _name_of_write(term), part_sizes=tuple(map(len, parts)))
        head = await self._chunked(term, head, keys.snapshot_chunks, b"".join(parts))
        own = head.folder(keys.snapshot_chunks)
        trim = [
            kv.delete(keys.log, numbered(keys.log, index + 1)),
            kv.delete(keys.log_chunks, numbered(keys.log_chunks, index + 1)),
            kv.delete(keys.snapshot_chunks, own),
            kv.delete(kv.end_of(own), kv.end_of(keys.snapshot_chunks)),
        ]
        await self._swap(term, keys.snapshot, old[0].modified if old else 0, head, trim)

    async def _chunked(self, term: int, head: Head, chunks: str, data: bytes) -> Head:
        if len(data) <= _INLINE_BYTES:
            return replace(head, data=data)
        starts = range(0, len(data), _CHUNK_BYTES)
        for at, start in enumerate(starts):
            put = kv.put(numbered(head.folder(chunks), at), data[start : start + _CHUNK_BYTES])
            await self._with_room(
                partial(self._election.write, term, [put], patience_s=_BULK_PATIENCE_S)
            )
        return replace(head, chunks=len(starts), checksum=crc32(data))

    async def _swap(self, term: int, key: str, seen: int, head: Head, also: list[Message]) -> int:
        """Returns the revision that wrote the head."""
        value = head.packed()
        swap = partial(
            self._election.write,
            term,
            [kv.put(key, value), *also],
            given=[kv.modified_at(key, seen)],
            otherwise=[kv.get(key)],
        )
        outcome = await self._with_room(swap)
        if outcome.succeeded:
            return outcome.revision
        for row in outcome.found[0]:
            if row.value == value:
                return row.modified
        raise JournalError(f"the journal {self._client.name} changed since this server read it")


def _name_of_write(term: int) -> str:
    return f"{term}-{secrets.token_hex(6)}"
