"""Invariant 7: what was written survives, and no restart, restore or collection changes a decision.

The simulated server itself insists that no answer leaves before its commit is written.
"""

from random import Random

from roost.core.step import Core
from roost.model.allocation import Allocation
from roost.model.commands import CollectGarbage, Command
from roost.sim.checkers.checker import Checker
from roost.sim.disk import Disk
from roost.sim.narration import tell_fully
from roost.sim.server import Commit
from roost.sim.trace import Violation
from roost.state.tables import Tables

_RULE = "invariant 7"
_SHARE_OF_STEPS = 0.03  # A second core costs as much as several steps.
_DECISIONS = ("allocations", "deployments", "claims", "versions", "nodes")
# Collecting a node that is down fences it, and frees its own address.
_UNTIL_COLLECTED = (*_DECISIONS, "leases", "peers")


class Durability(Checker):
    def check_survival(self, loaded: Tables) -> None:
        if loaded.index != self.state.index:
            raise Violation(_RULE, f"index {self.state.index} came back as {loaded.index}")
        for name, table in self.state.by_name.items():
            if table.rows != loaded.by_name[name].rows:
                raise Violation(_RULE, f"the {name} that were read are not those that were written")

    def idle(self, commit: Commit) -> None:
        random = self.evidence.random
        if random.random() >= _SHARE_OF_STEPS:
            return
        source = random.choice(("the journal", "a snapshot"))
        loaded = (commit.disk if source == "the journal" else Disk.snapshot_of(self.state)).load()
        self.check_survival(loaded)
        self.evidence.trace.mark(f"second core built from {source}")
        core, now_ns = Core(loaded, Random(0)), commit.core.work.now_ns
        _decide_nothing(core, [], now_ns, f"a restart from {source}", _UNTIL_COLLECTED)
        _decide_nothing(core, [CollectGarbage()], now_ns, "garbage collection")
        core.wake_everything()
        _decide_nothing(core, [], now_ns, "garbage collection")


def _decide_nothing(
    core: Core,
    commands: list[Command],
    now_ns: int,
    after: str,
    tables: tuple[str, ...] = _DECISIONS,
) -> None:
    while commands or core.busy:
        writes = core.work.log
        step, commands = core.step(commands, now_ns), []
        for job, error in step.faults:
            raise Violation("core fault", f"{job}, after {after}: {error!r}", job) from error
        for table, _, old, new in writes:
            history = isinstance(old, Allocation) and old.ended
            if table.name in tables and new is not None and not history:
                change = tell_fully(old, new)
                raise Violation(_RULE, f"after {after}, {change}", getattr(new, "job", ""))
            if table.name == "claims":
                raise Violation(_RULE, f"after {after}, a claim is gone", old.job)
