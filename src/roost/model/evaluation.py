"""A request to schedule a job, and what came of it."""

from typing import Literal

from roost.model.record import Record, Stored
from roost.model.shortfall import Shortfall

# Nomad's names for why an evaluation exists.
Trigger = Literal[
    "job-register",
    "job-deregister",
    "job-scaling",
    "alloc-stop",
    "alloc-failure",
    "node-update",
    "node-drain",
    "preemption",
    "periodic-job",
    "deployment-watcher",
    "queued-allocs",
]


class GroupChanges(Record, frozen=True, kw_only=True):
    """How many of a group's allocations a plan touches, and how."""

    place: int = 0
    stop: int = 0
    in_place: int = 0
    destructive: int = 0
    canary: int = 0
    migrate: int = 0
    reschedule_now: int = 0
    reschedule_later: int = 0
    ignore: int = 0
    preemptions: int = 0


class Evaluation(Stored, frozen=True, kw_only=True):
    """A job has at most one that is blocked, and one that is pending until `wait_until_ns`."""

    id: str
    job: str
    job_index: int
    job_type: str
    priority: int
    trigger: Trigger
    status: Literal["pending", "blocked", "complete", "failed", "canceled"] = "pending"
    description: str = ""
    deployment_id: str = ""
    previous_id: str = ""
    blocked_id: str = ""
    wait_until_ns: int = 0
    shortfalls: dict[str, Shortfall] | None = None
    changes: dict[str, GroupChanges] | None = None

    @property
    def open(self) -> bool:
        return self.status in ("pending", "blocked")
