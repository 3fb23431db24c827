"""The least that an allocation needs before it is worth trying to place."""

from typing import NamedTuple

import numpy as np

from roost.core.place.candidates import Candidates
from roost.core.place.preemption import may_preempt
from roost.core.place.usage import PORTS
from roost.core.workspace import Workspace


class Room(NamedTuple):
    """It holds until a node changes."""

    size: tuple[int, ...]  # CPU, memory and disk.
    nodes: bytes  # A mask of those that admit it.
    job_type: str
    priority: int

    @classmethod
    def of(cls, candidates: Candidates, priority: int) -> "Room":
        size = tuple(candidates.need[:PORTS].tolist())
        return cls(size, candidates.eligible.tobytes(), candidates.job.type, priority)

    def is_free(self, work: Workspace) -> bool:
        """Whether one of its nodes has that much, or might have after an eviction."""
        if may_preempt(work, self.job_type, self.priority):
            return True
        matrix = work.matrix.refresh()
        roomy = (matrix.capacity[:, :PORTS] - matrix.used[:, :PORTS] >= self.size).all(axis=1)
        return bool((roomy & np.frombuffer(self.nodes, np.bool_)).any())
