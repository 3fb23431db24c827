"""A pretend keeper. Its runs are the truth about what runs, and they outlive the agent."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from random import Random

from roost.model.job import Group
from roost.model.messages import Assignment, VolumeOrder, VolumeReport
from roost.model.node import Fingerprint
from roost.model.record import MILLISECOND, SECOND
from roost.model.registration import job_key
from roost.runner.events import (
    LimitRun,
    RunEnded,
    RunEvent,
    RunFailed,
    RunStarted,
    StartRun,
    StopRun,
)
from roost.sim.clock import Clock, WallClock
from roost.sim.scenario import VOLUME_NAMES
from roost.sim.storage import Storage
from roost.sim.trace import Trace


@dataclass
class Run:
    name: str
    task: str
    assignment: Assignment
    group: Group
    status: RunEvent
    deadline_ns: int | None
    stopping: bool = False
    expired: bool = False


class Keeper:
    def __init__(self, node: Fingerprint, clock: Clock, random: Random, trace: Trace) -> None:
        self.node = node
        self.wall = WallClock(clock)
        self.runs: dict[str, Run] = {}
        self.storage = Storage()
        self.steady_ns = 0  # The clock of deadlines. Only `tick` moves it.
        self.spoiled = False  # No task can start.
        self.lenient = False  # Even a flawed task runs well.
        self.tell: Callable[[RunEvent], None] = lambda _: None
        self.on_start: Callable[[Keeper, Run], None] = lambda *_: None
        self._clock, self._random, self._trace = clock, random, trace

    def running(self) -> list[Run]:
        return [each for each in self.runs.values() if isinstance(each.status, RunStarted)]

    def start(self, start: StartRun) -> None:
        fate = "sound" if self.lenient else start.task.env["FATE"]
        status: RunEvent = RunStarted(start.run, self.wall.now_ns)
        if start.deadline_ns is not None and start.deadline_ns <= self.steady_ns:
            status = RunEnded(start.run, 0, self.wall.now_ns, None, expired=True)
        elif self.spoiled or fate == "broken":
            status = RunFailed(start.run, "Setup Failure", "It cannot start", self.spoiled)
        group = start.job.groups[0]
        run = Run(start.run, start.task.name, start.assignment, group, status, start.deadline_ns)
        self.runs[run.name] = run
        if isinstance(status, RunStarted):
            job = job_key(start.job.namespace, start.job.id)
            self._trace.note(f"{self.node.name} starts {run.name[:4]}", job)
            self.storage.write(start)
            self.on_start(self, run)
            self.storage.touch(start.assignment.volumes)
            if fate == "crashes":
                self._end_after(self._random.randrange(SECOND), run, 1)
            elif start.job.type.endswith("batch"):
                longest_s = 6 if fate == "brief" else 30
                self._end_after(self._random.randrange(longest_s * SECOND), run, 0)
        self.tell(status)

    def stop(self, stop: StopRun) -> None:
        if (run := self.runs.get(stop.run)) and not run.stopping:
            run.stopping = True
            slow = self._random.random() < 0.3
            self._end_after(stop.timeout_ns if slow else 10 * MILLISECOND, run, 130)

    def limit(self, limit: LimitRun) -> None:
        if (run := self.runs.get(limit.run)) and not run.expired:
            run.deadline_ns = limit.deadline_ns

    def release(self, name: str) -> None:
        if name in self.runs and not isinstance(self.runs[name].status, RunStarted):
            del self.runs[name]

    def change_volume(self, order: VolumeOrder) -> VolumeReport:
        """Those that an operator makes never fail, since nobody would try them again."""
        if order.order == "create" and self.spoiled and order.spec.name not in VOLUME_NAMES:
            self._trace.mark("volume could not be made")
            return VolumeReport(order.id, "failed", error="the disk is full")
        return self.storage.change_volume(order)

    def tick(self, elapsed_ns: int) -> None:
        self.steady_ns += elapsed_ns
        for run in self.runs.values():
            overdue = run.deadline_ns is not None and run.deadline_ns <= self.steady_ns
            if overdue and not run.stopping and isinstance(run.status, RunStarted):
                self._trace.mark("task stopped for want of a server")
                run.expired = True
                self.stop(StopRun(run.name, "SIGINT", SECOND))

    def end(self, run: Run, exit_code: int | None, earlier_boot: bool = False) -> None:
        if isinstance(run.status, RunStarted):
            self.storage.touch(run.assignment.volumes)
            times = (run.status.at_ns, self.wall.now_ns)
            run.status = RunEnded(run.name, *times, exit_code, 0, earlier_boot, run.expired)
            self.tell(run.status)

    def lose_power(self) -> None:
        for run in self.running():
            self.end(run, None, earlier_boot=True)

    def _end_after(self, delay_ns: int, run: Run, exit_code: int) -> None:
        self._clock.after(delay_ns, partial(self.end, run, exit_code))
