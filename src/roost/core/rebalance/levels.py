"""How full the nodes are as a search moves replicas, and which moves would level them."""

from collections.abc import Hashable
from typing import Literal

import numpy as np

from roost.core.place.matrix import Mask, NodeMatrix, Scores
from roost.core.place.usage import MEMORY, Counts

# Load is first taken only from nodes that stay above the mean, so that none need be refilled.
Levelling = Literal["none", "surplus", "all"]
LEVELLINGS: tuple[Levelling, ...] = ("none", "surplus", "all")

Size = tuple[int, int]  # CPU and memory.


class Levels:
    def __init__(self, matrix: NodeMatrix) -> None:
        self._capacity = np.maximum(matrix.capacity[:, : MEMORY + 1], 1)
        self._used = matrix.used[:, : MEMORY + 1].copy(order="F")
        self._sets: dict[bytes, Mask] = {}
        self._bounds: dict[Hashable, tuple[float, float]] = {}  # Until the next move.

    def shared(self, nodes: Mask) -> Mask:
        """One array for all the groups that may use the same nodes, which then share answers."""
        return self._sets.setdefault(nodes.tobytes(), nodes)

    def move(self, size: Size, source: int, destination: int) -> None:
        self._used[source] -= size
        self._used[destination] += size
        self._bounds.clear()

    def fullness(self, rows: Counts | slice, size: Size = (0, 0), replicas: int = 0) -> Scores:
        """The share in use of each node's scarcer resource, with so many replicas more."""
        cpu, memory = (
            (self._used[rows, at] + replicas * size[at]) / self._capacity[rows, at] for at in (0, 1)
        )
        fullness: Scores = np.maximum(cpu, memory)
        return fullness

    def can_give(self, nodes: Mask, size: Size, source: int, levelling: Levelling) -> bool:
        """Whether `takers` has any for a replica that leaves the source, which is too full."""
        if levelling == "none":
            return False
        mean, emptiest = self._bounds_of(nodes, size)
        now, without = self._of_one(source, (0, 0)), self._of_one(source, size)
        is_too_full = without >= mean if levelling == "surplus" else now > mean
        return is_too_full and emptiest <= without < now

    def takers(self, nodes: Mask, size: Size, source: int) -> Mask:
        """Nodes under the mean that would be no fuller with the replica than `source` without."""
        mean, _ = self._bounds_of(nodes, size)
        return self._once_taken(nodes, size, mean) <= self._of_one(source, size)

    def _bounds_of(self, nodes: Mask, size: Size) -> tuple[float, float]:
        """The mean, and the least that a node under it would be left at by taking a replica."""
        if (key := (id(nodes), size)) not in self._bounds:
            mean = (nodes @ self._used / np.maximum(nodes @ self._capacity, 1)).max()
            self._bounds[key] = mean, self._once_taken(nodes, size, mean).min(initial=np.inf)
        return self._bounds[key]

    def _once_taken(self, nodes: Mask, size: Size, mean: float) -> Scores:
        is_under = nodes & (self.fullness(slice(None)) < mean)
        return np.where(is_under, self.fullness(slice(None), size, 1), np.inf)

    def _of_one(self, row: int, less: Size) -> float:
        used, capacity = self._used[row].tolist(), self._capacity[row].tolist()
        share: float = max((used[0] - less[0]) / capacity[0], (used[1] - less[1]) / capacity[1])
        return share
