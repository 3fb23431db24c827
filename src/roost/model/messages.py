"""What a server and a node say to each other, as MessagePack over a WebSocket.

A node dials LINK_PATH and opens with Hello; the server answers Welcome or Refusal. From then on
the node sends Heartbeat, Report and Resync, and the server Assignments, Ack, Servers and Call.
For a Call the node dials CALL_PATH, so that a long log never delays a heartbeat. Both carry the
token in the header X-Nomad-Token.

Either side ignores fields that it does not know. Any other change needs a new PROTOCOL_VERSION.
"""

from typing import Literal

from roost.model.catalogue import ServiceInstance
from roost.model.job import Job
from roost.model.network import Attachment
from roost.model.node import Fingerprint
from roost.model.overlay import Overlay
from roost.model.record import Record
from roost.model.resources import PortLease
from roost.model.task_state import TaskState
from roost.model.volume import NodeData, VolumeLease, VolumeSpec

PROTOCOL_VERSION = 2
LINK_PATH = "/internal/link"
CALL_PATH = "/internal/call/{call_id}"
MAX_MESSAGE_BYTES = 64 * 2**20


class Message(Record, frozen=True, tag=True):
    pass


class Stamp(Record, frozen=True, order=True):
    """Where in which cluster's history assignments stand. A node never steps back in it."""

    cluster_id: str
    epoch: int  # Grows with each restore from a snapshot.
    term: int  # Grows with each new leader.
    index: int


class HealthWatch(Record, frozen=True):
    """Asks a node to judge an allocation's health, once for each `id`."""

    id: str
    use_checks: bool
    min_healthy_ns: int
    deadline_ns: int  # Counted from when the node first sees this watch and may start the tasks.
    needs_ready: bool = False  # It is not healthy before it is ready for connections.
    fails_fast: bool = False  # It is unhealthy as soon as a container's own check says so.


class Health(Record, frozen=True):
    watch_id: str
    healthy: bool
    at_ns: int


class RestartOrder(Record, frozen=True):
    """Asks a node to restart an allocation's tasks, once for each `id`."""

    id: str
    task: str  # Empty for each that runs.


class Assignment(Record, frozen=True, kw_only=True):
    """What the server wants of one allocation."""

    id: str
    job_index: int  # Its job version: a key of Assignments.jobs. An in-place update changes it.
    group: str
    slot: int
    ports: tuple[PortLease, ...] = ()
    # "wait": an allocation that this one succeeds has not ended yet. Fetch its images meanwhile.
    # "stop": end the tasks; if they never started, just report the allocation complete.
    # "lost": stop, and start nothing else until they have ended, for their room was given away.
    # "ended": the server knows that it ended; keep its files, and never start it.
    order: Literal["wait", "run", "stop", "lost", "ended"]
    watch: HealthWatch | None = None
    skip_shutdown_delay: bool = False
    volumes: tuple[VolumeLease, ...] = ()
    # Not to be put on an interface before the order is "run", and taken off before an end is
    # reported. The first has the default route. Only the services change while it lives.
    attachments: tuple[Attachment, ...] = ()
    published: tuple[PortLease, ...] = ()  # Ingress ports; `ports` are the node's own.
    # Before its first start, it takes the data of the first of these that has files on this node.
    inherits: tuple[str, ...] = ()
    recreated: bool = False  # Those are from before its job was removed: its container starts anew.
    withdrawal_done: int = 0  # The report's `withdrawal`, once no node sends it anything new.
    restart: RestartOrder | None = None


class VolumeOrder(Record, frozen=True):
    """Repeated until the node's report of it is committed. Nothing else deletes a volume."""

    id: str
    order: Literal["create", "delete", "discard"]  # To discard is to delete only if it is empty.
    spec: VolumeSpec


class VolumeReport(Record, frozen=True):
    id: str
    outcome: Literal["created", "deleted", "kept", "failed"]
    path: str = ""
    error: str = ""


