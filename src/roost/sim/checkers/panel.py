"""Shows every write, step and start to every checker."""

from collections.abc import Callable

from roost.model.allocation import Allocation
from roost.model.deployment import Deployment
from roost.sim.checkers.balancers import Balancers
from roost.sim.checkers.bystanders import Bystanders
from roost.sim.checkers.checker import Evidence
from roost.sim.checkers.convergence import Churn
from roost.sim.checkers.copies import Copies
from roost.sim.checkers.data import Data
from roost.sim.checkers.disruption import Disruption
from roost.sim.checkers.durability import Durability
from roost.sim.checkers.encryption import Encryption
from roost.sim.checkers.failing_nodes import FailingNodes
from roost.sim.checkers.fences import Fences
from roost.sim.checkers.holders import Holders
from roost.sim.checkers.inheritance import Inheritance
from roost.sim.checkers.leadership import Leadership
from roost.sim.checkers.leases import Leases, ServiceAddresses
from roost.sim.checkers.progress import Progress
from roost.sim.checkers.provisioning import Provisioning
from roost.sim.checkers.stacks import Stacks
from roost.sim.checkers.succession import Succession
from roost.sim.checkers.totals import Totals
from roost.sim.checkers.waiting import Waiting
from roost.sim.keeper import Keeper, Run
from roost.sim.kernel import Kernel
from roost.sim.narration import narrate
from roost.sim.server import Commit, Server
from roost.state.committed import Committed


class Panel:
    def __init__(self, evidence: Evidence, overlay: bool) -> None:
        self._evidence = evidence
        self._durability = Durability(evidence)
        self._leadership = Leadership(evidence)
        kinds = [
            Bystanders,
            Holders,
            Inheritance,
            Provisioning,
            Data,
            Copies,
            Disruption,
            Waiting,
            Progress,
            Stacks,
            Totals,
            FailingNodes,
            Succession,
            Churn,
        ]
        kinds += [ServiceAddresses, Fences, Leases, Balancers, Encryption] if overlay else []
        self._checkers = [*(kind(evidence) for kind in kinds), self._durability]

    def loaded(self, state: Committed, restored: bool) -> None:
        if not restored:
            self._durability.check_survival(state)
            return
        self._evidence.state = Committed()
        self._evidence.state.apply(state.snapshot())
        for checker in self._checkers:
            checker.restored()

    def written(self, commit: Commit) -> None:
        state, trace, core = self._evidence.state, self._evidence.trace, commit.core
        for table, key, old, new in commit.writes:
            narrate(trace, old, new)
            if isinstance(new, Allocation):
                for checker in self._checkers:
                    checker.allocation(old, new)
            elif isinstance(new, Deployment):
                for checker in self._checkers:
                    checker.deployment(old, new)
            state.by_name[table.name].write(key, new)
        state.index = core.work.index
        trace.mark("step")
        for checker in self._checkers:
            checker.committed(commit)
        if core.busy or (core.next_timer_ns or core.work.now_ns + 1) <= core.work.now_ns:
            trace.mark("step left work for the next")
            return
        for checker in self._checkers:
            checker.idle(commit)

    def elected(self, election: int) -> None:
        self._leadership.elected(election)

    def deposed(self) -> None:
        self._leadership.deposed()

    def read(self, server: Server) -> Callable[[], None]:
        return self._leadership.read(server)

    def landed(self, name: str, election: int) -> None:
        self._leadership.landed(name, election)

    def acknowledged(self, name: str, state: Committed) -> None:
        self._leadership.acknowledged(name, state)

    def followed(self, name: str, state: Committed) -> None:
        self._leadership.followed(name, state)

    def started(self, keeper: Keeper, run: Run) -> None:
        for checker in self._checkers:
            checker.started(keeper, run)

    def data_deleted(self, keeper: Keeper, id: str) -> None:
        for checker in self._checkers:
            checker.data_deleted(keeper, id)

    def signalled(self, allocation_id: str) -> None:
        for checker in self._checkers:
            checker.signalled(allocation_id)

    def rewired(self, kernel: Kernel) -> None:
        for checker in self._checkers:
            checker.rewired(kernel)
