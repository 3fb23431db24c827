"""One step of the core: commands, then timers, then the jobs that those woke.

Each command and each job's pass is a unit with its own index and savepoint, so one that raises
leaves no trace and harms no other.

Jobs have their passes by rank, until the step's budget is spent. Those that releases keep waking in
vain could spend it all, step after step, so a step that wasted much also serves the jobs that have
been queued longest.
"""

from collections.abc import Iterable, Sequence
from math import ceil
from random import Random
from typing import NamedTuple

from roost.core import commands as handlers
from roost.core import nodes, retention
from roost.core.agenda import Queue, Rank, Rests, Timers
from roost.core.evaluations import give_up
from roost.core.network import fences, names
from roost.core.schedule import Remainder, schedule_job
from roost.core.slices import Sliced, at_once
from roost.core.waiters import Lines
from roost.core.wakeups import Wakeups
from roost.core.workspace import Workspace
from roost.model.commands import Command, Result
from roost.model.evaluation import Trigger
from roost.state.tables import Batch, Change, Tables

# Work is counted in allocations written. This many take about 20 ms.
WORK_PER_STEP = 1000
_WORK_PER_JOB = 8
_EXAMINED_PER_WRITE = 10


class Fault(NamedTuple):
    """A bug, met while scheduling a job."""

    job: str
    error: Exception


class Step(NamedTuple):
    batch: Batch | None
    results: list[Result]
    faults: list[Fault]


class _Cost(NamedTuple):
    work: int
    in_vain: bool  # The pass changed no allocation.


