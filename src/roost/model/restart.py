"""A rolling restart of a job's tasks, and one allocation's part in it."""

from typing import Literal

from roost.model.record import Record, Stored


class RestartSpec(Record, frozen=True):
    group: str = ""  # Empty for all.
    task: str = ""  # Empty for each that runs.
    batch_size: int = 1
    batch_wait_ns: int = 0  # 0 for the group's min_healthy_time.


class Restart(Stored, frozen=True, kw_only=True):
    id: str
    job: str
    spec: RestartSpec
    status: Literal["running", "successful", "failed", "cancelled"] = "running"
    reason: str = ""  # Why it failed or was cancelled. While it runs, why no batch can begin.
    batch: tuple[str, ...] = ()  # The allocations that it has taken out of service.
    restarted: int = 0  # How many have come back.
    remaining: int = 0  # How many have yet to be given a batch.


class RestartProgress(Record, frozen=True):
    """Kept on the allocation afterwards, so that a restart passes it only once."""

    restart_id: str
    task: str
    # "skipped": the allocation itself was stopped meanwhile.
    stage: Literal["stopping", "starting", "healthy", "done", "failed", "skipped"] = "stopping"
    since_ns: int = 0  # When that stage began.
    task_restarts: int = 0  # Its tasks' count when it became healthy. A rise means a crash.

    @property
    def active(self) -> bool:
        return self.stage in ("stopping", "starting", "healthy")
