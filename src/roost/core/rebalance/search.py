"""Finds the moves that leave one group better placed, and makes them on the draft.

The placer says where a replica can run, but its scores cannot say whether to move: they depend on
load, which each move changes, so replicas would chase each other. Instead a move must harm no
spread block and no affinity, and must do one of these:

1. bring the group closer to what a spread block asks;
2. suit an affinity better, or else crowd the group less;
3. where the cluster does not pack, leave the group as it is and level the load of two nodes.

Each lowers a measure that no later kind raises, so the search ends, and nothing is moved back.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from roost.core import failures
from roost.core.place import score
from roost.core.place.candidates import packs
from roost.core.place.constraints import admitted
from roost.core.place.matrix import Mask, Scores
from roost.core.place.placer import Ask, Placer
from roost.core.place.usage import Counts
from roost.core.rebalance.levels import Levelling, Levels
from roost.core.slices import Sliced
from roost.core.workspace import Workspace
from roost.model.allocation import Allocation

_DIGITS = 9  # Gains are rounded, so that a difference in the last bit is no reason to move.


class GroupSearch:
    """One group through all the rounds of a search. Most rounds need not ask the placer."""

    def __init__(self, work: Workspace, levels: Levels, replicas: Sequence[Allocation]) -> None:
        self.work, self.levels, self.replicas = work, levels, replicas
        first = replicas[0]
        self.version = work.versions[first.job_index]
        self.group, job = self.version.group(first.group), self.version.spec
        self.size = first.resources.cpu_mhz, first.resources.memory_mb
        self.packs = packs(work, job)
        self._has_wishes = job.spreads or self.group.spreads or score.affinities(job, self.group)
        # It wants no move of the first two kinds, whatever room there may be.
        self._is_content = self._is_apart()
        self._rows = {work.matrix.row_of[each.node_id] for each in replicas}

    @cached_property
    def open(self) -> Mask:
        """The nodes that it may move to."""
        matrix, avoided = (
            self.work.matrix,
            failures.avoided(self.work, self.version, self.group.name),
        )
        nodes = admitted(matrix, self.version.spec, self.group) & matrix.takes_work
        return self.levels.shared(nodes & ~matrix.rows_mask(avoided) if avoided else nodes)

    def improve(self, levelling: Levelling) -> Sliced[int]:
        """Returns how many moves it made. After any, another round may find more."""
        levelling = "none" if self.packs else levelling
        if self._is_content and not any(self.can_level(row, levelling) for row in self._rows):
            return 0
        turn = _Turn(self)
        moves = yield from turn.play(levelling)
        self._rows = set(turn.rows.tolist())
        self._is_content = self._is_apart() or not (moves or turn.lacked_room)
        return moves

    def can_level(self, row: int, levelling: Levelling) -> bool:
        return levelling != "none" and self.levels.can_give(self.open, self.size, row, levelling)

    def _is_apart(self) -> bool:
        """Whether it asks for no more than a node for each replica, and has that."""
        own = self.work.holders_in_group[self.version.job, self.group.name]
        nodes = [each.node_id for each in own if each.live]
        return not self._has_wishes and len(set(nodes)) == len(nodes)


class _Turn:
    """A group's moves in one round."""

    def __init__(self, search: GroupSearch) -> None:
        self._search, self._levels = search, search.levels
        self._work = work = search.work
        self._placer = Placer(work, search.version, search.group.name)
        self._candidates = candidates = self._placer.candidates
        affinity = score.affinity(candidates.matrix, candidates.job, candidates.group)
        self._affinity = affinity.round(_DIGITS)
        self._spreads = candidates.spreads
        self._on_row: defaultdict[int, list[Allocation]] = defaultdict(list)
        self._occupied = np.zeros(len(affinity), np.bool_)
        self.lacked_room = False  # For a move of the first two kinds.
        for each in search.replicas:
            self._seat(work.allocations[each.id])

    @property
    def rows(self) -> Counts:
        return np.flatnonzero(self._occupied)

    def play(self, levelling: Levelling) -> Sliced[int]:
        moves, untried = 0, self._occupied.copy()
        while (sources := np.flatnonzero(untried & self._occupied)).size:
            yield
            source = self._worst_placed(sources)
            destination = self._destination(source, levelling)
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
        crowding, fullness = self._candidates.siblings[rows], self._levels.fullness(rows)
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
        for change in () if candidates.packs else (0, -1):
            fullness = self._levels.fullness(rows, self._search.size, change)
            alike &= fullness <= fullness[rows == source]
        return rows[alike]

    def _destination(self, source: int, levelling: Levelling) -> int | None:
        search, siblings = self._search, self._candidates.siblings
        liking = self._affinity - self._affinity[source]
        harmless = search.open & (liking >= 0)
        harmless[source] = False
        evening = np.zeros(len(harmless))
        for each in self._spreads:
            gains = each.gains(source).round(_DIGITS)
            harmless &= gains >= 0
            evening += gains
        thinning = siblings[source] - 1 - siblings
        better = harmless & ((evening > 0) | (liking > 0) | (thinning > 0))
        wanted = better
        if search.can_level(source, levelling):
            takers = self._levels.takers(search.open, search.size, source)
            wanted = better | (harmless & takers & (thinning >= 0))
        if not wanted.any():
            return None
        merits = self._placer.merits(Ask.to_move(self._on_row[source][-1]))
        rows = np.flatnonzero(wanted & (merits > -np.inf))
        if not rows.size:
            self.lacked_room |= bool(better.any())
            return None
        return _best(rows, evening[rows], liking[rows], thinning[rows], merits[rows])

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
        self._levels.move(self._search.size, source, destination)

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
