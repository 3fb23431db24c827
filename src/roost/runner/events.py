"""What a runner is told, and what it asks for. A *run* is one start of one task."""

from typing import Literal

from roost.model.job import Check, Job, Service, Task
from roost.model.job.network import Dns
from roost.model.messages import Assignment, Assignments, VolumeOrder, VolumeReport
from roost.model.network import Attachment
from roost.model.overlay import Overlay
from roost.model.record import Record
from roost.model.resources import PortLease
from roost.runner.records import ImageFacts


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
    expired: bool = False  # The keeper stopped it at its deadline, or for that never started it.
    out_of_memory: bool = False  # It failed after the kernel killed a process at its memory limit.
    unwritten: tuple[str, ...] = ()  # As in TaskState. The agent looks, after the keeper's word.


class RunFetched(Record, frozen=True):
    """The task's payload and artifacts are in place."""

    run: str


class RunPrepared(Record, frozen=True):
    """Its templates are too."""

    run: str


class RunLacksImage(Record, frozen=True):
    """The image that was fetched for it is no longer on the node, so it did not start."""

    run: str


StartStage = Literal[
    "Failed Validation", "Setup Failure", "Driver Failure", "Failed Artifact Download"
]


class RunFailed(Record, frozen=True):
    """The task's program never ran."""

    run: str
    stage: StartStage
    reason: str
    transient: bool = False  # Such as a lack of memory, which a later try may not meet.


class ImageFetched(Record, frozen=True):
    allocation_id: str
    task: str
    image: ImageFacts


class ImageFailed(Record, frozen=True):
    allocation_id: str
    task: str
    reason: str
    transient: bool = False  # Such as a registry that is down, unlike one that has no such image.
    stage: StartStage = "Driver Failure"


class Suspend(Record, frozen=True):
    """The node is going down on purpose: end the tasks, and bring them back at its next start."""


class ServerHeard(Record, frozen=True):
    """The server answered a ping, on a link whose assignments the node has all applied."""

    asked_ns: int  # When the ping was sent, on the keeper's steady clock.


CheckStatus = Literal["passing", "warning", "critical"]


class Probed(Record, frozen=True):
    allocation_id: str
    number: int
    status: CheckStatus
    output: str = ""
    status_code: int = 0


class Wired(Record, frozen=True):
    """The kernel is as the last Wire asked, but for what is named here."""

    faults: dict[str, str] = {}  # By allocation: why its namespace was not made, or not removed.
    withheld: tuple[str, ...] = ()  # Namespaces that are missing and were not confirmed.
    error: str = ""  # Why the rest, such as fences and balancing, may not be as asked.


class Surveyed(Record, frozen=True):
    allocation_id: str
    number: int
    listening: bool  # On the ports that were asked about.
    busy: bool  # An inbound connection is in use.


class RestartAsked(Record, frozen=True):
    allocation_id: str
    tasks: tuple[str, ...]
    reason: str


class SignalAsked(Record, frozen=True):
    allocation_id: str
    tasks: tuple[str, ...]
    signal: str
    reason: str


class FailAsked(Record, frozen=True):
    """Stop the tasks as failed, whatever their restart policies."""

    allocation_id: str
    tasks: tuple[str, ...]
    reason: str


class Note(Record, frozen=True):
    """Add to the tasks' events."""

    allocation_id: str
    tasks: tuple[str, ...]
    type: str
    message: str
    supersedes: bool = False  # It takes the place of earlier events of its type.


RunEvent = RunStarted | RunEnded | RunFailed
Progress = RunFetched | RunPrepared | RunLacksImage
Request = RestartAsked | SignalAsked | FailAsked | Note
ImageNews = ImageFetched | ImageFailed
Answer = Probed | VolumeReport | Wired | Surveyed | ImageNews
Event = Assignments | RunsListed | RunEvent | Progress | Request | Suspend | ServerHeard | Answer


class StartRun(Record, frozen=True):
    run: str
    assignment: Assignment
    job: Job  # With the allocation's group alone.
    task: Task
    deadline_ns: int | None = None  # As in LimitRun.
    inherits: tuple[str, ...] = ()  # Those of the assignment's whose files nothing uses any more.
    address: int = 0  # In the allocation's namespace, if it has one.


class FetchImage(Record, frozen=True):
    """Answered by ImageFetched or ImageFailed. The image is kept until the allocation has ended."""

    start: StartRun  # It has a run only if the task's files are in place.


class CancelFetch(Record, frozen=True):
    allocation_id: str
    task: str


class PrepareRun(Record, frozen=True):
    """Put the task's files in place. Answered by RunPrepared or RunFailed; ReleaseRun cancels."""

    start: StartRun
    fetch: bool  # The payload and artifacts too, followed by RunFetched.


class SignalRun(Record, frozen=True):
    run: str
    signal: str


class StopRun(Record, frozen=True):
    run: str
    signal: str
    timeout_ns: int


class ReleaseRun(Record, frozen=True):
    """The keeper may forget this run, which has ended."""

    run: str


class LimitRun(Record, frozen=True):
    """Moves the time at which the keeper stops a run unasked, unless that time has come."""

    run: str
    deadline_ns: int | None  # On the keeper's steady clock; None for never.
    signal: str
    timeout_ns: int


class Probe(Record, frozen=True):
    """Try a check once, and answer with Probed within its timeout."""

    number: int
    assignment: Assignment
    job: Job  # With the allocation's group alone.
    task: str  # Empty for a group's service.
    service: Service
    check: Check
    address: int = 0  # As in StartRun.
    run: str = ""  # In which a script check is run.


class ChangeVolume(Record, frozen=True):
    """Answered by a VolumeReport."""

    order: VolumeOrder


class Namespace(Record, frozen=True):
    """An allocation's own network: on the node's bridge, then on overlay networks."""

    id: str
    attachments: tuple[Attachment, ...] = ()
    bridge_address: int = 0
    ports: tuple[PortLease, ...] = ()  # The node's, which lead to its first address.
    dns: Dns | None = None


class Wire(Record, frozen=True):
    """All that the kernel should hold; any other namespace goes first. Answered by Wired."""

    overlay: Overlay | None
    namespaces: tuple[Namespace, ...] = ()
    unwanted: tuple[str, ...] = ()  # Allocations that wait to hear that theirs is gone.
    # Until a server is heard, overlay addresses stay where they are and none is put anywhere new.
    confirmed: bool = True


class Survey(Record, frozen=True):
    """Look at the sockets in an allocation's namespace, and answer with Surveyed."""

    allocation_id: str
    number: int
    ports: tuple[int, ...]
    one_will_do: bool = False


RunEffect = PrepareRun | StartRun | SignalRun | StopRun | ReleaseRun | LimitRun
Effect = RunEffect | FetchImage | CancelFetch | Probe | ChangeVolume | Wire | Survey
