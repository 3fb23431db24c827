"""A job as the cluster knows it: its entry in the register, and its versions."""

from typing import Any, Literal

from msgspec.structs import replace

from roost.model.job import Group, Job, UpdateStrategy
from roost.model.record import Record, Stored

JobStatus = Literal["pending", "running", "dead"]

# No user can make a namespace with a dot, and no policy reaches this one: the proxy has every key.
SYSTEM_NAMESPACE = "roost.system"
_STRANGER = "a job of another namespace"


def job_key(namespace: str, job_id: str) -> str:
    return f"{namespace}/{job_id}"


def split_job_key(key: str) -> tuple[str, str]:
    """A job's id may hold a slash; a namespace may not."""
    namespace, _, job_id = key.partition("/")
    return namespace, job_id


def slot_name(job: str, group: str, slot: int) -> str:
    return f"{split_job_key(job)[1]}.{group}[{slot}]"


def slot_name_for(reader: str, job: str, group: str, slot: int) -> str:
    """As the job `reader` is told it."""
    return slot_name(job, group, slot) if _are_neighbours(reader, job) else _STRANGER


def job_name_for(reader: str, job: str) -> str:
    """As `reader`, a job or a namespace, is told it. Another namespace's has no name."""
    space, id = split_job_key(job)
    if space == SYSTEM_NAMESPACE:
        return f"the cluster's own {id}"
    if split_job_key(reader)[0] == SYSTEM_NAMESPACE:  # Only an administrator acts for that one.
        return f"job {id} of the namespace {space}"
    return f"job {id}" if _are_neighbours(reader, job) else _STRANGER


def _are_neighbours(one: str, other: str) -> bool:
    return split_job_key(one)[0] == split_job_key(other)[0]


class Source(Record, frozen=True):
    """The text that a version was read from."""

    text: str
    format: str
    variable_flags: dict[str, str] = {}
    variables: str = ""


class JobVersion(Stored, frozen=True, kw_only=True):
    """Known by its `create_index`, which unlike `number` is not used again after a purge."""

    job: str
    number: int
    spec: Job
    hashes: dict[str, str]  # For each group, of the settings that force a replacement.
    stable: bool = False
    reverts: bool = False  # It brings an earlier version back.
    automatic: bool = False  # A failed deployment made it, so no operator is standing by.
    recounts: int = 0  # The earlier version from which it differs in counts alone.
    scaled_at: dict[str, int] = {}  # For each group whose count was set by scaling, that index.
    source: Source | None = None

    @property
    def release(self) -> int:
        """The same for a version and for those that only change its counts."""
        return self.recounts or self.create_index

    def group(self, name: str) -> Group:
        group = self.spec.group(name)
        if group is None:
            raise LookupError(f"version {self.number} of {self.job} has no group {name!r}")
        return group

    @property
    def jobs_depended_on(self) -> set[str]:
        spec = self.spec
        groups = () if spec.stop else spec.groups
        return {job_key(spec.namespace, each.job) for group in groups for each in group.depends_on}

    def update_of(self, group: Group) -> UpdateStrategy | None:
        """How this version of the group is rolled out."""
        rollback = group.rollback if self.reverts else None
        update = rollback or group.update
        if update is None or not self.automatic:
            return update
        canary = rollback.canary if rollback else 0
        health_check = "checks" if update.health_check == "manual" else update.health_check
        return replace(update, canary=canary, auto_promote=canary > 0, health_check=health_check)


class ScalingEvent(Record, frozen=True, kw_only=True):
    group: str
    count: int | None
    previous_count: int
    message: str
    error: bool
    meta: dict[str, Any] | None
    evaluation_id: str
    index: int
    at_ns: int


class Registration(Stored, frozen=True, kw_only=True):
    job: str
    job_index: int  # Its current version.
    status: JobStatus = "pending"
    parent: str = ""  # The key of the job that launched it.
    idempotency_token: str = ""
    scheduled_ns: int = 0  # A periodic job's runs are dealt with up to this moment.
    dead_since_ns: int = 0
    error: str = ""  # Why the scheduler gave up on it.
    scaling_events: tuple[ScalingEvent, ...] = ()
