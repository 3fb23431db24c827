"""The server's disk: a snapshot and the commits since, in the stored format."""

from collections.abc import Iterable

from roost.state import codec
from roost.state.committed import Committed
from roost.state.tables import Batch, Tables


class Disk:
    def __init__(self, entries: Iterable[bytes] = ()) -> None:
        self._entries = list(entries)

    @classmethod
    def snapshot_of(cls, state: Tables) -> "Disk":
        return cls(codec.encode_in_parts(state.snapshot()))

    def append(self, batch: Batch) -> None:
        self._entries.append(codec.encode(batch))

    def load(self) -> Committed:
        state = Committed()
        for entry in self._entries:
            state.apply(codec.decode(entry, state))
        return state
