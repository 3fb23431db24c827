"""Dependencies come first, and no old allocation stops for one that is not prepared."""

from roost.model.allocation import Allocation
from roost.sim.checkers import facts
from roost.sim.checkers.checker import Checker
from roost.sim.trace import Violation, named

_RULE = "order"


class Succession(Checker):
    def allocation(self, old: Allocation | None, new: Allocation) -> None:
        if old is None:
            self._check_dependencies(new)
        elif old.live and old.observed.status == "running" and not new.live and new.next_id:
            self._check_handover(old, new)

    def _check_dependencies(self, new: Allocation) -> None:
        state, group = self.state, self.state.group_of(new)
        previous = state.allocations.get(new.previous_id)
        version = state.versions[new.job_index]
        if previous and facts.same_tasks(state, previous, version):
            return  # The slot has run these tasks before.
        if version is not state.current_version(new.job):
            return  # A held deployment fell back on a version that had started once.
        for each in group.depends_on:
            self.evidence.trace.mark("allocation placed after its dependency")
            if not facts.may_be_met(state, version.spec.namespace, each):
                text = f"{named(new)} was placed before {each.job} was {each.condition}"
                raise Violation(_RULE, text, new.job)

    def _check_handover(self, old: Allocation, stopped: Allocation) -> None:
        state = self.state
        version = state.current_version(old.job)
        group = version.spec.group(old.group) if version else None
        if version is None or group is None or stopped.drained or old.staged_for:
            return
        successor, update = state.allocations.get(stopped.next_id), version.update_of(group)
        overlaps = not group.why_no_overlap(version.spec.on_every_node)
        starts_first = update and update.order == "start-first" and overlaps
        if starts_first or facts.is_rebalanced(state, old):
            self.evidence.trace.mark("successor started first")
            if not (successor and successor.serves):
                raise Violation(_RULE, f"{named(old)} stops before its successor serves", old.job)
        elif group.runs_images:
            self.evidence.trace.mark("successor fetched first")
            if not (successor and successor.observed.has_images):
                text = f"{named(old)} stops before its successor has its images"
                raise Violation(_RULE, text, old.job)