class AllocationReport(Record, frozen=True, kw_only=True):
    """The whole of what a node knows of one allocation, so that a repeat does no harm."""

    id: str
    # "lost": the node stopped it, having been without a server for its `stop_on_client_after`.
    status: Literal["pending", "running", "complete", "failed", "lost"]
    tasks: dict[str, TaskState]
    health: Health | None = None
    obeyed: bool = False  # It is complete because it was told to stop, not because it finished.
    # Of one with attachments: its tasks run, its checks pass, and something listens on each port
    # of a service or an ingress that has no check. Only then is it sent connections.
    ready: bool = False
    presumed_ready: bool = False  # It has opened none of its ports, so its successor need not.
    passing: bool = False  # Its tasks run and its checks pass, be it watched or not.
    has_images: bool = False  # All that its tasks need are on the node, unpacked.
    services: tuple[ServiceInstance, ...] = ()  # Those that belong in the catalogue now.
    withdrawal: int = 0  # While a restart waits for traffic to leave: a number that names the wait.
    restarted: str = ""  # The id of the latest RestartOrder, once the old processes have ended.


class StickyDisk(Record, frozen=True, kw_only=True):
    """An allocation's sticky disk that is on a node. A restored server may not know of it."""

    allocation_id: str
    namespace: str
    job_id: str
    group: str
    slot: int
    started_ns: int  # Of a slot's disks, the one that started last has the data.


class Hello(Message, frozen=True):
    protocol: int
    fingerprint: Fingerprint
    cluster_id: str = ""  # The cluster that the node belongs to; another cluster refuses it.
    passive: bool = False  # A simulated node that wants no assignments.
    agent_id: str = ""  # New at each start of the agent, so that a clone is told from a reconnect.
    moved: bool = False  # Its data folder was last used on another machine, or at another path.
    disks: tuple[StickyDisk, ...] = ()
    data: NodeData | None = None


class Heartbeat(Message, frozen=True):
    fingerprint: Fingerprint | None = None  # If it has changed since the node last told it.


class Report(Message, frozen=True):
    """A node repeats what it reported, on its next link too, until the Ack comes."""

    sequence: int
    allocations: tuple[AllocationReport, ...]
    volumes: tuple[VolumeReport, ...] = ()
    # Owed for each Assignments that has an `overlay`; the newest stands for all before it. It says
    # that the kernel now matches: fences are up, members that no longer serve get no new
    # connection, and no allocation that is lost or forgotten has an interface on the overlay.
    applied: Stamp | None = None


class Resync(Message, frozen=True):
    """Asks for all assignments again, after a gap."""


class Welcome(Message, frozen=True):
    protocol: int
    cluster_id: str
    heartbeat_interval_ns: int
    node_pool: str = ""  # The server decides it, whatever the fingerprint said.


class Servers(Message, frozen=True):
    """Where a cluster of several servers can be dialled now. Any of them will do.

    Once the cluster's authority has been rotated, this also says what to trust them by.
    """

    addresses: tuple[str, ...]
    authority: str = ""  # PEM.
    retired: tuple[str, ...] = ()  # The pins of the authorities before it, oldest first.


class Refusal(Message, frozen=True):
    reason: str
    is_clone: bool = False  # Another agent is this node, and is alive.


class Assignments(Message, frozen=True, kw_only=True):
    """All of a node's assignments, or what changed since the message stamped `since`.

    An allocation that is removed, or missing from a full list, is forgotten: the node treats it
    as "lost" and then deletes its files. A sticky disk is deleted only if `removed` names it, in
    either kind of list, since a server that was restored leaves out what it never knew.
    """

    stamp: Stamp
    since: int | None  # The previous message's index; None for a full list.
    changed: tuple[Assignment, ...] = ()
    removed: tuple[str, ...] = ()
    kept: tuple[str, ...] = ()  # Forgotten as if a full list left them out: sticky disks stay.
    jobs: dict[int, Job] = {}  # Of each changed assignment whose order is "wait" or "run".
    volumes: tuple[VolumeOrder, ...] = ()
    discards: tuple[VolumeOrder, ...] = ()  # Apart, so that an older node ignores them.
    overlay: Overlay | None = None  # For a node whose fingerprint has `overlay`.
    data: NodeData | None = None  # To be stored before the rest is acted on.


class Ack(Message, frozen=True):
    """Every report up to `sequence` is committed."""

    sequence: int


