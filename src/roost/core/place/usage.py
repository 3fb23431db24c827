"""What allocations take of each node, and how many of a group each node has.

It follows the draft's writes, roll-backs included: a write takes away what the old row held and
adds what the new one holds. Writes are noted as they come and added up in bulk, so the cost follows
what changed, however full the node or large the group.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import compress, groupby
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from roost.model.allocation import ENDED, Allocation
from roost.state.draft import Draft
from roost.state.table import Follower, Key

Counts = NDArray[np.int64]

CPU, MEMORY, DISK, PORTS = range(4)

_NO_ROOM = (0, 0, 0)
_GROUPS_KEPT = 256
_MOST_NOTED = 10_000
_SIZES = [attrgetter(f"resources.{name}") for name in ("cpu_mhz", "memory_mb", "disk_mb")]
_group_key = attrgetter("job", "group")
# All that is read here, beside whether it has ended. Most writes are reports, and change none.
_counted = attrgetter("node_id", "resources", "ports", "after", "desired")


class Usage(Follower[Allocation]):
    """The arrays have the matrix's rows, and are up to date after `refresh`."""

    def __init__(self, draft: Draft) -> None:
        self.used: Counts = np.zeros((0, 4), np.int64)
        self.stopping: Counts = np.zeros(0, np.int64)  # How many holders were told to stop.
        self._columns = [column.data for column in self.used.T]
        self._draft = draft
        self._row_of: Mapping[str, int] = {}
        self._came: list[Allocation] = []
        self._went: list[Allocation] = []
        # By node: room that a holder and its heir both have.
        self._shared: dict[str, Sequence[int]] = {}
        self._shared_is_stale: set[str] = set()
        self._groups: dict[tuple[str, str], Counts] = {}  # The latest asked for comes last.
        draft.allocations.followed_by(self)

    def follow(self, key: Key, old: Allocation | None, new: Allocation | None) -> None:
        old = old if old and old.observed.status not in ENDED else None
        new = new if new and new.observed.status not in ENDED else None
        if old and new and _counted(old) == _counted(new):
            return
        if old:
            self._went.append(old)
        if new:
            self._came.append(new)
        self._limit_notes()

    def follow_new(self, rows: Mapping[Key, Allocation]) -> None:
        if self._row_of:
            self._came += [each for each in rows.values() if each.observed.status not in ENDED]
            self._limit_notes()

    def refresh(self) -> None:
        self._add_up_notes()
        for node_id in filter(self._row_of.__contains__, self._shared_is_stale):
            row, before = self._row_of[node_id], self._shared.pop(node_id, _NO_ROOM)
            shared = _shared_room(self._draft.holders_on_node[node_id])
            for at in CPU, MEMORY, DISK:
                self._columns[at][row] += before[at] - shared[at]
            if any(shared):
                self._shared[node_id] = shared
        self._shared_is_stale.clear()

    def renumber(self, row_of: Mapping[str, int], former_rows: Counts) -> None:
        """Take on new rows, given the one that each had before, or -1."""
        self._add_up_notes()
        self.used, self._row_of = renumbered(self.used, former_rows), row_of
        self._columns = [column.data for column in self.used.T]
        self.stopping = renumbered(self.stopping, former_rows)
        self._shared = {id: room for id, room in self._shared.items() if id in row_of}
        self._groups.clear()
        for node_id in compress(row_of, (former_rows < 0).tolist()):
            self._came += self._draft.holders_on_node[node_id]
            self._limit_notes()

    def replicas(self, job: str, group: str) -> Counts:
        """The group's live allocations on each node. Do not write to the result."""
        self._add_up_notes()
        found = self._groups.pop((job, group), None)
        if found is None:
            found = np.zeros(len(self.used), np.int64)
            counts, row_of = found.data, self._row_of
            for each in self._draft.holders_in_group[job, group]:
                if each.desired == "run" and each.node_id in row_of:
                    counts[row_of[each.node_id]] += 1
            if len(self._groups) >= _GROUPS_KEPT:
                del self._groups[next(iter(self._groups))]
        self._groups[job, group] = found
        return found

    def _limit_notes(self) -> None:
        if len(self._came) + len(self._went) > _MOST_NOTED:
            self._add_up_notes()

    def _add_up_notes(self) -> None:
        for noted, sign in (self._came, 1), (self._went, -1):
            for key, holders in groupby(noted, _group_key):
                self._add(holders, sign, self._groups.get(key))
            noted.clear()

    def _add(self, holders: Iterable[Allocation], sign: int, replicas: Counts | None) -> None:
        """In plain numbers, since NumPy is no quicker at what must be read from each holder."""
        cpu, memory, disk, ports = self._columns
        row_of, shared = self._row_of, self._shared
        live = None if replicas is None else replicas.data
        for each in holders:
            if (row := row_of.get(each.node_id)) is None:
                continue
            size = each.resources
            cpu[row] += sign * size.cpu_mhz
            memory[row] += sign * size.memory_mb
            disk[row] += sign * size.disk_mb
            for port in each.ports:
                ports[row] += sign * port.count
            if each.desired != "run":
                self.stopping.data[row] += sign
            elif live is not None:
                live[row] += sign
            if each.after or each.node_id in shared:
                self._shared_is_stale.add(each.node_id)


def renumbered(array: NDArray[Any], former_rows: Counts) -> NDArray[Any]:
    """New rows are zero. Each column lies together in memory, since scoring reads one at a time."""
    kept = former_rows >= 0
    result = np.zeros((len(kept), *array.shape[1:]), array.dtype, order="F")
    result[kept] = array[former_rows[kept]]
    return result


def _shared_room(holders: Collection[Allocation]) -> list[int]:
    """One that waits for others here takes their room when they end, so it adds only the excess."""
    shared = list(_NO_ROOM)
    if waiting := [each for each in holders if each.after]:
        unclaimed = {each.id: each for each in holders}
        for each in sorted(waiting, key=attrgetter("create_index")):
            lenders = [unclaimed.pop(holder) for holder in each.after if holder in unclaimed]
            for at, size in enumerate(_SIZES):
                shared[at] += min(size(each), sum(map(size, lenders)))
    return shared
