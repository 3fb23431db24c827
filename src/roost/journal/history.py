"""The state, to and from a journal.

A snapshot is taken when the log has outgrown the last one. So the journal stays within a few times
the state's size, and snapshots cost no more than the commits that led to them.
"""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy

from roost.journal.contract import Journal, JournalError, Trimmed
from roost.journal.sealing import KeySource, Sealer
from roost.model.cluster import Cluster
from roost.state import codec
from roost.state.committed import Committed
from roost.state.tables import Batch

SMALLEST_LOG_BYTES = 16 * 2**20
# Replaying a commit takes about as long as replaying this much more of a large one.
_BYTES_PER_COMMIT = 2048


class History:
    def __init__(
        self,
        journal: Journal,
        keys: KeySource | None = None,
        smallest_log_bytes: int = SMALLEST_LOG_BYTES,
    ) -> None:
        self._sealer = Sealer(keys)
        self._journal = journal
        self._smallest_log_bytes = smallest_log_bytes
        self._snapshot_bytes = self._log_bytes = 0
        self.is_snapshot_due = False  # Whatever the log's size.
        self.snapshot_fault = ""  # Of the last one.

    @property
    def wants_snapshot(self) -> bool:
        limit = max(self._snapshot_bytes, self._smallest_log_bytes)
        return self.is_snapshot_due or self._log_bytes > limit

    @property
    def is_sealed(self) -> bool:
        return self._sealer.has_key

    @property
    def needs_scrub(self) -> bool:
        """The next snapshot also rids the store of what was not sealed under today's key."""
        return self._sealer.needs_scrub

    @property
    def has_former_keys(self) -> bool:
        return self._sealer.has_formers

    async def restore(self) -> Committed:
        contents = await self._journal.load()
        state = Committed()
        with self._reading():
            for data in self._sealer.unseal_all((*contents.snapshot, *contents.log)):
                if replacement := codec.decode_replacement(data):
                    state = Committed()
                for part in replacement.parts if replacement else [data]:
                    state.apply(codec.decode(part, state))
                    await asyncio.sleep(0)  # A standby has a lease to renew.
                if replacement:
                    state.index = replacement.last_index
        self._snapshot_bytes = sum(map(len, contents.snapshot))
        self._log_bytes = sum(map(_weight, contents.log))
        return state

    def read(self, entry: bytes, state: Committed) -> Batch:
        """An entry that another server wrote. Raises Trimmed if the state must be loaded anew."""
        self._log_bytes += _weight(entry)
        with self._reading():
            entry = self._sealer.unseal(entry)
            if codec.decode_replacement(entry):
                raise Trimmed("the cluster was restored from a snapshot")
            return codec.decode(entry, state)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except codec.Unreadable as error:
            raise JournalError(f"the journal {self._journal.name} {error}") from None

    async def commit(self, batch: Batch) -> None:
        for row in batch.rows.get("clusters", {}).values():
            if isinstance(row, Cluster) and self._sealer.follow(row):
                self.is_snapshot_due = True
        try:
            entry = self._sealer.seal(codec.encode(batch))
        except codec.Unstorable as error:  # It costs this commit, and not the server.
            raise JournalError(f"the server met a bug: {error}") from error
        await self._journal.append(batch.last_index, entry)
        self._log_bytes += _weight(entry)

    async def replace(self, replacement: codec.Replacement) -> None:
        """Call `restore` afterwards."""
        entry = self._sealer.seal(codec.encode_replacement(replacement))
        await self._journal.append(replacement.last_index, entry)

    async def save_snapshot(self, snapshot: Batch) -> None:
        """Commits may go on meanwhile."""
        self._log_bytes = 0  # Also if this fails, so that a full disk is not tried at every commit.
        self.is_snapshot_due, self.snapshot_fault = False, ""
        # A copy, since a commit that changes the key meanwhile may yet fail.
        sealer, parts = copy(self._sealer), []
        for part in codec.encode_in_parts(snapshot):
            parts.append(sealer.seal(part))
            await asyncio.sleep(0)
        try:
            await self._journal.compact(snapshot.last_index, parts)
            self._snapshot_bytes = sum(map(len, parts))
            self._sealer.compacted(sealer)
            if sealer.needs_scrub:
                await self._journal.scrub()
                self._sealer.scrubbed(sealer)
        except JournalError as error:
            self.snapshot_fault = str(error)
            raise


def _weight(entry: bytes) -> int:
    return len(entry) + _BYTES_PER_COMMIT