class ReadLog(Message, frozen=True, kw_only=True):
    """Answered by LogChunks, oldest first; without end, if it follows a task that lives."""

    allocation_id: str
    task: str
    stream: Literal["stdout", "stderr"]
    origin: Literal["start", "end"]
    offset: int
    follow: bool


class ReadLines(Message, frozen=True, kw_only=True):
    """Answered by Lines of both streams, oldest first, and Finished. One that follows goes on."""

    allocation_id: str
    task: str
    since_ns: int = 0
    tail: int | None = None
    pattern: str = ""
    follow: bool = False


class ListProcesses(Message, frozen=True):
    """Answered by one Processes."""

    allocation_id: str


class ReadHostUsage(Message, frozen=True):
    """Answered by one HostUsage."""


class ReadTaskUsage(Message, frozen=True):
    """Answered by one TaskUsage for each task that runs."""

    allocation_id: str


class ReadChecks(Message, frozen=True):
    """Answered by one CheckResult for each of the allocation's checks."""

    allocation_id: str


class ListFolder(Message, frozen=True):
    """Answered by a FileInfo for each entry, and Finished."""

    allocation_id: str
    path: str


class StatFile(Message, frozen=True):
    """Answered by one FileInfo, and Finished."""

    allocation_id: str
    path: str


class ReadFile(Message, frozen=True):
    """Answered by LogChunks, and Finished. One that follows goes on until the file is deleted."""

    allocation_id: str
    path: str
    origin: Literal["start", "end"] = "start"
    offset: int = 0
    limit: int = 0  # In bytes; 0 is no limit.
    follow: bool = False


class SignalTasks(Message, frozen=True):
    allocation_id: str
    task: str  # Empty for each that runs.
    signal: str  # Such as SIGHUP.


class RestartTasks(Message, frozen=True):
    allocation_id: str
    task: str  # Empty for each that runs.
    all_tasks: bool  # Even those that have ended, in the order of their lifecycle.


class Execute(Message, frozen=True):
    """Answered by Outputs and then Exited, while the server sends Inputs. The server hangs up."""

    allocation_id: str
    task: str
    argv: tuple[str, ...]
    terminal: bool
    user: str = ""  # In place of the container's own.
    as_main: bool = False  # `argv` takes the place of the container's command, if it is not empty.


class Connect(Message, frozen=True):
    """Goes on as an Execute does, with a connection to that port in place of a command."""

    allocation_id: str
    port: int


class FindData(Message, frozen=True):
    """Answered by one FoundData."""

    paths: tuple[str, ...]


class ResolveImage(Message, frozen=True):
    """Answered by one ResolvedImage. Only for a node whose fingerprint has `resolves_images`."""

    name: str


class ApplyMeta(Message, frozen=True):
    """Answered by one NodeMeta. None unsets a name."""

    changes: dict[str, str | None]


class MeasureVolumes(Message, frozen=True):
    """Answered by one VolumeSizes. Like the next four, only for a node that has `copies_as`."""

    ids: tuple[str, ...]


class SendVolume(Message, frozen=True, kw_only=True):
    """Answered by Changed and an Inventory, unless it `verifies`, and then by rsync's Chunks."""

    id: str
    since_ns: int = 0  # The last pass's Inventory has this.
    is_last: bool = False  # It waits until no task uses the volume.
    verifies: bool = False


class ReceiveVolume(Message, frozen=True, kw_only=True):
    """It is sent all that answers a SendVolume. Its own Chunks go back, and Written ends it."""

    id: str
    is_first: bool = False  # Nothing that is in the folder can be trusted.
    is_last: bool = False  # The source no longer changes.
    verifies: bool = False  # Any difference is a Failure, and nothing is written.
    bytes_per_second: int = 0


class Pack(Message, frozen=True):
    """Answered by the Chunks of a tar archive, and Finished."""

    kind: Literal["volume", "disk"]
    id: str


class Unpack(Message, frozen=True):
    """It is sent what answers a Pack, and answers with Written."""

    kind: Literal["volume", "disk"]
    id: str  # For a disk, the heir's.


FileQuestion = ListFolder | StatFile | ReadFile
AllocationQuestion = (
    ReadLog
    | ReadLines
    | ListProcesses
    | ReadTaskUsage
    | ReadChecks
    | FileQuestion
    | SignalTasks
    | RestartTasks
)
DataQuestion = MeasureVolumes | SendVolume | ReceiveVolume | Pack | Unpack
NodeQuestion = ReadHostUsage | ApplyMeta | FindData | ResolveImage
Question = AllocationQuestion | Execute | Connect | NodeQuestion | DataQuestion


