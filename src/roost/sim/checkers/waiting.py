"""Invariant 5: waiting work has a stated reason, and wakes in the step in which that reason ends.

Whenever the core is idle, each job is asked why. That gives it a whole pass, which is then undone:
if the pass decides anything, a wake-up was missed.
"""

from collections.abc import Iterator

from roost.core.preview import explain_job
from roost.core.step import Core
from roost.model.job import Group
from roost.model.problem import quoted
from roost.model.reasons import Explanation
from roost.model.record import SECOND, Stored
from roost.model.registration import JobVersion
from roost.sim.checkers import facts
from roost.sim.checkers.checker import Checker, Evidence
from roost.sim.narration import tell_fully
from roost.sim.server import Commit
from roost.sim.trace import Violation
from roost.state.table import Follower, Key

_RULE = "invariant 5"
_MOST_SLICES = 10_000  # Far more than any pass over these small jobs takes.


class _FirstWrites(Follower[Stored]):
    """Follows tables, and keeps each row's first write, since the later ones may be the undoing."""

    def __init__(self) -> None:
        self.writes: dict[Key, tuple[Stored | None, Stored | None]] = {}

    def follow(self, key: Key, old: Stored | None, new: Stored | None) -> None:
        self.writes.setdefault(key, (old, new))


class Waiting(Checker):
    def __init__(self, evidence: Evidence) -> None:
        super().__init__(evidence)
        self._followed: Core | None = None
        self._first = _FirstWrites()

    def idle(self, commit: Commit) -> None:
        if self._followed is not commit.core:
            self._followed = commit.core
            commit.core.work.allocations.followed_by(self._first)
            commit.core.work.deployments.followed_by(self._first)
        for registration in self.state.jobs:
            version = self.state.versions[registration.job_index]
            explanation = self._wake(commit.core, version.job)
            for group in () if version.spec.stop else version.spec.groups:
                self._check_reasons(version, group, explanation)
        for node in self.state.nodes:
            is_empty = not facts.holders(self.state, node.id)
            if node.drain and is_empty and not self._is_sending(node.id, commit.core.work.now_ns):
                raise Violation(_RULE, f"{node.name} is empty, and its drain goes on")
            patient = node.drain if node.drain and node.drain.stage != "forced" else None
            if patient and 0 < patient.force_ns <= commit.core.work.now_ns:
                raise Violation(_RULE, f"the drain of {node.name} slept through its deadline")

    def _is_sending(self, node_id: str, now_ns: int) -> bool:
        """Whether data is leaving it, has only just left, or waits for a restore to be over."""
        state = self.state
        moves = (each for each in state.volume_moves if each.from_node_id == node_id)
        disks = (state.disks.get(each.awaited_disk) for each in state.allocations)
        return (
            any(each.active or each.modify_ns + SECOND >= now_ns for each in moves)
            or any(each and each.node_id == node_id for each in disks)
            or (state.nodes[node_id].is_evacuating and bool(state.cluster.restore_index))
            or any(e.replaced_id and e.modify_ns + SECOND >= now_ns for e in state.restores)
        )

    def _wake(self, core: Core, job: str) -> Explanation:
        self._first.writes.clear()
        slices = explain_job(core.work, job, core.work.now_ns)
        explanation: Explanation | None = None
        try:
            for _ in range(_MOST_SLICES):
                next(slices)
        except StopIteration as finished:
            explanation = finished.value
        for old, new in self._first.writes.values():
            if new is not None:
                change = tell_fully(old, new)
                raise Violation(_RULE, f"nothing woke {job}; when it is woken, {change}", job)
        if explanation is None:
            raise Violation(_RULE, f"the core is idle, yet no pass finishes {job}", job)
        return explanation

    def _check_reasons(self, version: JobVersion, group: Group, explanation: Explanation) -> None:
        for seat in self._seats_waiting(version, group):
            self.evidence.trace.mark("work waited, with a reason")
            reasons = (each for each in explanation.reasons if each.group == group.name)
            if not any(seat in (*each.slots, *each.node_ids) for each in reasons):
                text = f"{version.job} {group.name}[{seat}] does not run, and no reason names it"
                raise Violation(_RULE, text, version.job)
        if self._is_blocked(version, group):
            self._check_networks_are_named(version, group, explanation)

    def _is_blocked(self, version: JobVersion, group: Group) -> bool:
        evaluations = self.state.open_evaluations[version.job]
        return any(group.name in (each.shortfalls or {}) for each in evaluations)

    def _check_networks_are_named(
        self, version: JobVersion, group: Group, explanation: Explanation
    ) -> None:
        deployment = self.state.deployment_of(version)
        is_rolling = deployment and deployment.status != "successful"
        if is_rolling or facts.may_be_held_up(self.state, version):
            return  # What waits may be of an older version, with other networks.
        said = " ".join(each.text for each in explanation.reasons if each.group == group.name)
        for name in facts.networks_of(group):
            if not facts.free_addresses(self.state, name):
                self.evidence.trace.mark("work waited for an address")
                if quoted(name) not in said:
                    text = f"{version.job} {group.name} waits, and no reason names {name}"
                    raise Violation(_RULE, text, version.job)

    def _seats_waiting(self, version: JobVersion, group: Group) -> Iterator[facts.Seat]:
        state, job = self.state, version.spec
        fine = ("running", "complete") if job.type.endswith("batch") else ("running",)
        taken = {
            facts.seat_of(job, each)
            for each in facts.current(state, version.job, group.name)
            if each.desired == "run" and each.observed.status in fine
        }
        if not job.on_every_node:
            yield from (slot for slot in range(group.count) if slot not in taken)
        elif group.count:
            empty = (node for node in state.nodes if node.id not in taken)
            yield from (node.id for node in empty if facts.can_run(state, node, job, group))
