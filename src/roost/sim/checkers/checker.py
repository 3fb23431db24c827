"""What a checker is shown. Each raises a Violation, and none changes the cluster."""

from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from random import Random

from roost.model.allocation import Allocation
from roost.model.deployment import Deployment
from roost.sim.keeper import Keeper, Run
from roost.sim.kernel import Kernel
from roost.sim.server import Commit, Server
from roost.sim.trace import Trace
from roost.state.committed import Committed


@dataclass
class Evidence:
    trace: Trace
    random: Random
    keepers: Mapping[str, Keeper]  # By node: what really runs.
    kernels: Mapping[str, Kernel]  # By node: what is really on the overlay.
    troubled: Set[str]  # The nodes that a fault has struck.
    servers: list[Server] = field(default_factory=list)
    # The checkers' own copy of all that was written, kept one write at a time.
    state: Committed = field(default_factory=Committed)


class Checker:
    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence

    @property
    def state(self) -> Committed:
        return self.evidence.state

    def restored(self) -> None:
        """The state has gone back to an older backup."""

    def allocation(self, old: Allocation | None, new: Allocation) -> None:
        """A write, with the state as it was just before."""

    def deployment(self, old: Deployment | None, new: Deployment) -> None:
        """A write, with the state as it was just before."""

    def committed(self, commit: Commit) -> None:
        """After every step."""

    def idle(self, commit: Commit) -> None:
        """After every step that leaves the core with nothing to do."""

    def started(self, keeper: Keeper, run: Run) -> None:
        """A task has really started."""

    def data_deleted(self, keeper: Keeper, id: str) -> None:
        """A volume, or an allocation's sticky disk, that a task had written to is really gone."""

    def signalled(self, allocation_id: str) -> None:
        """A task is really told to stop, on the server's order."""

    def rewired(self, kernel: Kernel) -> None:
        """A kernel has changed."""
