"""The watched rollout of one job version."""

from typing import Literal

from roost.model.record import Record, Stored

DeploymentStatus = Literal["running", "paused", "successful", "failed", "cancelled"]


class Rollout(Record, frozen=True, kw_only=True):
    """One group's part in a deployment."""

    desired_total: int
    desired_canaries: int = 0
    promoted: bool = False
    auto_promote: bool = False
    auto_revert: bool = False
    progress_deadline_ns: int
    progress_by_ns: int = 0  # Zero while the clock stands: done, paused, or awaiting an operator.
    healthy_before: int = 0  # In the deployment that this one continues; only more is progress.

    # Counted afresh from allocations while the deployment is active, and kept as they were after.
    placed: int = 0
    healthy: int = 0
    healthy_canaries: int = 0
    unhealthy: int = 0
    canary_ids: tuple[str, ...] = ()
    stuck: bool = False  # It has no node to succeed on.

    @property
    def unpromoted(self) -> bool:
        return self.desired_canaries > 0 and not self.promoted

    @property
    def progress(self) -> str:
        if self.stuck:
            return "no node that can run it"
        if self.unpromoted:
            return f"{self.healthy_canaries} of {self.desired_canaries} canaries healthy"
        return f"{self.healthy} of {self.desired_total} healthy"


class Deployment(Stored, frozen=True, kw_only=True):
    id: str
    job: str
    job_index: int
    job_version: int
    status: DeploymentStatus
    description: str
    groups: dict[str, Rollout]
    continues: str = ""  # The first of those that a change of counts cut short, one after another.

    @property
    def origin(self) -> str:
        return self.continues or self.id

    @property
    def active(self) -> bool:
        return self.status in ("running", "paused")
