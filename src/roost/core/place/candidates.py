"""The nodes as one group sees them: which admit it, what each has free, and how each scores."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, partial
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
from roost.model.registration import JobVersion

_STATIC = PORTS + 1


class Candidates:
    def __init__(self, work: Workspace, version: JobVersion, group_name: str) -> None:
        self._work, self._key = work, (version.job, group_name)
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
        self.free[:, _STATIC] = 1
        for row in self.rows(self.port_holders.values()):
            self.free[row, _STATIC] -= 1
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
        self._needs = demand.amounts
        self.need: Counts = np.array(self._needs, np.int64)

        replicas = matrix.usage.replicas(*self._key)
        self.siblings = replicas.per_node.copy()  # The group's live allocations on each node.
        # Without those that a successor will relieve, so that an update ends evenly spread.
        self.staying = self.siblings.copy()
        relieved = (self._predecessor(work.allocations[id]) for id in replicas.successors)
        self._relieved = {each.id: each for each in relieved if each and each.live}
        for row in self.rows(self._relieved.values()):
            self.staying[row] -= 1
        self.distinct = list(distinct_rules(matrix, job, group))
        for rule in self.distinct:
            rule.add_all(self._of_whole_job() if rule.whole_job else self.siblings)
        self.spreads = list(spread_rules(matrix, job, group, self.eligible))
        for spread in self.spreads:
            spread.add_all(self.staying)
        self.counted_rules: list[CountedRule] = [*self.distinct, *self.spreads]
        self._is_service = job.type == "service"
        self._weight = score.TIE_BREAK if self.spreads or score.affinities(job, group) else 1.0
        self.scores = self._score_all()
        # The same memory again, for single numbers, which NumPy is slow at.
        self._free_of = [column.data for column in self.free.T]
        self._drawn = [each for each in zip(self._free_of, self._needs, strict=True) if each[1]]
        self._siblings_of, self._staying_of = self.siblings.data, self.staying.data

    @cached_property
    def seated(self) -> dict[int, Allocation]:
        """By slot, the live allocations that a canary may stand beside."""
        own = self._work.holders_in_group[self._key]
        return {a.slot: a for a in own if a.desired == "run" and not (a.canary or a.staged_for)}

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

    def evenness(self, packing: float = 0, rows: int | slice = slice(None)) -> Any:
        """What nodes would score for a service, were they all packed alike. 0 for other work."""
        return self._is_service * self._weight * score.service_fit(packing, self.staying[rows])

    def _predecessor(self, successor: Allocation) -> Allocation | None:
        if successor.staged_for:
            return self._work.allocations.get(successor.staged_for)
        return self.seated.get(successor.slot)

    def _of_whole_job(self) -> Counts:
        job, usage = self._key[0], self.matrix.usage
        names = {g.name for version in self._work.versions_of_job[job] for g in version.spec.groups}
        return sum((usage.replicas(job, name).per_node for name in names), 0 * self.siblings)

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

    def _score_all(self) -> Scores:
        left = self.free - self.need
        capacity = np.maximum(self.matrix.capacity[:, : MEMORY + 1], 1)
        shares = left[:, CPU] / capacity[:, CPU], left[:, MEMORY] / capacity[:, MEMORY]
        scores = self._fit(*shares, self.staying) + self.bias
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
        fit = self._fit(free_cpu, free_memory, self._staying_of[row])
        self.scores[row] = fit + self.bias.item(row)
