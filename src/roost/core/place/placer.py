"""Places one group's allocations, one after another.

Every node is scored once. After that a placement is an argmax and a new score for the one node
that it changed. A placer is good until something else writes an allocation or a node.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from roost.core.place import score
from roost.core.place.census import Census, distinct_rules, spread_rules
from roost.core.place.constraints import admitted
from roost.core.place.demand import Demand
from roost.core.place.explain import explain
from roost.core.place.matrix import CPU, MEMORY, Counts, NodeMatrix, Scores
from roost.core.workspace import Workspace
from roost.model.allocation import Allocation
from roost.model.evaluation import Shortfall
from roost.model.job import Group
from roost.model.node import Fingerprint
from roost.model.registration import JobVersion
from roost.model.resources import PortLease, Resources


class Spot(NamedTuple):
    node: Fingerprint
    resources: Resources
    ports: tuple[PortLease, ...]
    score: float


class Placer:
    def __init__(self, work: Workspace, version: JobVersion, group_name: str) -> None:
        self.full = False  # No node has room, unless a slot brings its own.
        self._work = work
        self._job = job = version.spec
        self._group = group = _group(version, group_name)
        self._matrix = matrix = work.matrix.refresh()
        self._demand = demand = Demand.of(group)
        self._candidates = admitted(matrix, job, group) & matrix.takes_work
        self._affinity = score.affinity(matrix, job, group)

        # The static ports are one more resource: a node has the set of them once.
        self._port_holders = {
            holder.id: holder
            for port in demand.exclusive_ports
            for holder in work.holders_of_port[port.value]
        }
        taken = _per_node(matrix, _rows(matrix, self._port_holders.values()))
        self._free: Counts = np.column_stack((matrix.capacity - matrix.used, 1 - taken))
        size, static = demand.resources, int(bool(demand.exclusive_ports))
        self._needs = (size.cpu_mhz, size.memory_mb, size.disk_mb, len(demand.ports), static)
        self._need: Counts = np.array(self._needs, np.int64)

        live = [each for each in work.relevant[version.job] if each.live]
        rows = _rows(matrix, (each for each in live if each.group == group_name))
        self._siblings = _per_node(matrix, rows)
        self._distinct = list(distinct_rules(matrix, job, group))
        self._censuses: list[Census] = [*self._distinct]
        self._censuses += spread_rules(matrix, job, group, self._candidates)
        for census in self._censuses:
            census.add_all(_rows(matrix, live) if census.whole_job else rows)
        self._scores = self._score_all()

    def place(self, leaving: Sequence[Allocation] = (), avoid: str = "") -> Spot | None:
        """Take a spot for one allocation, which may use the room of those `leaving` its slot."""
        if not leaving:
            best = self._best(avoid)
            self.full = best is None
            return self._take(*best, self._need) if best else None

        credits = self._credits(leaving)
        replaced = _rows(self._matrix, (each for each in leaving if each.live))
        self._lend(credits, replaced, 1)
        best = self._best(avoid)
        if best is None:
            self._lend(credits, replaced, -1)
            return None
        self._lend(credits, (), -1)  # The room is not free for anyone else until they have ended.
        self.full = False
        return self._take(*best, np.maximum(self._need - credits.get(best[0], 0), 0))

    def explain(self) -> Shortfall:
        short = self._free < self._need
        holders = list(self._port_holders.values())
        return explain(
            self._work, self._job, self._group, self._demand, self._distinct, short, holders
        )

    def _best(self, avoid: str) -> tuple[int, float] | None:
        scores = self._scores
        for census in self._censuses:
            scores = scores + census.terms()[census.codes]
        if avoid and (row := self._matrix.row_of.get(avoid)) is not None:
            scores = scores.copy()
            scores[row] -= score.JUST_FAILED_PENALTY
        if not len(scores):
            return None
        row = int(scores.argmax())
        best = scores.item(row)
        return None if best == -np.inf else (row, best)

    def _take(self, row: int, best: float, amounts: Counts) -> Spot:
        self._free[row] -= amounts
        self._count(row, 1)
        node, demand = self._matrix.nodes[row], self._demand
        ports = demand.lease_ports(self._work, node, self._work.random) if demand.ports else ()
        return Spot(node, demand.resources, ports, best)

    def _credits(self, leaving: Sequence[Allocation]) -> dict[int, Counts]:
        credits: dict[int, Counts] = {}
        for each in leaving:
            row = self._matrix.row_of.get(each.node_id)
            promised = any(w.node_id == each.node_id for w in self._work.waiting_on[each.id])
            if row is not None and not promised:
                credits[row] = credits.get(row, 0) + self._room_of(each)
        return credits

    def _room_of(self, holder: Allocation) -> Counts:
        size, static = holder.resources, holder.id in self._port_holders
        return np.array((size.cpu_mhz, size.memory_mb, size.disk_mb, 0, static), np.int64)

    def _lend(self, credits: dict[int, Counts], replaced: Sequence[int], sign: int) -> None:
        for row, amounts in credits.items():
            self._free[row] += sign * amounts
            self._rescore(row)
        for row in replaced:
            self._count(row, -sign)

    def _count(self, row: int, change: int) -> None:
        self._siblings[row] += change
        for census in self._censuses:
            census.add(row, change)
        self._rescore(row)

    def _score_all(self) -> Scores:
        left = self._free - self._need
        capacity = np.maximum(self._matrix.capacity, 1)
        shares = left[:, CPU] / capacity[:, CPU], left[:, MEMORY] / capacity[:, MEMORY]
        scores = score.fit(*shares, self._siblings, self._group.count) + self._affinity
        return np.where(self._candidates & (left >= 0).all(axis=1), scores, -np.inf)

    def _rescore(self, row: int) -> None:
        """`_score_all` for one node, in plain numbers, which is ten times quicker than slices."""
        left = [
            free - need for free, need in zip(self._free[row].tolist(), self._needs, strict=True)
        ]
        if min(left) < 0 or not self._candidates[row]:
            self._scores[row] = -np.inf
            return
        capacity = self._matrix.nodes[row].capacity
        shares = left[CPU] / max(capacity.cpu_mhz, 1), left[MEMORY] / max(capacity.memory_mb, 1)
        fit = score.fit(*shares, self._siblings.item(row), self._group.count)
        self._scores[row] = fit + self._affinity.item(row)


def misplaced(
    work: Workspace, version: JobVersion, group_name: str, older: Sequence[Allocation]
) -> set[str]:
    """The ids of those that `version` would not allow where they are. Earlier ones keep a place."""
    matrix, job, group = work.matrix.refresh(), version.spec, _group(version, group_name)
    allowed = admitted(matrix, job, group)
    rules = list(distinct_rules(matrix, job, group))
    settled = [
        each
        for each in (work.relevant[version.job] if rules else ())
        if each.live and each.job_index == version.create_index and not each.canary
    ]
    for rule in rules:
        rule.add_all(_rows(matrix, (a for a in settled if rule.whole_job or a.group == group_name)))
    found = set()
    for each in older:
        row = matrix.row_of[each.node_id]
        if allowed[row] and all(rule.admits(row) for rule in rules):
            for rule in rules:
                rule.add(row, 1)
        else:
            found.add(each.id)
    return found


def _group(version: JobVersion, name: str) -> Group:
    return next(each for each in version.spec.groups if each.name == name)


def _rows(matrix: NodeMatrix, allocations: Iterable[Allocation]) -> list[int]:
    row_of = matrix.row_of
    return [row_of[each.node_id] for each in allocations if each.node_id in row_of]


def _per_node(matrix: NodeMatrix, rows: list[int]) -> Counts:
    return np.bincount(np.array(rows, np.intp), minlength=len(matrix.nodes)).astype(np.int64)
