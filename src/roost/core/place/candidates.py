"""The nodes as one group sees them: which admit it, what each has free, and how each scores."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial

import numpy as np

from roost.core import failures
from roost.core.network.conflicts import taken_ports
from roost.core.place import score
from roost.core.place.constraints import admitted
from roost.core.place.demand import Demand
from roost.core.place.matrix import CPU, MEMORY, PORTS, Counts, Scores
from roost.core.place.spread_counts import CountedRule, distinct_rules, spread_rules
from roost.core.workspace import Workspace
from roost.model.allocation import Allocation
from roost.model.registration import JobVersion

_STATIC = PORTS + 1


class Candidates:
    def __init__(self, work: Workspace, version: JobVersion, group_name: str) -> None:
        self.job = job = version.spec
        self.group = group = version.group(group_name)
        self._total = max(group.count, 1)
        self.matrix = matrix = work.matrix.refresh()
        self.demand = demand = Demand.of(group)
        self.eligible = admitted(matrix, job, group) & matrix.takes_work
        self.bias = score.affinity(matrix, job, group)
        if avoided := failures.avoided(work, version, group_name):
            self.bias[matrix.rows_mask(avoided)] -= score.KEEPS_FAILING
        pool = work.pools.get(job.node_pool)
        self.packs = ((pool and pool.spec.algorithm) or work.cluster.settings.algorithm) != "spread"

        # The static ports are one more resource: a node has the set of them once.
        numbers = (number for port in demand.exclusive_ports for number in port.span.numbers)
        rivals = {each.id: each for number in numbers for each in work.holders_of_port[number]}
        self.port_holders = {
            holder.id: holder
            for holder in rivals.values()
            if (row := matrix.row_of.get(holder.node_id)) is not None
            and demand.collision(holder.ports, matrix.nodes[row])
        }
        self.free: Counts = np.empty((len(matrix.nodes), _STATIC + 1), np.int64, order="F")
        self.free[:, :_STATIC] = matrix.capacity - matrix.used
        self.free[:, _STATIC] = 1 - self._per_node(self.rows(self.port_holders.values()))
        if demand.mapped_ports:
            served = (any(taken_ports(node, demand.mapped_ports)) for node in matrix.nodes)
            compute = partial(np.fromiter, served, np.bool_)
            self.free[:, _STATIC] -= matrix.mask(("serves", demand.mapped_ports), compute)
        if demand.ports and (work.publications or demand.ingress_ports):
            self.free[:, PORTS] -= matrix.count_in_dynamic_range(
                {
                    *(n for each in work.publications for n in each.span.numbers),
                    *demand.ingress_ports,
                }
            )
        size, static = demand.resources, int(bool(demand.exclusive_ports))
        ports = sum(port.count for port in demand.ports)
        self._needs = (size.cpu_mhz, size.memory_mb, size.disk_mb, ports, static)
        self.need: Counts = np.array(self._needs, np.int64)

        own = work.holders_in_group[version.job, group_name]
        rows = self.rows([each for each in own if each.desired == "run"])
        self.siblings = self._per_node(rows)
        self.distinct = list(distinct_rules(matrix, job, group))
        self.counted_rules: list[CountedRule] = [*self.distinct]
        self.counted_rules += spread_rules(matrix, job, group, self.eligible)
        for rule in self.counted_rules:
            live = (each for each in work.relevant[version.job] if each.live)
            rule.add_all(self.rows(live) if rule.whole_job else rows)
        self.scores = self._score_all()
        # The same memory again, for single numbers, which NumPy is slow at.
        self._free_of = [column.data for column in self.free.T]
        self._drawn = [each for each in zip(self._free_of, self._needs, strict=True) if each[1]]
        self._siblings_of = self.siblings.data

    def rows(self, allocations: Iterable[Allocation]) -> list[int]:
        row_of = self.matrix.row_of
        return [row for each in allocations if (row := row_of.get(each.node_id)) is not None]

    def room_of(self, holder: Allocation) -> Counts:
        size, static = holder.resources, holder.id in self.port_holders
        return np.array((size.cpu_mhz, size.memory_mb, size.disk_mb, 0, static), np.int64)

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
        self._count(row, 1)

    def shift(self, room: Mapping[int, Counts], departures: Sequence[int], sign: int) -> None:
        """Add room to some nodes and take siblings off some; with a sign of -1, undo that."""
        for row, amounts in room.items():
            self.free[row] += sign * amounts
            self._rescore(row)
        for row in departures:
            self._count(row, -sign)

    def _count(self, row: int, change: int) -> None:
        self._siblings_of[row] += change
        for rule in self.counted_rules:
            rule.add(row, change)
        self._rescore(row)

    def _per_node(self, rows: list[int]) -> Counts:
        return np.bincount(np.array(rows, np.intp), minlength=len(self.matrix.nodes))

    def _score_all(self) -> Scores:
        left = self.free - self.need
        capacity = np.maximum(self.matrix.capacity[:, : MEMORY + 1], 1)
        shares = left[:, CPU] / capacity[:, CPU], left[:, MEMORY] / capacity[:, MEMORY]
        siblings = self.siblings if self.siblings.any() else 0
        scores = score.fit(*shares, siblings, self._total, self.packs) + self.bias
        return np.where(self.eligible & (left >= 0).all(axis=1), scores, -np.inf)

    def _rescore(self, row: int) -> None:
        """`_score_all` for one node, in plain numbers, since NumPy is slow on so few."""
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
            self.scores[row] = -np.inf
            return
        size = self.matrix.nodes[row].capacity
        free_cpu, free_memory = cpu_left / (size.cpu_mhz or 1), memory_left / (size.memory_mb or 1)
        fit = score.fit(free_cpu, free_memory, self._siblings_of[row], self._total, self.packs)
        self.scores[row] = fit + self.bias.item(row)
