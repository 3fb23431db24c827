"""The nodes as one group sees them: which admit it, what each has free, and how each scores."""

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from math import inf
from typing import Any

import numpy as np

from roost.core import failures
from roost.core.network.conflicts import taken_ports
from roost.core.place import score
from roost.core.place.constraints import admitted
from roost.core.place.demand import Demand
from roost.core.place.matrix import Scores
from roost.core.place.spread_counts import CountedRule, distinct_rules, spread_rules
from roost.core.place.usage import CPU, MEMORY, PORTS, Counts
from roost.core.workspace import Workspace
from roost.model.allocation import Allocation
from roost.model.job import Job
from roost.model.registration import JobVersion

_STATIC = PORTS + 1
_ALL = slice(None)
_FEW = 16  # So many are placed sooner one by one than NumPy can start.


class Candidates:
    def __init__(self, work: Workspace, version: JobVersion, group_name: str) -> None:
        self.work = work
        self.job = job = version.spec
        self.group = group = version.group(group_name)
        self._total = max(group.count, 1)
        self.matrix = matrix = work.matrix.refresh()
        self.demand = demand = Demand.of(group)
        self.eligible = admitted(matrix, job, group) & matrix.takes_work
        self.bias = score.affinity(matrix, job, group)
        if avoided := failures.avoided(work, version, group_name):
            self.bias[matrix.rows_mask(avoided)] -= score.KEEPS_FAILING
        self.packs = packs(work, job)

        self.port_holders = {each.id: each for each in demand.port_holders(work, matrix)}
        self.free: Counts = np.empty((len(matrix.nodes), _STATIC + 1), np.int64, order="F")
        np.subtract(matrix.capacity, matrix.used, out=self.free[:, :_STATIC])
        self.free[:, _STATIC] = 1
        for row in self.rows(self.port_holders.values()):
            self.free[row, _STATIC] -= 1
        if mapped := demand.mapped_ports:
            served = matrix.where(("serves", mapped), lambda node: any(taken_ports(node, mapped)))
            self.free[:, _STATIC] -= served
        if demand.ports and (work.publications or demand.ingress_ports):
            self.free[:, PORTS] -= matrix.count_in_dynamic_range(
                {
                    *(n for each in work.publications for n in each.span.numbers),
                    *demand.ingress_ports,
                }
            )
        self._needs = demand.amounts
        self.need: Counts = np.array(self._needs, np.int64)

        self.siblings = matrix.usage.replicas(version.job, group_name).copy()
        # Without those that a successor will relieve, so that an update ends evenly spread.
        self.staying = self.siblings.copy()
        self._relieved = _relieved(work, version.job, group_name)
        for row in self.rows(self._relieved.values()):
            self.staying[row] -= 1
        self.distinct = list(distinct_rules(matrix, job, group))
        for rule in self.distinct:
            rule.add_all(_of_whole_job(work, version.job) if rule.whole_job else self.siblings)
        self.spreads = list(spread_rules(matrix, job, group, self.eligible))
        for spread in self.spreads:
            spread.add_all(self.staying)
        self.counted_rules: list[CountedRule] = [*self.distinct, *self.spreads]
        self._is_service = job.type == "service"
        self._weight = score.TIE_BREAK if self.spreads or score.affinities(job, group) else 1.0
        self.scores = self._score(_ALL)
        # The same memory again, for single numbers, which NumPy is slow at.
        self._free_of = [column.data for column in self.free.T]
        self._drawn = [each for each in zip(self._free_of, self._needs, strict=True) if each[1]]
        self._siblings_of, self._staying_of = self.siblings.data, self.staying.data
        self._score_of: Any = self.scores.data

    def rows(self, allocations: Iterable[Allocation]) -> list[int]:
        row_of = self.matrix.row_of
        return [row for each in allocations if (row := row_of.get(each.node_id)) is not None]

    def room_of(self, holder: Allocation) -> tuple[int, ...]:
        size, static = holder.resources, holder.id in self.port_holders
        return size.cpu_mhz, size.memory_mb, size.disk_mb, 0, static

    def lacking(self, row: int) -> Counts:
        lacking: Counts = self.need - self.free[row]
        return lacking

    def take(self, row: int, amounts: Counts | None = None) -> None:
        """All that an allocation needs, unless `amounts` says otherwise."""
        if amounts is None:
            for column, amount in self._drawn:
                column[row] -= amount
        else:
            self.free[row] -= amounts
        self._count(row, 1, 1)

    def take_best(self, most: int) -> tuple[list[int], list[float]]:
        """The rows and scores of the best node, taken `most` times. Not for counted rules."""
        if most > _FEW:
            return self._take_in_bulk(most)
        rows: list[int] = []
        scores: list[float] = []
        while (
            len(rows) < most and (best := self._score_of[row := self.scores.argmax().item()]) > -inf
        ):
            self.take(row)
            rows.append(row)
            scores.append(best)
        return rows, scores

    def _take_in_bulk(self, most: int) -> tuple[list[int], list[float]]:
        """A node's score depends only on how many it has taken, and one whose score rises wins
        again at once. So turns go by the lowest score that their node has had until then.
        """
        cut = max(len(self.scores) - most, 0)
        rows = np.flatnonzero(self.scores >= np.partition(self.scores, cut)[cut])
        rows = np.sort(rows[np.argsort(-self.scores[rows], kind="stable")[:most]])
        depth = 2  # Turns scored for each node. It grows until none takes them all.
        while True:
            scores = self._score(rows[:, np.newaxis], np.arange(depth))
            ranks = np.minimum.accumulate(scores, axis=1).ravel()
            turns = np.argsort(-ranks, kind="stable")[:most]
            turns = turns[ranks[turns] > -np.inf]
            taken = np.bincount(turns // depth, minlength=len(rows))
            if depth >= most or taken.max(initial=0) < depth:
                break
            rows, depth = rows[taken > 0], 4 * depth
        self.free[rows] -= np.outer(taken, self.need)
        self.siblings[rows] += taken
        self.staying[rows] += taken
        self.scores[rows] = self._score(rows)
        return rows[turns // depth].tolist(), scores.ravel()[turns].tolist()

    def lend(self, room: Mapping[int, Counts], sign: int) -> None:
        """Add room to some nodes; with a sign of -1, undo that."""
        for row, amounts in room.items():
            self.free[row] += sign * amounts
            self._rescore(row)

    def count_out(self, replicas: Sequence[Allocation], at_once: bool, sign: int = 1) -> None:
        """They will go. Unless they do so at once, a `distinct` rule still counts them."""
        for each in replicas:
            if each.live and (row := self.matrix.row_of.get(each.node_id)) is not None:
                self._count(row, -sign * at_once, -sign * (each.id not in self._relieved))

    def evenness(self, packing: float = 0, rows: int | slice = _ALL) -> Any:
        """What nodes would score for a service, were they all packed alike. 0 for other work."""
        return self._is_service * self._weight * score.service_fit(packing, self.staying[rows])

    def _count(self, row: int, siblings: int, staying: int) -> None:
        self._siblings_of[row] += siblings
        self._staying_of[row] += staying
        for rule in self.distinct:
            rule.add(row, siblings)
        for spread in self.spreads:
            spread.add(row, staying)
        self._rescore(row)

    def _fit(self, free_cpu: Any, free_memory: Any, siblings: Any) -> Any:
        packing = score.packing(free_cpu, free_memory, self.packs)
        if self._is_service:
            return self._weight * score.service_fit(packing, siblings)
        return score.batch_fit(packing, siblings, self._total)

    def _score(self, rows: Counts | slice, taken: Counts | int = 0) -> Scores:
        """As it will be when the nodes have taken so many more."""
        left = [
            self.free[rows, at] - (taken + 1) * need if need else self.free[rows, at]
            for at, need in enumerate(self._needs)
        ]
        cpu, memory = self.matrix.sizes
        shares = left[CPU] / cpu[rows], left[MEMORY] / memory[rows]
        fit = self._fit(*shares, self.staying[rows] + taken)
        scores = fit + self.bias[rows]
        return np.where(self.eligible[rows] & (reduce(np.minimum, left) >= 0), scores, -np.inf)

    def _rescore(self, row: int) -> None:
        """`_score` for one node, in plain numbers, since NumPy is slow on so few."""
        cpu, memory, disk, ports, static = self._free_of
        cpu_need, memory_need, disk_need, ports_need, static_need = self._needs
        cpu_left, memory_left = cpu[row] - cpu_need, memory[row] - memory_need
        if (
            cpu_left < 0
            or memory_left < 0
            or disk[row] < disk_need
            or ports[row] < ports_need
            or static[row] < static_need
            or not self.eligible[row]
        ):
            self._score_of[row] = -inf
            return
        size = self.matrix.nodes[row].capacity
        free_cpu, free_memory = cpu_left / (size.cpu_mhz or 1), memory_left / (size.memory_mb or 1)
        fit = self._fit(free_cpu, free_memory, self._staying_of[row])
        self._score_of[row] = fit + self.bias.item(row)


def packs(work: Workspace, job: Job) -> bool:
    pool = work.pools.get(job.node_pool)
    return ((pool and pool.spec.algorithm) or work.cluster.settings.algorithm) != "spread"


def seated(work: Workspace, job: str, group: str, slot: int) -> list[Allocation]:
    """What a canary in the slot would stand beside, and relieve once it is promoted."""
    roster = work.rosters[job].get(group)
    held = roster.at(slot) if roster else ()
    return [each for each in held if each.live and not _is_successor(each)]


def _relieved(work: Workspace, job: str, group: str) -> dict[str, Allocation]:
    """By id, the live allocations whose seat has a canary or a staged successor as well."""
    roster = work.rosters[job].get(group)
    return {
        each.id: each
        for held in (roster.unsettled.values() if roster else ())
        if len(held) > 1 and any(map(_is_successor, held))
        for each in held
        if each.live and not _is_successor(each)
    }


def _is_successor(allocation: Allocation) -> bool:
    return allocation.live and (allocation.canary or bool(allocation.staged_for))


def _of_whole_job(work: Workspace, job: str) -> Counts:
    names = {group.name for version in work.versions_of_job[job] for group in version.spec.groups}
    total: Counts = np.sum([work.matrix.usage.replicas(job, name) for name in names], axis=0)
    return total
