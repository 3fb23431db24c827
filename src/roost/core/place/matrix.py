"""The nodes as arrays, one row for each, oldest first.

It follows the draft's writes, roll-backs included, and `refresh` reads the nodes that they changed.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from roost.core.place.usage import DISK, PORTS, Counts, Usage, renumbered
from roost.model.node import SHORT_OF_DISK, Fingerprint, Node
from roost.state.draft import Draft
from roost.state.table import Follower, Key

Mask = NDArray[np.bool_]
Scores = NDArray[np.float64]

_CACHED_ARRAYS = 256


class Column(NamedTuple):
    """One attribute of every node. `values[0]` is None, for the nodes that lack it.

    A value may remain that no node has any longer.
    """

    codes: NDArray[np.intp]
    values: list[str | None]


class NodeMatrix(Follower[Node]):
    def __init__(self, draft: Draft) -> None:
        self.nodes: list[Fingerprint] = []
        self.row_of: dict[str, int] = {}
        self.capacity: Counts = np.zeros((0, 4), np.int64)
        self.sizes: Scores = np.zeros((2, 0))  # CPU and memory, fit to divide by.
        self.takes_work: Mask = np.zeros(0, np.bool_)
        self.usage = Usage(draft)
        self._lowest_ports: Counts = np.zeros(0, np.int64)
        self._draft = draft
        self._changed: dict[Key, None] = {}  # The nodes that came, went or have a new fingerprint.
        self._newest_index = 0
        self._keeps_order = True  # No node has gone, and each that came is the newest.
        self._columns: dict[str, tuple[Column, dict[str | None, int]]] = {}
        self._verdicts: dict[Hashable, tuple[Mask, Callable[[Fingerprint], bool]]] = {}
        self._masks: dict[Hashable, Mask] = {}
        draft.nodes.followed_by(self)

    @property
    def used(self) -> Counts:
        return self.usage.used

    def follow(self, key: Key, old: Node | None, new: Node | None) -> None:
        if new is None:
            self._keeps_order = False
        elif old is None:
            self._keeps_order &= new.create_index > self._newest_index
            self._newest_index = max(self._newest_index, new.create_index)
        if old is None or new is None or old.fingerprint != new.fingerprint:
            self._changed[key] = None
        elif key not in self._changed:
            self.takes_work[self.row_of[new.id]] = new.takes_work

    def refresh(self) -> "NodeMatrix":
        if self._changed:
            self._reshape()
        self.usage.refresh()
        return self

    def column(self, target: str) -> Column:
        """The values of a reference such as `${meta.rack}`; any other text stands for itself."""
        if not (target.startswith("${") and target.endswith("}")):
            return Column(np.ones(len(self.nodes), np.intp), [None, target])
        if target not in self._columns:
            if len(self._columns) >= _CACHED_ARRAYS:
                self._columns.clear()
            empty = Column(np.zeros(len(self.nodes), np.intp), [None])
            self._columns[target] = empty, {None: 0}
            self._look_up(target, range(len(self.nodes)))
        return self._columns[target][0]

    def where(self, key: Hashable, test: Callable[[Fingerprint], bool]) -> Mask:
        """The nodes that pass a test, which is put to each fingerprint once. Do not write to it."""
        if key not in self._verdicts:
            if len(self._verdicts) >= _CACHED_ARRAYS:
                self._verdicts.clear()
            self._verdicts[key] = np.fromiter(map(test, self.nodes), np.bool_), test
        return self._verdicts[key][0]

    def mask(self, key: Hashable, compute: Callable[[], Mask]) -> Mask:
        """A mask that depends on columns alone, kept until a node changes. Do not write to it."""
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

    def _reshape(self) -> None:
        """Each node keeps its figures, unless it is one of those that changed."""
        changed = list(filter(None, map(self._draft.nodes.get, self._changed)))
        if not self._keeps_order:
            nodes = sorted(self._draft.nodes, key=attrgetter("create_index"))
            former_rows = np.array([self.row_of.get(node.id, -1) for node in nodes], np.int64)
            self.nodes = [node.fingerprint for node in nodes]
            self.row_of = {node.id: row for row, node in enumerate(nodes)}
            self._renumber(former_rows)
        elif came := [node.fingerprint for node in changed if node.id not in self.row_of]:
            former_rows = np.concatenate((np.arange(len(self.nodes)), [-1] * len(came)))
            new_rows = {node.id: row for row, node in enumerate(came, len(self.nodes))}
            self.row_of = self.row_of | new_rows  # A copy, since usage has yet to take them on.
            self.nodes += came
            self._renumber(former_rows)
        rows = [self.row_of[node.id] for node in changed]
        for row, node in zip(rows, changed, strict=True):
            self.nodes[row] = node.fingerprint
            self.capacity[row] = _capacity(node.fingerprint)
            self.takes_work[row] = node.takes_work
            self._lowest_ports[row] = node.fingerprint.min_dynamic_port
        self.sizes = np.maximum(self.capacity[:, :DISK].T, 1.0)
        for target, (column, _) in list(self._columns.items()):
            self._look_up(target, rows)
            if len(column.values) > 2 * len(self.nodes) + 1:  # Most are former ones.
                del self._columns[target]
        for verdicts, test in self._verdicts.values():
            verdicts[rows] = [test(node.fingerprint) for node in changed]
        self._masks.clear()
        self._changed.clear()
        self._keeps_order = True

    def _renumber(self, former_rows: Counts) -> None:
        move = partial(renumbered, former_rows=former_rows)
        self.capacity, self.takes_work = move(self.capacity), move(self.takes_work)
        self._lowest_ports = move(self._lowest_ports)
        for target, (column, code_of) in self._columns.items():
            self._columns[target] = Column(move(column.codes), column.values), code_of
        self._verdicts = {key: (move(mask), test) for key, (mask, test) in self._verdicts.items()}
        self.usage.renumber(self.row_of, former_rows)

    def _look_up(self, target: str, rows: Sequence[int]) -> None:
        (codes, values), code_of = self._columns[target]
        found = [self.nodes[row].lookup(target[2:-1]) for row in rows]
        for value in found:
            if value not in code_of:
                code_of[value] = len(values)
                values.append(value)
        codes[rows] = [code_of[value] for value in found]


def _capacity(node: Fingerprint) -> tuple[int, int, int, int]:
    capacity, ports = node.capacity, node.max_dynamic_port - node.min_dynamic_port + 1
    return capacity.cpu_mhz, capacity.memory_mb, capacity.disk_mb, ports
