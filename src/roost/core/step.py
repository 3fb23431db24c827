"""One step of the core: commands, then timers, then a pass for each key that those woke.

Each command and each pass is a unit with its own index and savepoint, so one that raises leaves no
trace and harms no other.

Keys have their passes by rank, until the step's budget is spent. Those that keep being woken in
vain could spend it all, step after step, so a step that wasted much also serves the keys that have
been queued longest.
"""

from collections.abc import Iterable, Sequence
from math import ceil
from random import Random
from typing import NamedTuple

from roost.core import commands as handlers
from roost.core.agenda import Queue, Subject, Timers
from roost.core.controllers import CONTROLLERS
from roost.core.controllers.base import Changes, Controller, Outcome
from roost.core.slices import Sliced, at_once
from roost.core.workspace import Workspace
from roost.model.commands import Command, Result
from roost.model.controller_error import ControllerError, error_id
from roost.model.record import MINUTE
from roost.state.tables import Batch, Change, Tables

# Work is counted in rows written. This many take about 20 ms.
WORK_PER_STEP = 1000
RETRY_AFTER_ERROR_NS = MINUTE


class Fault(NamedTuple):
    """A bug, met by a controller."""

    key: str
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
        self,
        committed: Tables,
        random: Random,
        work_per_step: int = WORK_PER_STEP,
        controllers: Sequence[type[Controller]] = CONTROLLERS,
    ) -> None:
        self.work = Workspace(committed, random)
        self._work_per_step, self._kinds = work_per_step, controllers
        self._faults: list[Fault] = []
        self.missed_wakeups = 0
        self.clear_agenda()
        self.wake_everything()

    def clear_agenda(self) -> None:
        """Forget all that was to be done, now or later."""
        self._controllers = [kind(self.work) for kind in self._kinds]
        self._queue = Queue()
        self._timers = Timers()
        self._unswept: list[Subject] = []

    @property
    def busy(self) -> bool:
        """Whether another step has work to do at once."""
        return bool(self._queue)

    @property
    def keys_waiting(self) -> int:
        return len(self._queue)

    @property
    def next_timer_ns(self) -> int | None:
        return self._timers.next_ns()

    def wake_everything(self) -> None:
        for number, controller in enumerate(self._controllers):
            self._enqueue(number, controller.keys())

    def step(self, commands: Sequence[Command], now_ns: int, sweep: bool = False) -> Step:
        return at_once(self.sliced_step(commands, now_ns, sweep))

    def sliced_step(self, commands: Sequence[Command], now_ns: int, sweep: bool) -> Sliced[Step]:
        """With `sweep`, a step that has time left also checks one key that nothing woke."""
        work = self.work
        work.now_ns = max(work.now_ns, now_ns)  # A clock that is set back stands still instead.
        self._queue.begin_step()
        results = []
        for command in commands:
            results.append(self._apply(command))
            yield
        self._wake(work.log)
        for number, key in self._timers.pop_due(work.now_ns):
            self._controllers[number].timer_fired(key)
            self._enqueue(number, [key])
        budget, wasted = self._work_per_step, 0
        while self._queue and budget > 0:
            cost = yield from self._pass(self._queue.pop(), budget)
            budget -= cost.work
            wasted += cost.work * cost.in_vain
        if self._queue and wasted * 4 >= self._work_per_step:
            # Guards against: a queue that is woken in vain keeps every step to itself
            yield from self._serve_passed_over()
        if sweep and not self._queue:
            yield from self._sweep()
        faults, self._faults = self._faults, []
        return Step(work.take_batch(), results, faults)

    def _serve_passed_over(self) -> Sliced[None]:
        budget = self._work_per_step / 2
        for subject in self._queue.passed_over(self._is_retry):
            self._queue.remove(subject)
            cost = yield from self._pass(subject, ceil(budget))
            if (budget := budget - cost.work) <= 0:
                return

    def _is_retry(self, subject: Subject) -> bool:
        return self._controllers[subject.controller].is_retry(subject.key)

    def _apply(self, command: Command) -> Result:
        savepoint = self.work.begin()
        try:
            return handlers.apply(self.work, command)
        except Exception as error:
            self.work.roll_back(savepoint)
            return error
        finally:
            self.work.end(savepoint)

    def _pass(self, subject: Subject, budget: int) -> Sliced[_Cost]:
        work, (number, key) = self.work, subject
        controller, savepoint = self._controllers[number], work.begin()
        try:
            outcome = yield from controller.reconcile(key, budget)
            if work.errors and (mended := work.errors.get(error_id(controller.name, key))):
                work.delete(work.errors, mended)
        except Exception as error:
            work.roll_back(savepoint)
            savepoint = work.begin()
            self._note_error(controller, key, error)
            outcome = Outcome(work.now_ns + RETRY_AFTER_ERROR_NS)
        changes = work.end(savepoint)
        self._timers.set(subject, outcome.look_again_ns)
        self._wake(changes, but=subject)
        self._enqueue(number, () if outcome.finished else [key])
        # Guards against: the head of a line does not wake the next
        self._enqueue(number, controller.next_in_line(key))
        in_vain = all(change[0] is not work.allocations for change in changes)
        return _Cost(outcome.cost + len(changes), in_vain)

    def _note_error(self, controller: Controller, key: str, error: Exception) -> None:
        work, id = self.work, error_id(controller.name, key)
        self._faults.append(Fault(key, error))
        text = f"the server met a bug in its work on {controller.name}: {error!r}"
        if known := work.errors.get(id):
            work.update(work.errors, known, text=text)
        else:
            work.put(work.errors, ControllerError(id=id, text=text, **work.birth()))
        controller.give_up(key, text)

    def _sweep(self) -> Sliced[None]:
        """Mends a missed wake-up, and counts it: with none missed, this changes no allocation."""
        self._unswept = self._unswept or [
            Subject(number, key)
            for number, controller in enumerate(self._controllers)
            for key in (controller.keys() if controller.is_swept else ())
        ]
        if not self._unswept:
            return
        work, start, subject = self.work, len(self.work.log), self._unswept.pop()
        yield from self._pass(subject, self._work_per_step)
        if any(new for table, _, _, new in work.log[start:] if table is work.allocations):
            self.missed_wakeups += 1
            missed = RuntimeError("the sweep found work that nothing had woken")
            self._faults.append(Fault(subject.key, missed))

    def _wake(self, log: Sequence[Change], but: Subject | None = None) -> None:
        if not log:
            return
        changes = Changes(log)
        for number, controller in enumerate(self._controllers):
            try:
                woken = list(controller.woken_by(changes))
            except Exception as error:
                self._faults.append(Fault(controller.name, error))
                # Waking too much is safe, unless its own passes set that off without end.
                woken = [] if but and but.controller == number else list(controller.keys())
            if woken:
                self._enqueue(number, (each for each in woken if (number, each) != but))

    def _enqueue(self, number: int, keys: Iterable[str]) -> None:
        for key in keys:
            if (subject := Subject(number, key)) not in self._queue:
                self._queue.add(subject, self._controllers[number].rank(key))
