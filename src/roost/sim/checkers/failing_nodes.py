"""Failures count by node, job, group and tasks; five in five minutes rank a node last."""

from roost.core.failures import avoided
from roost.core.workspace import Workspace
from roost.model.allocation import Allocation
from roost.model.record import MINUTE
from roost.model.registration import JobVersion
from roost.sim.checkers import facts
from roost.sim.checkers.checker import Checker, Evidence
from roost.sim.server import Commit
from roost.sim.trace import Violation, named

_RULE = "failing nodes"
_WINDOW_NS, _ENOUGH, _KEPT = 5 * MINUTE, 5, 16

_Key = tuple[str, str, str, str]


class FailingNodes(Checker):
    def __init__(self, evidence: Evidence) -> None:
        super().__init__(evidence)
        self._times: dict[_Key, tuple[int, ...]] = {}
        self._last_wanted = "", 0  # An allocation, and an index at whose start it was live.

    def restored(self) -> None:
        self._times = self._stored()

    def allocation(self, old: Allocation | None, new: Allocation) -> None:
        if self.state.versions[new.job_index].spec.on_every_node:
            return
        if old is None:
            self._check_choice(new)
            return
        # One report may tell of a stop, and of failures that came before it.
        if old.live:
            self._last_wanted = new.id, new.modify_index
        wanted = self._last_wanted == (new.id, new.modify_index)
        if wanted and (count := _failures(new) - _failures(old)) > 0:
            key = self._key(new, new.node_id)
            times_ns = sorted([*self._times.get(key, ()), *[new.modify_ns] * count])
            self._times[key] = tuple(times_ns[-_KEPT:])

    def committed(self, commit: Commit) -> None:
        now_ns = commit.core.work.now_ns
        for table, _, old, new in commit.writes:
            if table.name == "failures" and new is None:
                purged = any(t.name == "jobs" and key == old.job for t, key, _, _ in commit.writes)
                if purged or not self.state.jobs.get(old.job) or not _recent(old.times_ns, now_ns):
                    self._times.pop((old.job, old.group, old.hash, old.node_id), None)

    def idle(self, commit: Commit) -> None:
        stored, now_ns = self._stored(), commit.core.work.now_ns
        for key in stored | self._times:
            counted, seen = (
                len(_recent(each.get(key, ()), now_ns)) for each in (stored, self._times)
            )
            job, group, _, node = key
            if counted != seen:
                text = f"{job} {group} failed {seen} times on {node}, and {counted} are counted"
                raise Violation(_RULE, text, job)
            if key in stored and not counted:
                raise Violation(_RULE, f"failures of {job} on {node} are kept past their time", job)
        for version in facts.running_jobs(self.state) if stored else ():
            for name in version.hashes:
                self._check_avoided(commit.core.work, version, name)

    def _check_avoided(self, work: Workspace, version: JobVersion, group: str) -> None:
        ours = (version.job, group, version.hashes[group])
        counts = {
            k[3]: len(_recent(t, work.now_ns)) for k, t in self._times.items() if k[:3] == ours
        }
        deserving = sorted(node for node, count in counts.items() if count >= _ENOUGH)
        if (found := sorted(avoided(work, version, group))) != deserving:
            text = f"{version.job} {group} avoids the nodes {found}, and not {deserving}"
            raise Violation(_RULE, text, version.job)

    def _stored(self) -> dict[_Key, tuple[int, ...]]:
        return {(f.job, f.group, f.hash, f.node_id): f.times_ns for f in self.state.failures}

    def _key(self, allocation: Allocation, node_id: str) -> _Key:
        hash = self.state.versions[allocation.job_index].hashes[allocation.group]
        return allocation.job, allocation.group, hash, node_id

    def _keeps_failing(self, new: Allocation, node_id: str) -> bool:
        return len(_recent(self._times.get(self._key(new, node_id), ()), new.create_ns)) >= _ENOUGH

    def _check_choice(self, new: Allocation) -> None:
        state = self.state
        failing = [
            node.id for node in state.nodes if self._times and self._keeps_failing(new, node.id)
        ]
        if failing:
            self.evidence.trace.mark("placement had a failing node to avoid")
        if new.node_id not in failing:
            return
        version, group = state.versions[new.job_index], state.group_of(new)
        for node in state.nodes:
            if node.id not in failing and facts.surely_fits(state, node, version, group):
                text = f"{named(new)} is where it keeps failing, though {node.name} has room"
                raise Violation(_RULE, text, new.job)


def _failures(allocation: Allocation) -> int:
    return sum(task.failures for task in (allocation.observed.tasks or {}).values())


def _recent(times_ns: tuple[int, ...], now_ns: int) -> list[int]:
    return [each for each in times_ns if now_ns - each < _WINDOW_NS]
