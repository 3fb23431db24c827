"""What every stage of the core works on."""

from itertools import islice
from random import Random

from roost.core.place.matrix import NodeMatrix
from roost.core.slices import Sliced
from roost.state.draft import Draft
from roost.state.tables import Batch, Tables

_ROWS_PER_SLICE = 200


class Workspace(Draft):
    def __init__(self, committed: Tables, random: Random) -> None:
        super().__init__(committed)
        self.random = random
        self.matrix = NodeMatrix(self)

    def load(self, snapshot: Batch) -> Sliced[None]:
        """Make an empty one a private copy of the cluster."""
        for name, rows in snapshot.rows.items():
            remaining = iter(rows.items())
            while some := dict(islice(remaining, _ROWS_PER_SLICE)):
                self.by_name[name].insert(some)
                yield
        self.index = snapshot.last_index

    def new_id(self) -> str:
        """Shaped like a UUID, as Nomad's clients expect. An id is never a secret."""
        digits = self.random.getrandbits(128).to_bytes(16).hex()
        return f"{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:]}"