class Core:
    def __init__(
        self, committed: Tables, random: Random, work_per_step: int = WORK_PER_STEP
    ) -> None:
        self.work = Workspace(committed, random)
        self._work_per_step = work_per_step
        self.missed_wakeups = 0
        self.clear_agenda()
        self.wake_everything()

    def clear_agenda(self) -> None:
        """Forget all that was to be done, now or later."""
        self._queue = Queue()
        self._lines = Lines(self.work)
        self._timers = Timers()
        self._rests = Rests(self._timers)
        self._remainders: dict[str, Remainder] = {}  # Of jobs that nothing has woken since.
        self._unvisited_nodes: dict[str, None] = {}
        self._fences_due = self._tokens_due = False
        self._unswept: list[str] = []

    @property
    def busy(self) -> bool:
        """Whether another step has work to do at once."""
        return bool(self._queue or self._unvisited_nodes or self._fences_due)

    @property
    def resting(self) -> bool:
        """Whether a large job has put work off until its rest is over."""
        return bool(self._rests.put_off)

    @property
    def jobs_waiting(self) -> int:
        return len(self._queue)

    @property
    def next_timer_ns(self) -> int | None:
        return self._timers.next_ns()

    def wake_everything(self) -> None:
        self._fences_due = self._tokens_due = True
        self._unvisited_nodes |= dict.fromkeys(node.id for node in self.work.nodes)
        for job in self.work.every_job():
            self._enqueue(job, "node-update")

    def step(self, commands: Sequence[Command], now_ns: int, sweep: bool = False) -> Step:
        return at_once(self.sliced_step(commands, now_ns, sweep))

    def sliced_step(self, commands: Sequence[Command], now_ns: int, sweep: bool) -> Sliced[Step]:
        """With `sweep`, a step that has time left also checks one job that nothing woke."""
        work = self.work
        work.now_ns = max(work.now_ns, now_ns)  # A clock that is set back stands still instead.
        self._queue.begin_step()
        results = []
        for command in commands:
            results.append(self._apply(command))
            yield
        self._wake(work.log)
        for kind, key in self._timers.pop_due(work.now_ns):
            if kind == "job":
                self._enqueue(key, "alloc-failure")
            elif kind == "rest":
                if trigger := self._rests.end(key):
                    self._enqueue(key, trigger)
            elif kind == "node":
                self._unvisited_nodes[key] = None
            elif kind == "tokens":
                self._tokens_due = True
            else:
                self._fences_due = True
        if self._tokens_due:
            self._expire_tokens()
        faults: list[Fault] = []
        budget, wasted = self._work_per_step, 0
        while self.busy and budget > 0:
            if self._unvisited_nodes:
                self._visit_nodes()
            elif self._fences_due:
                self._settle_fences()
            else:
                cost = yield from self._schedule(*self._queue.pop(), budget, faults)
                budget -= cost.work
                wasted += cost.work * cost.in_vain
        if self._queue and wasted * 4 >= self._work_per_step:
            yield from self._serve_passed_over(faults)
        if sweep and not self.busy:
            yield from self._sweep(faults)
        return Step(work.take_batch(), results, faults)

    def _serve_passed_over(self, faults: list[Fault]) -> Sliced[None]:
        budget = self._work_per_step / 2
        for job in self._queue.passed_over():
            cost = yield from self._schedule(*self._queue.take(job), ceil(budget), faults)
            if (budget := budget - cost.work) <= 0:
                return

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
        node_ids, self._unvisited_nodes = self._unvisited_nodes, {}
        for node_id in node_ids:
            self._timers.set(("node", node_id), nodes.visit(self.work, node_id))
        self._wake(self.work.end(savepoint))

    def _settle_fences(self) -> None:
        savepoint, self._fences_due = self.work.begin(), False
        self._timers.set(("fences", ""), fences.settle(self.work))
        self._wake(self.work.end(savepoint))

    def _expire_tokens(self) -> None:
        savepoint, self._tokens_due = self.work.begin(), False
        self._timers.set(("tokens", ""), retention.expire_tokens(self.work))
        self.work.end(savepoint)

    def _schedule(
        self, job: str, trigger: Trigger, budget: int, faults: list[Fault]
    ) -> Sliced[_Cost]:
        """Give the job one pass, and then wake whoever was next in its line."""
        self._lines.leave(job)
        cost = yield from self._pass(job, trigger, budget, faults)
        self._retry(self._lines.after_pass(job))
        return cost

    def _pass(self, job: str, trigger: Trigger, budget: int, faults: list[Fault]) -> Sliced[_Cost]:
        work = self.work
        savepoint, remainder = work.begin(), self._remainders.pop(job, None)
        try:
            outcome = yield from schedule_job(work, job, trigger, budget, remainder)
        except Exception as error:
            work.roll_back(savepoint)
            faults.append(Fault(job, error))
            savepoint = work.begin()
            give_up(work, job, error)
            return _Cost(_WORK_PER_JOB + len(work.end(savepoint)), in_vain=True)
        changes = work.end(savepoint)
        self._timers.set(("job", job), outcome.look_again_ns)
        # Work that was cut short goes on, and work that is blocked must not lose its turn at room.
        is_blocked = any(each.status == "blocked" for each in work.open_evaluations[job])
        may_rest = not is_blocked and (outcome.finished or len(changes) < budget)
        self._rests.begin(job, len(work.relevant[job]) if may_rest else 0, work.now_ns)
        # A finished pass has seen its own writes, so only other jobs need hear of them.
        self._wake(changes, but=job)
        if not outcome.finished:
            is_woken = job in self._queue
            self._enqueue(job, trigger, resumed=True)
            if outcome.remainder and not is_woken:
                self._remainders[job] = outcome.remainder
        elif outcome.awaited_room and job not in self._queue:
            self._lines.join(self._rank(job), outcome.awaited_room)
        return _Cost(
            _WORK_PER_JOB + len(changes) + outcome.examined // _EXAMINED_PER_WRITE,
            in_vain=all(change[0] is not work.allocations for change in changes),
        )

    def _sweep(self, faults: list[Fault]) -> Sliced[None]:
        """Mends a missed wake-up, and counts it: with none missed, this changes no allocation."""
        work = self.work
        self._unswept = self._unswept or [registration.job for registration in work.jobs]
        if not self._unswept:
            return
        job, start = self._unswept.pop(), len(work.log)
        if job in self._rests.put_off:
            return
        yield from self._schedule(job, "node-update", self._work_per_step, faults)
        decided = (new for table, _, _, new in work.log[start:] if table is work.allocations)
        if any(decided):
            self.missed_wakeups += 1
            faults.append(Fault(job, RuntimeError("the sweep found work that nothing had woken")))

    def _wake(self, changes: Sequence[Change], but: str = "") -> None:
        if changes:
            wakeups = Wakeups(self.work, changes)
            self._unvisited_nodes |= wakeups.nodes
            self._fences_due |= wakeups.fences
            self._tokens_due |= wakeups.tokens
            for job, trigger in wakeups.jobs.items():
                if job != but:
                    self._enqueue(job, trigger)
            if wakeups.changes_candidates:
                self._retry(self._lines.dissolve())
            self._retry([job for job in wakeups.waiters if job != but and job not in self._lines])
            if wakeups.frees_room:
                self._retry(self._lines.after_release())
            if wakeups.former_bearers:
                savepoint = self.work.begin()
                names.give_back(self.work, wakeups.former_bearers)
                self._wake(self.work.end(savepoint))

    def _retry(self, jobs: Iterable[str]) -> None:
        for job in jobs:
            self._enqueue(job, "queued-allocs", is_retry=True)

    def _enqueue(
        self, job: str, trigger: Trigger, resumed: bool = False, is_retry: bool = False
    ) -> None:
        self._remainders.pop(job, None)
        if job in self._queue:
            if not is_retry:
                self._queue.note_news(job)
        elif not self._rests.puts_off(job, trigger):
            self._lines.leave(job)
            self._queue.add(self._rank(job, resumed), trigger, is_retry)

    def _rank(self, job: str, resumed: bool = False) -> Rank:
        work = self.work
        version = work.current_version(job)
        # A job that has had a turn goes to the back, so that a large one holds up no other.
        waiting = () if resumed else work.open_evaluations[job]
        since = min((each.create_index for each in waiting), default=work.index + 1)
        return Rank(-version.spec.priority if version else 0, since, job)
