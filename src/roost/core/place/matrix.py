"""The nodes as arrays, one row for each, oldest first.

It follows the draft's writes, roll-backs included, and `refresh` reads the nodes that they changed.
"""

from collections.abc import Callable, Hashable, Iterable
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from roost.core.place.usage import PORTS, Counts, Usage, renumbered
from roost.model.node import SHORT_OF_DISK, Fingerprint, Node
from roost.state.draft import Draft
from roost.state.table import Follower, Key

Mask = NDArray[np.bool_]
Scores = NDArray[np.float64]

_CACHED_ARRAYS = 256


class Column(NamedTuple):
    """One attribute of every node. `values[0]` is None, for the nodes that lack it."""

    codes: NDArray[np.intp]
    values: list[str | None]


class NodeMatrix(Follower[Node]):
    def __init__(self, draft: Draft) -> None:
        self.nodes: list[Fingerprint] = []
        self.row_of: dict[str, int] = {}
        self.capacity: Counts = np.zeros((0, 4), np.int64)
        self.takes_work: Mask = np.zeros(0, np.bool_)
        self.usage = Usage(draft)
        self._lowest_ports: Counts = np.zeros(0, np.int64)
        self._draft = draft
        self._changed: set[Key] = set()  # The nodes that came, went or have a new fingerprint.
        self._columns: dict[str, Column] = {}
        self._masks: dict[Hashable, Mask] = {}
        draft.nodes.followed_by(self)

    @property
    def used(self) -> Counts:
        return self.usage.used

    def follow(self, key: Key, old: Node | None, new: Node | None) -> None:
        if old is None or new is None or old.fingerprint != new.fingerprint:
            self._changed.add(key)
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

    def _reshape(self) -> None:
        """Each node keeps its figures, unless it is one of those that changed."""
        nodes = sorted(self._draft.nodes, key=attrgetter("create_index"))
        former_rows = np.array([self.row_of.get(node.id, -1) for node in nodes], np.int64)
        self.nodes = [node.fingerprint for node in nodes]
        self.row_of = {node.id: row for row, node in enumerate(nodes)}
        self.capacity, self.takes_work, self._lowest_ports = (
            renumbered(each, former_rows)
            for each in (self.capacity, self.takes_work, self._lowest_ports)
        )
        for node in filter(None, map(self._draft.nodes.get, self._changed)):
            row = self.row_of[node.id]
            self.capacity[row] = _capacity(node.fingerprint)
            self.takes_work[row] = node.takes_work
            self._lowest_ports[row] = node.fingerprint.min_dynamic_port
        self.usage.renumber(self.row_of, former_rows)
        self._columns.clear()
        self._masks.clear()
        self._changed.clear()


def _capacity(node: Fingerprint) -> tuple[int, int, int, int]:
    capacity, ports = node.capacity, node.max_dynamic_port - node.min_dynamic_port + 1
    return capacity.cpu_mhz, capacity.memory_mb, capacity.disk_mb, ports
