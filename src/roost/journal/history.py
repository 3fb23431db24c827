"""The state, to and from a journal.

A snapshot is taken when the log has outgrown the last one. So the journal stays within a few times
the state's size, and snapshots cost no more than the commits that led to them.
"""

import asyncio

from roost.journal.contract import Journal, JournalError
from roost.state import codec
from roost.state.committed import Committed
from roost.state.tables import Batch

SMALLEST_LOG_BYTES = 4 * 2**20


class History:
    def __init__(self, journal: Journal, smallest_log_bytes: int = SMALLEST_LOG_BYTES) -> None:
        self._journal = journal
        self._smallest_log_bytes = smallest_log_bytes
        self._snapshot_bytes = self._log_bytes = 0

    @property
    def wants_snapshot(self) -> bool:
        return self._log_bytes > max(self._snapshot_bytes, self._smallest_log_bytes)

    async def restore(self) -> Committed:
        contents = await self._journal.load()
        state = Committed()
        for data in (*contents.snapshot, *contents.log):
            state.apply(self._decoded(data, state))
            await asyncio.sleep(0)  # A standby has a lease to renew.
        self._snapshot_bytes = sum(map(len, contents.snapshot))
        self._log_bytes = sum(map(len, contents.log))
        return state

    def read(self, entry: bytes, state: Committed) -> Batch:
        """An entry that another server wrote."""
        self._log_bytes += len(entry)
        return self._decoded(entry, state)

    def _decoded(self, data: bytes, state: Committed) -> Batch:
        try:
            return codec.decode(data, state)
        except codec.Unreadable as error:
            raise JournalError(f"the journal {self._journal.name} {error}") from None

    async def commit(self, batch: Batch) -> None:
        try:
            entry = codec.encode(batch)
        except codec.Unstorable as error:  # It costs this commit, and not the server.
            raise JournalError(f"the server met a bug: {error}") from error
        await self._journal.append(batch.last_index, entry)
        self._log_bytes += len(entry)

    async def save_snapshot(self, snapshot: Batch) -> None:
        """Commits may go on meanwhile."""
        self._log_bytes = 0  # Also if this fails, so that a full disk is not tried at every commit.
        parts = []
        for part in codec.encode_in_parts(snapshot):
            parts.append(part)
            await asyncio.sleep(0)
        await self._journal.compact(snapshot.last_index, parts)
        self._snapshot_bytes = sum(map(len, parts))
