"""What every stage of the core works on."""

from random import Random

from roost.core.place.matrix import NodeMatrix
from roost.state.draft import Draft
from roost.state.tables import Tables


class Workspace(Draft):
    def __init__(self, committed: Tables, random: Random) -> None:
        super().__init__(committed)
        self.random = random
        self.matrix = NodeMatrix(self)

    def new_id(self) -> str:
        """Shaped like a UUID, as Nomad's clients expect. An id is never a secret."""
        digits = self.random.getrandbits(128).to_bytes(16).hex()
        return f"{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:]}"
