"""The nodes as arrays, one row for each, oldest first.

It follows the draft's writes, roll-backs included, but only notes which nodes they touched.
`refresh` then adds up those nodes' allocations afresh, so no figure is ever adjusted by hand.
"""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from roost.model.allocation import Allocation
from roost.model.node import SHORT_OF_DISK, Fingerprint, Node
from roost.state.draft import Draft
from roost.state.table import Follower, Key

Mask = NDArray[np.bool_]
Counts = NDArray[np.int64]
Scores = NDArray[np.float64]

CPU, MEMORY, DISK, PORTS = range(4)
_NO_LOAD = (0, 0, 0, 0)
_CACHED_ARRAYS = 256


class Column(NamedTuple):
    """One attribute of every node. `values[0]` is None, for the nodes that lack it."""

    codes: NDArray[np.intp]
    values: list[str | None]


class NodeMatrix:
    def __init__(self, draft: Draft) -> None:
        self.nodes: list[Fingerprint] = []
        self.row_of: dict[str, int] = {}
        self.capacity: Counts = np.zeros((0, 4), np.int64)
        self.used: Counts = np.zeros((0, 4), np.int64)
        self.takes_work: Mask = np.zeros(0, np.bool_)
        self._lowest_ports: Counts = np.zeros(0, np.int64)
        self._draft = draft
        self._loads: dict[str, tuple[int, int, int, int]] = {}
        self._touched: set[str] = set()
        self._reshaped = True
        self._columns: dict[str, Column] = {}
        self._masks: dict[Hashable, Mask] = {}
        draft.nodes.followed_by(_NodeFollower(self))
        draft.allocations.followed_by(_LoadFollower(self._touched))

    def refresh(self) -> "NodeMatrix":
        draft = self._draft
        for node_id in self._touched:
            if holders := draft.holders_on_node[node_id]:
                self._loads[node_id] = _load(holders)
            else:
                self._loads.pop(node_id, None)
        if self._reshaped:
            self._rebuild()
        elif known := [each for each in self._touched if each in self.row_of]:
            rows = np.array([self.row_of[each] for each in known], np.intp)
            self.used[rows] = [self._loads.get(each, _NO_LOAD) for each in known]
        self._touched.clear()
        return self

    def column(self, target: str) -> Column:
        """The values of a reference such as `${meta.rack}`; any other text stands for itself."""
        if not (target.startswith("${") and target.endswith("}")):
            return Column(np.ones(len(self.nodes), np.intp), [None, target])
        if target not in self._columns:
            if len(self._columns) >= _CACHED_ARRAYS:
                self._columns.clear()
            seen: dict[str | None, int] = {None: 0}
            codes = [seen.setdefault(node.lookup(target[2:-1]), len(seen)) for node in self.nodes]
            self._columns[target] = Column(np.array(codes, np.intp), list(seen))
        return self._columns[target]

    def mask(self, key: Hashable, compute: Callable[[], Mask]) -> Mask:
        """A mask that depends on fingerprints alone, kept until one changes. Do not write to it."""
        if key not in self._masks:
            if len(self._masks) >= _CACHED_ARRAYS:
                self._masks.clear()
            self._masks[key] = compute()
        return self._masks[key]

    def count_in_dynamic_range(self, ports: Iterable[int]) -> Counts:
        """For each node, how many of these ports lie among those that it gives out."""
        ordered = np.array(sorted(ports), np.int64)
        lowest, span = self._lowest_ports, self.capacity[:, PORTS]
        return np.searchsorted(ordered, lowest + span) - np.searchsorted(ordered, lowest)

    def short_of_disk(self) -> Mask:
        """The nodes that take no work for that reason alone."""
        idle = (self._draft.nodes[self.nodes[row].id] for row in np.flatnonzero(~self.takes_work))
        return self.rows_mask(each.id for each in idle if each.unavailability == SHORT_OF_DISK)

    def rows_mask(self, node_ids: Iterable[str]) -> Mask:
        mask = np.zeros(len(self.nodes), np.bool_)
        mask[[self.row_of[each] for each in node_ids if each in self.row_of]] = True
        return mask

    def _rebuild(self) -> None:
        nodes = sorted(self._draft.nodes, key=lambda node: node.create_index)
        self.nodes = [node.fingerprint for node in nodes]
        self.row_of = {node.id: row for row, node in enumerate(nodes)}
        self.capacity = _by_column([_capacity(each) for each in self.nodes])
        self.used = _by_column([self._loads.get(node.id, _NO_LOAD) for node in nodes])
        self.takes_work = np.array([node.takes_work for node in nodes], np.bool_)
        self._lowest_ports = np.array([each.min_dynamic_port for each in self.nodes], np.int64)
        self._columns.clear()
        self._masks.clear()
        self._reshaped = False

    def note_node(self, old: Node | None, new: Node | None) -> None:
        if old is None or new is None or old.fingerprint != new.fingerprint:
            self._reshaped = True
        elif not self._reshaped:
            self.takes_work[self.row_of[new.id]] = new.takes_work


class _NodeFollower(Follower[Node]):
    def __init__(self, matrix: NodeMatrix) -> None:
        self._matrix = matrix

    def follow(self, key: Key, old: Node | None, new: Node | None) -> None:
        self._matrix.note_node(old, new)


class _LoadFollower(Follower[Allocation]):
    def __init__(self, touched: set[str]) -> None:
        self._touched = touched

    def follow(self, key: Key, old: Allocation | None, new: Allocation | None) -> None:
        if old and new and (old.ended, old.after) == (new.ended, new.after):
            return  # Its node, size and ports never change, and most writes are reports.
        if either := new or old:
            self._touched.add(either.node_id)

    def follow_new(self, rows: Mapping[Key, Allocation]) -> None:
        self._touched.update([each.node_id for each in rows.values()])


def _by_column(rows: list[tuple[int, int, int, int]]) -> Counts:
    """Each resource lies together in memory, since scoring reads one at a time."""
    return np.asfortranarray(np.array(rows, np.int64).reshape(-1, 4))


def _capacity(node: Fingerprint) -> tuple[int, int, int, int]:
    capacity, ports = node.capacity, node.max_dynamic_port - node.min_dynamic_port + 1
    return capacity.cpu_mhz, capacity.memory_mb, capacity.disk_mb, ports


def _load(holders: Collection[Allocation]) -> tuple[int, int, int, int]:
    """One that waits for others here takes their room when they end, so it adds only the excess."""
    cpu = memory = disk = ports = 0
    for each in holders:
        size = each.resources
        cpu += size.cpu_mhz
        memory += size.memory_mb
        disk += size.disk_mb
        for port in each.ports:
            ports += port.count
    if waiting := [each for each in holders if each.after]:
        unclaimed = {each.id: each.resources for each in holders}
        for each in sorted(waiting, key=lambda each: each.create_index):
            lent = [unclaimed.pop(holder) for holder in each.after if holder in unclaimed]
            cpu -= min(each.resources.cpu_mhz, sum(size.cpu_mhz for size in lent))
            memory -= min(each.resources.memory_mb, sum(size.memory_mb for size in lent))
            disk -= min(each.resources.disk_mb, sum(size.disk_mb for size in lent))
    return cpu, memory, disk, ports
