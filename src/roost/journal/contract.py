"""What a server needs of a store: a snapshot, and a log of the commits since.

A journal keeps bytes and does not read them. It hands back all that it acknowledged, in order and
intact, or it raises; a write that raised may or may not have taken effect.
"""

from collections.abc import AsyncIterator, Sequence
from typing import NamedTuple, Protocol

from roost.model.server_members import Member, ServerMembers


class JournalError(Exception):
    """Its text is one sentence for the operator."""


class Unreachable(JournalError):
    """The store gave no answer, and may later."""


class Deposed(JournalError):
    """This server's lease has run out, or it does not lead."""


class Trimmed(JournalError):
    """A reader is so far behind that it must load the snapshot."""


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

    async def scrub(self) -> None:
        """Remove from the store's files what `compact` has replaced. It may be slow."""

    async def close(self) -> None: ...


class SharedJournal(Journal, Protocol):
    """A journal that several servers read, and that only the elected one can write.

    Every write is refused unless the election that this object last won still stands. The methods
    may run side by side, and may be cancelled.
    """

    async def entries_after(self, index: int, wait: bool) -> list[bytes]:
        """All that were acknowledged before the call; with `wait`, at least one.

        Raises Trimmed if some are only in the snapshot now. Like `load`, this readies a write.
        """

    async def enrol(self, member: Member, lease_s: int) -> None:
        """Give up any earlier lease, and any leadership with it, and be a member on a new one."""

    async def renew(self) -> None:
        """The lease lasts `lease_s` from the call. Raises Deposed if it had run out."""

    def watch_members(self) -> AsyncIterator[ServerMembers]:
        """The members and their leader now, and after each change."""

    async def campaign(self) -> bool:
        """Become the leader if there is none, for as long as the lease lasts."""

    async def confirm(self) -> None:
        """Return once this server is found to lead, unchallenged. It clears any challenge.

        Raises Deposed if it does not lead.
        """

    async def challenge(self, leader: Member) -> int:
        """The number of a challenge that stands against `leader`, or 0 if that does not lead."""

    async def depose(self, challenge: int) -> bool:
        """End the leader's term, unless it has cleared that challenge."""

    async def leave(self) -> None:
        """Give up the lease, so that nobody has to wait for it to run out."""
