"""No server's failure alone marks a node down, or restarts a task.

This is asked of each node that no fault has struck, and no operator has purged. A task with
`stop_on_client_after` has asked to be stopped without a server. A rolling restart may
restart each task once.
"""

from collections import Counter, defaultdict

from roost.model.allocation import Allocation
from roost.model.commands import PurgeNode
from roost.model.node import Node
from roost.sim.checkers.checker import Checker, Evidence
from roost.sim.keeper import Keeper, Run
from roost.sim.server import Commit
from roost.sim.trace import Violation, named

_RULE = "bystanders"


class Bystanders(Checker):
    def __init__(self, evidence: Evidence) -> None:
        super().__init__(evidence)
        self._excused: set[str] = set()
        self._stop_alone: set[str] = set()  # Allocations that have had stop_on_client_after.
        self._vanished: list[Allocation] = []  # In the commit that is being shown.
        self._last_runs: dict[tuple[str, str], Run] = {}  # By allocation and task.
        self._restarts: Counter[tuple[str, str]] = Counter()  # Likewise.
        self._orders: defaultdict[str, set[str]] = defaultdict(set)  # Restarts' ids, by allocation.

    def restored(self) -> None:
        self._excused.update(self.evidence.keepers)

    def allocation(self, old: Allocation | None, new: Allocation) -> None:
        if new.restart:
            self._orders[new.id].add(new.restart.restart_id)
        # An update in place may drop the setting after the node has acted on it.
        policy = self.state.group_of(new).disconnect
        if policy and policy.stop_on_client_after_ns:
            self._stop_alone.add(new.id)
        is_gone = old and not old.ended and new.observed.status in ("lost", "unknown")
        if is_gone and new.id not in self._stop_alone:
            self._vanished.append(new)

    def committed(self, commit: Commit) -> None:
        self._excused.update(c.node_id for c in commit.commands if isinstance(c, PurgeNode))
        for _, _, _, new in commit.writes:
            if isinstance(new, Node) and new.status != "ready" and self._is_sound(new.id):
                raise Violation(_RULE, f"nothing is wrong with {new.name}, yet it is {new.status}")
        vanished, self._vanished = self._vanished, []
        for new in vanished:
            if self._is_sound(new.node_id):
                text = (
                    f"{named(new)} is {new.observed.status}, though nothing is wrong with its node"
                )
                raise Violation(_RULE, text, new.job)

    def started(self, keeper: Keeper, run: Run) -> None:
        key = run.assignment.id, run.task
        last, self._last_runs[key] = self._last_runs.get(key), run
        if not (last and last.stopping and not last.expired and self._is_sound(keeper.node.name)):
            return
        self._restarts[key] += 1
        if self._restarts[key] > len(self._orders[run.assignment.id]):
            raise Violation(_RULE, f"{keeper.node.name} stopped {run.name[:4]} and starts it again")
        self.evidence.trace.mark("task restarted as ordered")

    def _is_sound(self, node_id: str) -> bool:
        return node_id not in self.evidence.troubled and node_id not in self._excused
