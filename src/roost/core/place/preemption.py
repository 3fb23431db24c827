"""Making room on a node by evicting work of much lower priority.

Those that are stopping anyway are taken first, then the lowest priorities, and no more than are
needed. An eviction is a disruption like any other: it respects the victim's `migrate` limit.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from operator import add, sub

import numpy as np

from roost.core.disruption import Disruption
from roost.core.place.matrix import Scores
from roost.core.place.usage import Counts
from roost.core.workspace import Workspace
from roost.model.allocation import Allocation
from roost.model.registration import JobVersion, job_name_for

PRIORITY_GAP = 10


def may_preempt(work: Workspace, job_type: str, priority: int) -> bool:
    if job_type not in work.cluster.settings.preempting:
        return False
    return any(work.priorities[lower] for lower in range(priority - PRIORITY_GAP + 1))


class Preemptor:
    """It serves one placer, so nothing but its own evictions changes what it has read."""

    def __init__(
        self, work: Workspace, version: JobVersion, room_of: Callable[[Allocation], Sequence[int]]
    ) -> None:
        self.protected: set[str] = set()  # Jobs whose limit stood in the way.
        self._work, self._job = work, version.job
        self._highest = version.spec.priority - PRIORITY_GAP
        self._needed = version.jobs_depended_on
        self._room_of = room_of
        self._priorities: dict[int, int] = {}  # By the index of an allocation's version.
        self._limits: dict[tuple[str, str], tuple[Disruption, int] | None] = {}
        self._prey: dict[str, list[Allocation]] = {}  # By node, in the order in which they go.

    def victims(self, node_id: str, shortage: Counts) -> list[Allocation] | None:
        """Those whose room makes up for the shortage, or None if there are not enough."""
        if node_id not in self._prey:
            self._prey[node_id] = sorted(self._find_prey(node_id), key=self._order)
        prey, lacking = self._prey[node_id], shortage.tolist()
        chosen: list[Allocation] = []
        at = 0
        taken: Counter[tuple[str, str]] = Counter()
        while max(lacking) > 0:
            if at == len(prey):
                return None
            each, room = prey[at], self._room_of(prey[at])
            if max(map(min, lacking, room)) > 0:
                if self._spare(each) <= 0:  # Nor will it have any later on.
                    self.protected.add(prey.pop(at).job)
                    continue
                if self._spare(each) > taken[each.job, each.group]:
                    taken[each.job, each.group] += each.serves
                    chosen.append(each)
                    lacking = [*map(sub, lacking, room)]
                else:
                    self.protected.add(each.job)
            at += 1
        for each in chosen[-2::-1]:  # A later, larger victim may have made an earlier one needless.
            if max(spared := [*map(add, lacking, self._room_of(each))]) <= 0:
                chosen.remove(each)
                lacking = spared
        return chosen

    def cost(self, victims: Sequence[Allocation]) -> float:
        return _cost([self._priority(each) for each in victims if each.live])

    def least_costs(self) -> Scores:
        """What no eviction on each node can cost less than, known without reading any."""
        work = self._work
        lowest = next(each for each in range(self._highest + 1) if work.priorities[each])
        return np.where(work.matrix.usage.stopping > 0, 0.0, _cost([lowest]))

    def evicted(self, victims: Sequence[Allocation]) -> None:
        for each in victims:
            self._prey[each.node_id].remove(each)
            if each.serves and (limit := self._limits[each.job, each.group]):
                limit[0].add(each)

    def note(self) -> str:
        jobs = ", ".join(sorted({job_name_for(self._job, each) for each in self.protected})[:3])
        return f"Evicting more of {jobs} would exceed its migrate block's max_parallel."

    def _find_prey(self, node_id: str) -> list[Allocation]:
        work = self._work
        return [
            each
            for each in work.holders_on_node[node_id]
            if self._priority(each) <= self._highest
            and each.observed.status != "unknown"
            and each.job not in self._needed
            # Room that is passing from one allocation to another cannot be given a second time.
            and not each.after
            and not any(waiter.node_id == node_id for waiter in work.waiting_on[each.id])
        ]

    def _priority(self, allocation: Allocation) -> int:
        work, index = self._work, allocation.job_index
        if index not in self._priorities:
            version = work.current_version(allocation.job) or work.versions[index]
            self._priorities[index] = version.spec.priority
        return self._priorities[index]

    def _order(self, allocation: Allocation) -> tuple[bool, int, int, int, str]:
        size = allocation.resources
        return (
            allocation.live,
            self._priority(allocation),
            -size.memory_mb,
            -size.cpu_mhz,
            allocation.id,
        )

    def _spare(self, victim: Allocation) -> float:
        """How many more like it may be taken out of service."""
        if not victim.serves:
            return np.inf
        key = (victim.job, victim.group)
        if key not in self._limits:
            self._limits[key] = self._limit(*key)
        limit = self._limits[key]
        return np.inf if limit is None else limit[1] - len(limit[0])

    def _limit(self, job: str, name: str) -> tuple[Disruption, int] | None:
        version = self._work.current_version(job)
        group = version.spec.group(name) if version and version.spec.type == "service" else None
        if group is None or group.migrate is None:
            return None
        own = (each for each in self._work.relevant[job] if each.current and each.group == name)
        return Disruption(own), group.migrate.max_parallel


def _cost(priorities: Sequence[int]) -> int:
    """The highest priority that suffers, and after that how many do."""
    return 1000 * max(priorities, default=0) + 10 * min(len(priorities), 99)
