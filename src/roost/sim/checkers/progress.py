"""Invariant 9: work that fits is placed within a bounded number of steps, whatever else waits.

Invariant 5 speaks of an idle core. This one holds a core that is never idle to account.
"""

from collections.abc import Iterator

from roost.model.job import Group
from roost.model.registration import JobVersion
from roost.sim.checkers import facts
from roost.sim.checkers.checker import Checker, Evidence
from roost.sim.server import Commit
from roost.sim.trace import Violation

_RULE = "invariant 9"
_MOST_STEPS = 30  # Twice what it takes to give each job of a new queue its first pass.


class Progress(Checker):
    def __init__(self, evidence: Evidence) -> None:
        super().__init__(evidence)
        self._steps: dict[tuple[str, str, int], int] = {}  # For which each slot has fitted.

    def committed(self, commit: Commit) -> None:
        if not commit.core.busy or any(table.name == "clusters" for table, *_ in commit.writes):
            self._steps = {}  # A new leader starts with a look at every job.
            return
        fitting = [
            (version.job, group.name, slot)
            for version in facts.running_jobs(self.state)
            for group in version.spec.groups
            for slot in self._slots_that_fit(version, group)
        ]
        self._steps = {each: self._steps.get(each, 0) + 1 for each in fitting}
        for (job, name, slot), steps in self._steps.items():
            if steps == 2:
                self.evidence.trace.mark("work that fits was passed over")
            if steps > _MOST_STEPS:
                text = f"{job} {name}[{slot}] has fitted for {steps} steps, and is not placed"
                raise Violation(_RULE, text, job)

    def _slots_that_fit(self, version: JobVersion, group: Group) -> Iterator[int]:
        """Those that are empty, or whose allocation was stopped, and that nothing holds back."""
        state, deployment = self.state, self.state.deployment_of(version)
        is_held = deployment and (
            deployment.status in ("paused", "failed")
            or any(each.unpromoted for each in deployment.groups.values())
        )
        if version.spec.on_every_node or is_held or group.depends_on:
            return
        current = facts.current(state, version.job, group.name)
        taken = {a.slot for a in current if a.desired == "run" or a.observed.status != "complete"}
        empty = [slot for slot in range(group.count) if slot not in taken]
        if empty and any(facts.surely_fits(state, node, version, group) for node in state.nodes):
            yield from empty
