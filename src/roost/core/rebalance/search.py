"""Finds the moves that leave one group better placed, and makes them on the draft.

The placer says where a replica can run, but its scores cannot say whether to move: they depend on
load, which each move changes, so replicas would chase each other. Instead a move must harm no
spread block and no affinity, and must do one of these:

1. bring the group closer to what a spread block asks;
2. without crowding the group onto fewer nodes, suit an affinity better or crowd it less;
3. where the cluster does not pack, leave the group as it is and level the load of two nodes.

Each lowers a measure that no later kind raises, so the search ends, and nothing is moved back.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Literal

import numpy as np
from msgspec.structs import replace

from roost.core import failures
from roost.core.place import score
from roost.core.place.matrix import Mask, Scores
from roost.core.place.placer import Ask, Placer
from roost.core.place.usage import MEMORY, Counts
from roost.core.slices import Sliced
from roost.core.workspace import Workspace
from roost.model.allocation import Allocation
from roost.model.registration import JobVersion

# Load is first taken only from nodes that stay above the mean, so that none need be refilled.
Levelling = Literal["none", "surplus", "all"]
LEVELLINGS: tuple[Levelling, ...] = ("none", "surplus", "all")

_ALL = slice(None)
_DIGITS = 9  # Gains are rounded, so that a difference in the last bit is no reason to move.


class GroupSearch:
    def __init__(
        self, work: Workspace, version: JobVersion, name: str, replicas: Iterable[Allocation]
    ) -> None:
        self._work = work
        self._placer = Placer(work, version, name)
        self._candidates = candidates = self._placer.candidates
        self.packs, matrix = candidates.packs, candidates.matrix
        self._open = candidates.eligible & ~matrix.rows_mask(failures.avoided(work, version, name))
        self._affinity = score.affinity(matrix, candidates.job, candidates.group).round(_DIGITS)
        self._spreads = candidates.spreads
        self._capacity = np.maximum(matrix.capacity[:, : MEMORY + 1], 1)
        self._used = matrix.used[:, : MEMORY + 1].copy(order="F")
        self._size = candidates.need[: MEMORY + 1]
        self._on_row: defaultdict[int, list[Allocation]] = defaultdict(list)
        self._occupied = np.zeros(len(matrix.nodes), np.bool_)
        for each in replicas:
            self._seat(each)

    def improve(self, levelling: Levelling) -> Sliced[int]:
        """Returns how many moves it made. After any, a new search may find more."""
        if not self._open.any():
            return 0
        moves, untried = 0, self._occupied.copy()
        while (sources := np.flatnonzero(untried & self._occupied)).size:
            yield
            source = self._worst_placed(sources)
            destination = self._destination(source, "none" if self.packs else levelling)
            if destination is None:
                untried[self._no_better_off(source, sources)] = False
            else:
                self._move(source, destination)
                moves += 1
        return moves

    def _worst_placed(self, rows: Counts) -> int:
        leaving_gain = sum(
            (each.leaving_gain()[each.codes[rows]] for each in self._spreads), np.zeros(1)
        )
        crowding, fullness = self._candidates.siblings[rows], self._fullness(rows)
        return _best(rows, leaving_gain, -self._affinity[rows], crowding, fullness)

    def _no_better_off(self, source: int, rows: Counts) -> Counts:
        """Those of the nodes from which nothing can move if nothing can from `source`."""
        candidates = self._candidates
        traits = (
            candidates.siblings,
            self._affinity,
            *(each.codes for each in candidates.counted_rules),
        )
        alike = np.all([each[rows] == each[source] for each in traits], axis=0)
        if not self.packs:
            for change in (0, -1):
                alike &= self._fullness(rows, change) <= self._fullness(np.array([source]), change)
        return rows[alike]

    def _destination(self, source: int, levelling: Levelling) -> int | None:
        siblings = self._candidates.siblings
        liking = self._affinity - self._affinity[source]
        harmless = self._open & (liking >= 0)
        harmless[source] = False
        evening = np.zeros(len(harmless))
        for each in self._spreads:
            gains = each.gains(source).round(_DIGITS)
            harmless &= gains >= 0
            evening += gains
        thinning = siblings[source] - 1 - siblings
        better = (liking > 0) | (thinning > 0)
        if levelling != "none":
            better |= self._levels(source, levelling)
        wanted = harmless & ((evening > 0) | (better & (thinning >= 0)))
        if not wanted.any():
            return None
        merits = self._placer.merits(Ask.to_move(self._on_row[source][-1]))
        rows = np.flatnonzero(wanted & (merits > -np.inf))
        if not rows.size:
            return None
        return _best(rows, evening[rows], liking[rows], thinning[rows], merits[rows])

    def _levels(self, source: int, levelling: Levelling) -> Mask:
        """Nodes under the mean that would be no fuller with the replica than `source` without."""
        now, without = self._fullness(_ALL), self._fullness(np.array([source]), -1)[0]
        mean = (self._open @ self._used / (self._open @ self._capacity)).max()
        gives = without >= mean if levelling == "surplus" else now[source] > mean
        if not (gives and without < now[source]):
            return np.zeros_like(self._open)
        levels: Mask = (now < mean) & (self._fullness(_ALL, 1) <= without)
        return levels

    def _fullness(self, rows: Counts | slice, replicas: int = 0) -> Scores:
        """The share in use of each node's scarcer resource, with so many replicas more."""
        shares = (self._used[rows] + replicas * self._size) / self._capacity[rows]
        fullness: Scores = np.maximum(shares[:, 0], shares[:, 1])
        return fullness

    def _move(self, source: int, destination: int) -> None:
        work, replica = self._work, self._on_row[source].pop()
        self._occupied[source] = bool(self._on_row[source])
        node = self._candidates.matrix.nodes[destination]
        spot = self._placer.place(Ask.to_move(replica, node.id)._replace(overlaps=False))
        if spot is None:
            raise RuntimeError(f"the placer offered node {node.name}, and then refused it")
        # Two writes, since the tables count on a row's node never changing.
        work.delete(work.allocations, replica)
        moved = replace(replica, node_id=node.id, ports=spot.ports, volumes=spot.volumes)
        self._seat(work.put(work.allocations, moved))
        self._used[source] -= self._size
        self._used[destination] += self._size

    def _seat(self, replica: Allocation) -> None:
        row = self._candidates.matrix.row_of[replica.node_id]
        self._on_row[row].append(replica)
        self._occupied[row] = True


def _best(rows: Counts, *measures: Scores | Counts) -> int:
    """The row that is highest by the first measure, then the next; of equals, the oldest node."""
    leading = np.ones(len(rows), np.bool_)
    for each in measures:
        values = np.where(leading, each, -np.inf)
        leading = values == values.max()
    return int(rows[leading.argmax()])
