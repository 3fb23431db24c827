"""Every way to change the cluster, and the answers."""

from typing import Any

from roost.model.job import Job
from roost.model.messages import AllocationReport
from roost.model.node import Fingerprint
from roost.model.record import Record
from roost.model.registration import Source


class Command(Record, frozen=True):
    pass


class TakeOffice(Command, frozen=True):
    """A leader's first command. It founds the cluster, if there is none."""

    token_digest: str


class RegisterJob(Command, frozen=True):
    spec: Job
    source: Source | None = None
    check_index: int | None = None  # Refuse unless this is the job's index; 0 for a new job.
    preserve_counts: bool = False


class StopJob(Command, frozen=True):
    job: str
    purge: bool = False
    skip_shutdown_delay: bool = False


class ScaleJob(Command, frozen=True):
    job: str
    group: str
    count: int | None  # None only notes the event, as an autoscaler does to report an error.
    message: str = ""
    error: bool = False
    meta: dict[str, Any] | None = None
    check_index: int | None = None
    override_policy: bool = False


class EvaluateJob(Command, frozen=True):
    job: str
    force_reschedule: bool = False


class RevertJob(Command, frozen=True):
    job: str
    version: int
    check_version: int | None = None


class StopAllocation(Command, frozen=True):
    id: str
    skip_shutdown_delay: bool = False


class PromoteDeployment(Command, frozen=True):
    id: str
    groups: tuple[str, ...] | None = None  # None for all.


class PauseDeployment(Command, frozen=True):
    id: str
    pause: bool


class FailDeployment(Command, frozen=True):
    id: str


class RegisterNode(Command, frozen=True):
    fingerprint: Fingerprint


class NoteSilence(Command, frozen=True):
    node_id: str


class ReportAllocations(Command, frozen=True):
    node_id: str
    reports: tuple[AllocationReport, ...]


class Receipt(Record, frozen=True):
    index: int
    evaluation_id: str = ""
    job_index: int = 0
    reverted_to: int | None = None


class Refused(Exception):
    """A command that changed nothing. Its text is a sentence for whoever sent it."""


class NotFound(Refused):
    pass


class Conflict(Refused):
    """A check-and-set lost to another write."""


class Overloaded(Refused):
    pass


class Unavailable(Refused):
    """The server cannot commit. A command that was on its way to disk may yet take effect."""


Result = Receipt | Exception
