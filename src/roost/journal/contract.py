"""What a server needs of a store: a snapshot, and a log of the commits since.

A journal keeps bytes and does not read them. It hands back all that it acknowledged, in order and
intact, or it raises; a write that raised may or may not have taken effect.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol


class JournalError(Exception):
    """Its text is one sentence for the operator."""


class Contents(NamedTuple):
    snapshot: list[bytes]
    log: list[bytes]


class Journal(Protocol):
    name: str

    async def load(self) -> Contents:
        """Call this before the first write, and again after one that raised."""

    async def append(self, index: int, entry: bytes) -> None:
        """Return once the entry would survive a loss of power. Indexes grow."""

    async def compact(self, index: int, snapshot: Sequence[bytes]) -> None:
        """Replace the snapshot and the log up to `index` with a new snapshot, all or nothing.

        `index` is that of an entry, and the snapshot has at least one part.
        """

    async def close(self) -> None: ...
