"""Giving jobs their passes: by priority and then by age, waiters and newcomers alike."""

from collections.abc import Iterable, Iterator

from roost.core import evaluations
from roost.core.controllers.base import Changes, Controller, Outcome
from roost.core.controllers.job_waiters import Place, Waiters
from roost.core.controllers.job_wakeups import Wakeups
from roost.core.schedule import schedule_job
from roost.core.slices import Sliced
from roost.core.workspace import Workspace
from roost.model.evaluation import Trigger

_COST_PER_PASS = 8
_EXAMINED_PER_WRITE = 10


class Jobs(Controller):
    name = "jobs"
    is_swept = True

    def __init__(self, work: Workspace) -> None:
        super().__init__(work)
        self._waiters = Waiters(work)
        self._triggers: dict[str, Trigger] = {}  # What first woke each job that awaits its pass.
        self._retries: set[str] = set()
        self._resumed: set[str] = set()
        self._last_pass = "", 0  # The job, and the index of its writes.

    def keys(self) -> Iterable[str]:
        return self.work.every_job()

    def woken_by(self, changes: Changes) -> Iterator[str]:
        wakeups, waiters = Wakeups(self.work, changes), self._waiters
        own = self._last_pass[0] if self._last_pass[1] == self.work.index else ""
        self._last_pass = "", 0
        for job, trigger in wakeups.jobs.items():
            if job != own:
                yield self._wake(job, trigger)
        retries = waiters.dissolve() if wakeups.changes_candidates else []
        if wakeups.may_help_any:
            retries += (each.job for each in self.work.evaluations_by_status["blocked"])
        for lack in sorted(wakeups.eased):
            retries += waiters.after_release(lack)
        if wakeups.filled_pools:
            retries += waiters.unaware_of(wakeups.filled_pools)
        yield from self._retry([each for each in retries if each != own])

    def reconcile(self, key: str, budget: int) -> Sliced[Outcome]:
        work, written = self.work, len(self.work.log)
        trigger = self._triggers.pop(key, "node-update")
        self._retries.discard(key)
        self._resumed.discard(key)
        self._waiters.leave(key)
        outcome = yield from schedule_job(work, key, trigger, budget)
        written = len(work.log) - written
        self._last_pass = (key, work.index) if written else ("", 0)
        if not outcome.finished:
            self._triggers[key] = trigger
            self._resumed.add(key)
        elif outcome.awaited_room:
            self._waiters.wait_in_line(Place(self.rank(key), key), outcome.awaited_room)
        else:
            self._waiters.wait_alone(key)
        cost = _COST_PER_PASS + outcome.examined // _EXAMINED_PER_WRITE
        return Outcome(outcome.look_again_ns, outcome.finished, cost)

    def rank(self, key: str) -> tuple[int, int]:
        work = self.work
        version = work.current_version(key)
        # A job that has had a turn goes to the back, so that a large one holds up no other.
        waiting = () if key in self._resumed else work.open_evaluations[key]
        since = min((each.create_index for each in waiting), default=work.index + 1)
        return -version.spec.priority if version else 0, since

    def is_retry(self, key: str) -> bool:
        return key in self._retries

    def next_in_line(self, key: str) -> Iterable[str]:
        return self._retry(self._waiters.after_pass(key))

    def timer_fired(self, key: str) -> None:
        self._wake(key, "alloc-failure")

    def give_up(self, key: str, error: str) -> None:
        evaluations.give_up(self.work, key, error)
        self._waiters.wait_alone(key)
        self._last_pass = key, self.work.index

    def _wake(self, job: str, trigger: Trigger) -> str:
        self._retries.discard(job)
        self._triggers.setdefault(job, trigger)
        self._waiters.leave(job)
        return job

    def _retry(self, jobs: list[str]) -> list[str]:
        for job in jobs:
            is_retry = job in self._retries or job not in self._triggers
            self._wake(job, "queued-allocs")
            if is_retry:
                self._retries.add(job)
        return jobs
