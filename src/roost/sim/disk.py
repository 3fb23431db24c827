"""A journal's contents: a snapshot and the commits since, in the stored format."""

from collections.abc import Iterable

from roost.journal.contract import Contents
from roost.state import codec
from roost.state.committed import Committed
from roost.state.tables import Tables


class Disk:
    def __init__(self, snapshot: Iterable[bytes] = (), snapshot_index: int = 0) -> None:
        self.snapshot_index = self.last_index = snapshot_index
        self._snapshot = list(snapshot)
        self._log: list[tuple[int, bytes]] = []

    @classmethod
    def snapshot_of(cls, state: Tables) -> "Disk":
        return cls(codec.encode_in_parts(state.snapshot()), state.index)

    def append(self, index: int, entry: bytes) -> None:
        self._log.append((index, entry))
        self.last_index = index

    def compact(self, index: int, snapshot: Iterable[bytes]) -> None:
        if index > self.snapshot_index:
            self._snapshot, self.snapshot_index = list(snapshot), index
            self._log = [each for each in self._log if each[0] > index]

    def entries_after(self, index: int) -> list[bytes]:
        return [entry for at, entry in self._log if at > index]

    def contents(self) -> Contents:
        return Contents(self._snapshot, self.entries_after(0))

    def load(self) -> Committed:
        state, (snapshot, log) = Committed(), self.contents()
        for entry in (*snapshot, *log):
            state.apply(codec.decode(entry, state))
        return state
