"""Which jobs a set of writes may matter to.

Nothing else marks a job for scheduling: a stage writes rows, and this compares the old with the
new. Waking a job needlessly costs a pass that changes nothing; missing one leaves it waiting.
"""

from collections.abc import Iterable

from roost.model.allocation import Allocation
from roost.model.evaluation import Evaluation, Lack, Trigger
from roost.model.node import Node
from roost.state.draft import Draft
from roost.state.tables import Change

_EVERY_LACK: frozenset[Lack] = frozenset({"capacity", "port"})


class Wakeups:
    def __init__(self, draft: Draft, changes: Iterable[Change]) -> None:
        self.jobs: dict[str, Trigger] = {}
        self.nodes: list[str] = []
        self._draft = draft
        self._eased: set[Lack] = set()
        self._nodes_changed = False
        for table, key, old, new in changes:
            if table is draft.allocations:
                if old is not None and new is not None:
                    self._allocation(old, new)
            elif table is draft.evaluations:
                self._evaluation(old, new)
            elif table is draft.nodes:
                self._node(str(key), old, new)
            elif table is draft.deployments and new is not None:
                self.jobs.setdefault(new.job, "deployment-watcher")
            elif table is draft.jobs:
                self.jobs.setdefault(str(key), "job-register")
        if self._eased or self._nodes_changed:
            self._wake_blocked()

    def _allocation(self, old: Allocation, new: Allocation) -> None:
        if new.ended and not old.ended:
            self.jobs.setdefault(new.job, "alloc-failure")
            self._eased.update(_EVERY_LACK if new.ports else ("capacity",))
            for successor in self._draft.waiting_on[new.id]:
                self.jobs.setdefault(successor.job, "queued-allocs")
        elif new.desired != old.desired:
            self.jobs.setdefault(new.job, "alloc-stop")
        elif new.healthy != old.healthy:
            self.jobs.setdefault(new.job, "deployment-watcher")

    def _evaluation(self, old: Evaluation | None, new: Evaluation | None) -> None:
        if old is None and new is not None and new.status == "pending":
            self.jobs.setdefault(new.job, new.trigger)

    def _node(self, node_id: str, old: Node | None, new: Node | None) -> None:
        self.nodes.append(node_id)
        self._nodes_changed |= new is not None and new.takes_work
        if old is not None:
            for holder in self._draft.holders_on_node[node_id]:
                self.jobs.setdefault(holder.job, "node-update")

    def _wake_blocked(self) -> None:
        for blocked in self._draft.evaluations_by_status["blocked"]:
            shortfalls = (blocked.shortfalls or {}).values()
            if self._nodes_changed or any(self._eased.intersection(s.lacks) for s in shortfalls):
                self.jobs.setdefault(blocked.job, "queued-allocs")
