"""What a runner is told, and what it asks for. A *run* is one start of one task."""

from typing import Literal

from roost.model.job import Job, Task
from roost.model.messages import Assignment, Assignments
from roost.model.record import Record


class RunsListed(Record, frozen=True):
    """Every run that the keeper knows, said on each new connection after the news of each."""

    runs: tuple[str, ...]


class RunStarted(Record, frozen=True):
    run: str
    at_ns: int


class RunEnded(Record, frozen=True):
    run: str
    started_ns: int
    at_ns: int
    exit_code: int | None  # None if it could not be known.
    signal: int = 0
    earlier_boot: bool = False


StartStage = Literal["Failed Validation", "Setup Failure", "Driver Failure"]


class RunFailed(Record, frozen=True):
    """The task's program never ran."""

    run: str
    stage: StartStage
    reason: str
    transient: bool = False  # Such as a lack of memory, which a later try may not meet.


class Suspend(Record, frozen=True):
    """The node is going down on purpose: end the tasks, and bring them back at its next start."""


RunEvent = RunStarted | RunEnded | RunFailed
Event = Assignments | RunsListed | RunEvent | Suspend


class StartRun(Record, frozen=True):
    run: str
    assignment: Assignment
    job: Job  # With the allocation's group alone.
    task: Task


class StopRun(Record, frozen=True):
    run: str
    signal: str
    timeout_ns: int


class ReleaseRun(Record, frozen=True):
    """The keeper may forget this run, which has ended."""

    run: str


Effect = StartRun | StopRun | ReleaseRun
