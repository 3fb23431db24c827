"""A journal's contents: a snapshot and the commits since, in the stored format."""

from collections.abc import Iterable

from roost.state import codec
from roost.state.committed import Committed
from roost.state.tables import Batch, Tables


class Disk:
    def __init__(self, snapshot: Iterable[bytes] = (), snapshot_index: int = 0) -> None:
        self.snapshot, self.snapshot_index = list(snapshot), snapshot_index
        self.log: list[tuple[int, bytes]] = []

    @classmethod
    def snapshot_of(cls, state: Tables) -> "Disk":
        return cls(codec.encode_in_parts(state.snapshot()), state.index)

    def append(self, batch: Batch) -> None:
        self.log.append((batch.last_index, codec.encode(batch)))

    def compact(self, newer: "Disk") -> None:
        if newer.snapshot_index > self.snapshot_index:
            self.snapshot, self.snapshot_index = newer.snapshot, newer.snapshot_index
            self.log = [each for each in self.log if each[0] > self.snapshot_index]

    def entries_after(self, index: int) -> list[bytes]:
        return [entry for at, entry in self.log if at > index]

    def load(self) -> Committed:
        state = Committed()
        for entry in (*self.snapshot, *(entry for _, entry in self.log)):
            state.apply(codec.decode(entry, state))
        return state
