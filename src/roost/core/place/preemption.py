"""Making room on a node by evicting work of much lower priority.

Those that are stopping anyway are taken first, then the lowest priorities, and no more than are
needed. An eviction is a disruption like any other: it respects the victim's `migrate` limit.
"""

from collections import Counter
from collections.abc import Callable, Sequence

from roost.core.disruption import Disruption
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
    def __init__(
        self, work: Workspace, version: JobVersion, room_of: Callable[[Allocation], Counts]
    ) -> None:
        self.protected: set[str] = set()  # Jobs whose limit stood in the way.
        self._work, self._job = work, version.job
        self._highest = version.spec.priority - PRIORITY_GAP
        self._needed = version.jobs_depended_on
        self._room_of = room_of
        self._spare: dict[tuple[str, str], tuple[Disruption, int] | None] = {}

    def victims(self, node_id: str, lacking: Counts) -> list[Allocation] | None:
        """Those whose room makes up for what is `lacking`, or None if there are not enough."""
        chosen: list[Allocation] = []
        taken: Counter[tuple[str, str]] = Counter()
        for each in sorted(self._prey(node_id), key=self._order):
            room = self._room_of(each)
            if ((lacking > 0) & (room > 0)).any() and self._may_take(each, taken):
                chosen.append(each)
                lacking = lacking - room
        if (lacking > 0).any():
            return None
        for each in chosen[::-1]:  # A later, larger victim may have made an earlier one needless.
            if ((spared := lacking + self._room_of(each)) <= 0).all():
                chosen.remove(each)
                lacking = spared
        return chosen

    def cost(self, victims: Sequence[Allocation]) -> float:
        """The highest priority that suffers, and after that how many do."""
        priorities = [self._priority(each) for each in victims if each.live]
        return 1000 * max(priorities, default=0) + 10 * min(len(priorities), 99)

    def evicted(self) -> None:
        self._spare.clear()

    def note(self) -> str:
        jobs = ", ".join(sorted({job_name_for(self._job, each) for each in self.protected})[:3])
        return f"Evicting more of {jobs} would exceed its migrate block's max_parallel."

    def _prey(self, node_id: str) -> list[Allocation]:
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
        work = self._work
        version = work.current_version(allocation.job) or work.versions[allocation.job_index]
        return version.spec.priority

    def _order(self, allocation: Allocation) -> tuple[bool, int, int, int, str]:
        size = allocation.resources
        return (
            allocation.live,
            self._priority(allocation),
            -size.memory_mb,
            -size.cpu_mhz,
            allocation.id,
        )

    def _may_take(self, victim: Allocation, taken: Counter[tuple[str, str]]) -> bool:
        key = (victim.job, victim.group)
        if key not in self._spare:
            self._spare[key] = self._limit(*key)
        limit = self._spare[key]
        if limit is None or not victim.serves:
            return True
        disruption, max_parallel = limit
        if len(disruption) + taken[key] >= max_parallel:
            self.protected.add(victim.job)
            return False
        taken[key] += 1
        return True

    def _limit(self, job: str, name: str) -> tuple[Disruption, int] | None:
        version = self._work.current_version(job)
        group = version.spec.group(name) if version and version.spec.type == "service" else None
        if group is None or group.migrate is None:
            return None
        own = (each for each in self._work.relevant[job] if each.current and each.group == name)
        return Disruption(own), group.migrate.max_parallel