class Call(Message, frozen=True):
    """The node sends Accepted or Failure on the call's socket, then its answers, and closes it."""

    id: str
    question: Question


class Accepted(Message, frozen=True):
    pass


class Failure(Message, frozen=True):
    status: int  # As in HTTP.
    reason: str


class LogChunk(Message, frozen=True):
    file: str  # Such as alloc/logs/web.stdout.0
    offset: int  # Of the chunk's end in that file.
    data: bytes
    event: Literal["", "file truncated", "file deleted"] = ""


class Line(Record, frozen=True, array_like=True):
    at_ns: int
    stream: Literal["stdout", "stderr"]
    text: bytes


class Lines(Message, frozen=True):
    lines: tuple[Line, ...]


class Process(Record, frozen=True):
    task: str
    pid: int  # On the node.
    cpu_percent: float
    rss_bytes: int
    command: str


class Processes(Message, frozen=True):
    found: tuple[Process, ...]


class FileInfo(Message, frozen=True, kw_only=True):
    name: str
    mode: int  # As from stat(2).
    size_bytes: int
    modified_ns: int
    is_text: bool = False  # Known only to StatFile.


class Finished(Message, frozen=True):
    """Tells a whole answer from one that was cut short."""


class Input(Message, frozen=True):
    data: bytes = b""
    end: bool = False
    size: tuple[int, int] | None = None  # The terminal's rows and columns.


class Output(Message, frozen=True):
    stream: Literal["stdout", "stderr"]
    data: bytes  # Empty, it only tests the connection.


class Exited(Message, frozen=True):
    code: int


class Chunk(Message, frozen=True):
    data: bytes


class Changed(Message, frozen=True):
    """Some of the files and folders touched since the last pass, whatever their times say."""

    paths: tuple[bytes, ...]


class Inventory(Message, frozen=True, kw_only=True):
    size_bytes: int  # On the disk.
    inodes: int
    changed_bytes: int
    has_holes: bool
    has_hard_links: bool
    since_ns: int  # Any change that this pass misses has this time or a later one.


class Written(Message, frozen=True):
    """All of it is on the disk."""

    path: str


class VolumeSizes(Message, frozen=True):
    size_bytes: dict[str, int]


class FoundData(Message, frozen=True):
    paths: tuple[str, ...]  # Those that are a file, or a folder that is not empty.


class ResolvedImage(Message, frozen=True):
    digest: str  # Of the index, if the tag has several platforms.


class NodeMeta(Message, frozen=True):
    effective: dict[str, str]
    static: dict[str, str]  # From the node's flags.
    dynamic: dict[str, str | None]  # Set while it ran. None hides a static value.


class HostUsage(Message, frozen=True, kw_only=True):
    uptime_s: int
    cpu_used_mhz: float
    memory_total_bytes: int
    memory_available_bytes: int
    disk_total_bytes: int
    disk_available_bytes: int


class TaskUsage(Message, frozen=True, kw_only=True):
    task: str
    cpu_percent: float  # Of one core.
    cpu_used_mhz: float
    rss_bytes: int


class CheckResult(Message, frozen=True, kw_only=True):
    id: str
    check: str
    service: str
    task: str  # Empty for a group's service.
    gates_health: bool
    status: Literal["pending", "success", "failure"]
    status_code: int = 0  # Of an HTTP check.
    output: str
    at_ns: int


FromNode = Hello | Heartbeat | Report | Resync
FromServer = Welcome | Servers | Refusal | Assignments | Ack | Call
Answer = (
    Accepted
    | Failure
    | LogChunk
    | Lines
    | Processes
    | HostUsage
    | TaskUsage
    | CheckResult
    | FileInfo
    | Finished
    | Output
    | Exited
    | NodeMeta
    | FoundData
    | ResolvedImage
    | Chunk
    | Changed
    | Inventory
    | Written
    | VolumeSizes
)
Feed = Chunk | Changed | Inventory | Finished  # What a node is sent on a call that stores data.
