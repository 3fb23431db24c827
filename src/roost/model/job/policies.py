"""How a group answers to failure, new versions, drains, silence and load.

The defaults here are a service job's. Those of other job types are applied when a job is decoded.
"""

from typing import Any

from msgspec import field

from roost.model.job.block import (
    Block,
    Duration,
    LabelText,
    OptionalDuration,
)
from roost.model.record import HOUR, MINUTE, SECOND


class RestartPolicy(Block, frozen=True, kw_only=True):
    attempts: int = 2
    interval_ns: Duration = 30 * MINUTE
    delay_ns: Duration = 15 * SECOND
    mode: str = "fail"
    render_templates: bool = False


class ReschedulePolicy(Block, frozen=True, kw_only=True):
    attempts: int = 0
    interval_ns: Duration = 0
    delay_ns: Duration = 30 * SECOND
    delay_function: str = "exponential"
    max_delay_ns: Duration = HOUR
    unlimited: bool = True


class UpdateStrategy(Block, frozen=True, kw_only=True):
    max_parallel: int = 1
    health_check: str = "checks"
    min_healthy_time_ns: Duration = 10 * SECOND
    healthy_deadline_ns: Duration = 5 * MINUTE
    progress_deadline_ns: Duration = 10 * MINUTE
    canary: int = 0
    auto_promote: bool = False
    auto_revert: bool = False
    stagger_ns: Duration = 30 * SECOND
    order: str = "stop-first"
    """With "start-first", an old allocation is stopped only once its successor is healthy."""


class MigrateStrategy(Block, frozen=True, kw_only=True):
    max_parallel: int = 1
    health_check: str = "checks"
    min_healthy_time_ns: Duration = 10 * SECOND
    healthy_deadline_ns: Duration = 5 * MINUTE


class Dependency(Block, frozen=True, kw_only=True):
    """A job in the same namespace that must get this far before a group is started or updated."""

    job: LabelText = ""
    group: str = ""
    """Empty for all of that job's groups."""
    condition: str = "started"
    """Or "healthy", or "completed"."""
    required: bool = True
    """If not, a job that does not exist or is stopped holds nothing up."""


class Disconnect(Block, frozen=True, kw_only=True):
    lost_after_ns: Duration = 0
    replace: bool | None = None
    reconcile: str = "best_score"
    stop_on_client_after_ns: OptionalDuration = None


class Scaling(Block, frozen=True, kw_only=True):
    """Bounds on a group's count, or on one resource of a task, and an autoscaler's policy."""

    type: str = "horizontal"
    min: int = 0
    max: int = 0
    enabled: bool = True
    policy: dict[str, Any] = field(default_factory=dict)
