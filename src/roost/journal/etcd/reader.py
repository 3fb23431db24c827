"""The journal as it was at one revision, whatever the leader writes or trims meanwhile."""

from collections.abc import AsyncIterator
from itertools import accumulate, pairwise
from typing import NamedTuple, Self
from zlib import crc32

from roost.journal.contract import JournalError, Trimmed
from roost.journal.etcd import kv
from roost.journal.etcd.client import Client, Refusal
from roost.journal.etcd.layout import Head, Keys, check_layout, damaged, numbered, unpacked

# Some releases' gateways pass on 4 MiB at most. A short page is within that whatever it holds.
_SHORT_PAGE_ROWS = 48
_LONG_PAGE_ROWS = 500
_PAGE_CHUNKS = 6
_PAGE_PATIENCE_S = 1.5


class Tip(NamedTuple):
    """The last commit, and the revision that wrote it."""

    last_index: int = 0
    revision: int = 0


class Reader:
    def __init__(self, client: Client, keys: Keys, read: kv.Outcome) -> None:
        self._client, self._keys = client, keys
        layouts, tips, snapshots, self._first_page = read.found
        check_layout(client.name, layouts)
        self.revision = read.revision
        self.tip = Tip(self._head(tips[0]).index, tips[0].modified) if tips else Tip()
        self._snapshot = self._head(snapshots[0]) if snapshots else None
        self.snapshot_index = self._snapshot.index if self._snapshot else 0

    @classmethod
    async def now(cls, client: Client, keys: Keys, after: int) -> Self:
        page = kv.get(numbered(keys.log, after + 1), kv.end_of(keys.log), limit=_SHORT_PAGE_ROWS)
        marks = [kv.get(keys.layout), kv.get(keys.tip), kv.get(keys.snapshot)]
        return cls(client, keys, await kv.transact(client, [*marks, page]))

    async def snapshot(self) -> list[bytes]:
        if not (head := self._snapshot):
            return []
        data = await self._data(head, self._keys.snapshot_chunks, "its snapshot at index")
        return [data[start:end] for start, end in pairwise(accumulate(head.part_sizes, initial=0))]

    async def entries_after(self, index: int) -> list[bytes]:
        if index < self.snapshot_index:
            raise Trimmed(f"the commits after index {index} are now in a snapshot")
        entries = []
        async for row in self._log():
            head = self._head(row)
            if head.previous > index:
                raise self._gap(index, head.previous)
            if head.previous < index or row.key != numbered(self._keys.log, head.index):
                raise self._damaged(f"{row.key} does not follow commit {index}")
            entries.append(await self._data(head, self._keys.log_chunks, "commit"))
            index = head.index
        if index < self.tip.last_index:
            raise self._gap(index, self.tip.last_index)
        if index > self.tip.last_index:
            raise self._damaged(f"{self._keys.tip} does not name the last commit, {index}")
        return entries

    async def _log(self) -> AsyncIterator[kv.Row]:
        page, limit = self._first_page, _SHORT_PAGE_ROWS
        while True:
            for row in page:
                yield row
            if len(page) < limit:
                return
            rest = page[-1].key + "\0", kv.end_of(self._keys.log)
            try:
                page = await self._page(*rest, limit := _LONG_PAGE_ROWS)
            except Refusal as refusal:
                if "larger than max" not in refusal.reason:
                    raise
                page = await self._page(*rest, limit := _SHORT_PAGE_ROWS)

    async def _data(self, head: Head, chunks: str, what: str) -> bytes:
        if not head.chunks:
            return head.data
        folder, rows = head.folder(chunks), []
        for at in range(0, head.chunks, _PAGE_CHUNKS):
            start, end = numbered(folder, at), numbered(folder, at + _PAGE_CHUNKS)
            rows += await self._page(start, end, _PAGE_CHUNKS)
        if len(rows) != head.chunks:
            raise self._damaged(f"{what} {head.index} is incomplete")
        data = b"".join(row.value for row in rows)
        if crc32(data) != head.checksum:
            raise self._damaged(f"{what} {head.index} fails its checksum")
        return data

    async def _page(self, start: str, end: str, limit: int) -> list[kv.Row]:
        page = kv.get(start, end, limit=limit, revision=self.revision)
        return (await kv.transact(self._client, [page], patience_s=_PAGE_PATIENCE_S)).found[0]

    def _head(self, row: kv.Row) -> Head:
        return unpacked(self._client.name, row)

    def _gap(self, after: int, up_to: int) -> JournalError:
        return self._damaged(f"the commits between index {after} and {up_to} are missing")

    def _damaged(self, cause: str) -> JournalError:
        return damaged(self._client.name, cause)
