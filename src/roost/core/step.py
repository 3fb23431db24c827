"""One step of the core: commands, then timers, then the jobs that those woke.

Each command and each job's pass is a unit with its own index and savepoint, so one that raises
leaves no trace and harms no other.
"""

from collections.abc import Sequence
from random import Random
from typing import NamedTuple

from roost.core import commands as handlers
from roost.core import retention
from roost.core.agenda import Queue, Timers
from roost.core.evaluations import give_up
from roost.core.schedule import schedule_job
from roost.core.wakeups import Wakeups
from roost.core.workspace import Workspace
from roost.model.commands import Command, Result
from roost.model.evaluation import Trigger
from roost.state.tables import Batch, Change, Tables

# Work is counted in allocations written. This many take about 20 ms.
WORK_PER_STEP = 1000
_WORK_PER_JOB = 8


class Fault(NamedTuple):
    """A bug, met while scheduling a job."""

    job: str
    error: Exception


class Step(NamedTuple):
    batch: Batch | None
    results: list[Result]
    faults: list[Fault]


class Core:
    def __init__(
        self, committed: Tables, random: Random, work_per_step: int = WORK_PER_STEP
    ) -> None:
        self.work = Workspace(committed, random)
        self._work_per_step = work_per_step
        self._queue = Queue()
        self._timers = Timers()
        self._unvisited_nodes = [node.id for node in self.work.nodes]
        self.wake_everything()

    @property
    def busy(self) -> bool:
        """Whether another step has work to do at once."""
        return bool(self._queue)

    @property
    def next_timer_ns(self) -> int | None:
        return self._timers.next_ns()

    def wake_everything(self) -> None:
        """Queue every job, purged ones that left rows behind included."""
        work = self.work
        jobs = {row.job for table in (work.jobs, work.versions, work.evaluations) for row in table}
        for job in sorted(jobs):
            self._enqueue(job, "node-update")

    def step(self, commands: Sequence[Command], now_ns: int) -> Step:
        work = self.work
        work.now_ns = max(work.now_ns, now_ns)  # A clock that is set back stands still instead.
        results = [self._apply(command) for command in commands]
        self._wake(work.log)
        for kind, key in self._timers.pop_due(work.now_ns):
            if kind == "job":
                self._enqueue(key, "alloc-failure")
            else:
                self._unvisited_nodes.append(key)
        self._visit_nodes()
        faults: list[Fault] = []
        budget = self._work_per_step
        while self._queue and budget > 0:
            budget -= _WORK_PER_JOB + self._schedule(*self._queue.pop(), budget, faults)
        return Step(work.take_batch(), results, faults)

    def _apply(self, command: Command) -> Result:
        savepoint = self.work.begin()
        try:
            return handlers.apply(self.work, command)
        except Exception as error:
            self.work.roll_back(savepoint)
            return error
        finally:
            self.work.end(savepoint)

    def _visit_nodes(self) -> None:
        savepoint = self.work.begin()
        node_ids, self._unvisited_nodes = self._unvisited_nodes, []
        for node_id in node_ids:
            self._timers.set(("node", node_id), retention.expire_node(self.work, node_id))
        self._wake(self.work.end(savepoint))

    def _schedule(self, job: str, trigger: Trigger, budget: int, faults: list[Fault]) -> int:
        """Give the job one pass, and return how much work it took."""
        work = self.work
        savepoint = work.begin()
        try:
            outcome = schedule_job(work, job, trigger, budget)
        except Exception as error:
            work.roll_back(savepoint)
            faults.append(Fault(job, error))
            savepoint = work.begin()
            give_up(work, job, error)
            return len(work.end(savepoint))
        changes = work.end(savepoint)
        self._timers.set(("job", job), outcome.look_again_ns)
        # A finished pass has seen its own writes, so only other jobs need hear of them.
        self._wake(changes, but=job)
        if not outcome.finished:
            self._enqueue(job, trigger, resumed=True)
        return len(changes) + outcome.examined // 20

    def _wake(self, changes: Sequence[Change], but: str = "") -> None:
        if changes:
            wakeups = Wakeups(self.work, changes)
            self._unvisited_nodes += wakeups.nodes
            for job, trigger in wakeups.jobs.items():
                if job != but:
                    self._enqueue(job, trigger)

    def _enqueue(self, job: str, trigger: Trigger, resumed: bool = False) -> None:
        if job in self._queue:
            return
        work = self.work
        version = work.current_version(job)
        # A job that has had a turn goes to the back, so that a large one holds up no other.
        waiting = () if resumed else work.open_evaluations[job]
        since = min((each.create_index for each in waiting), default=work.index + 1)
        self._queue.add(job, trigger, version.spec.priority if version else 0, since)
