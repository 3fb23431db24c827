"""Every way to change the cluster, and the answers."""

from typing import Any, Literal

from roost.model.allocation import Move
from roost.model.cluster import NamespaceSpec, PoolSpec, SchedulerSettings
from roost.model.job import Constraint, Job
from roost.model.messages import AllocationReport, StickyDisk, VolumeReport
from roost.model.network import DEFAULT_CLUSTER_RANGE
from roost.model.node import DrainSpec, Fingerprint
from roost.model.record import Record
from roost.model.registration import JobVersion, Source
from roost.model.restart import RestartSpec
from roost.model.stack_records import SealedFile, StackSpec
from roost.model.variable import WrappedKey
from roost.model.volume import NodeData, VolumeSpec
from roost.model.volume_move import MoveOptions


class Command(Record, frozen=True):
    pass


class BeginTerm(Command, frozen=True):
    """A leader's first command. It founds the cluster, if there is none."""

    token_digest: str
    cluster_range: str = DEFAULT_CLUSTER_RANGE  # Taken at the founding only.
    restored: bool = False  # The state is from a backup, and may be older than what nodes know.


class ConfigureScheduler(Command, frozen=True):
    settings: SchedulerSettings
    check_index: int | None = None


class CollectGarbage(Command, frozen=True):
    pass


class PutPool(Command, frozen=True):
    spec: PoolSpec


class DeletePool(Command, frozen=True):
    name: str


class RegisterJob(Command, frozen=True):
    spec: Job
    source: Source | None = None
    check_index: int | None = None  # Refuse unless this is the job's index; 0 for a new job.
    preserve_counts: bool = False
    force: bool = False  # Make a new version even if nothing has changed.
    found: dict[str, tuple[str, ...]] = {}  # By node: the paths of its binds that hold data there.


class BeginOneOff(Command, frozen=True):
    """A copy of a service's container, with no ports, names, checks or restarts."""

    job: str
    task: str
    suffix: str


class StopJob(Command, frozen=True):
    job: str
    purge: bool = False
    skip_shutdown_delay: bool = False
    keep_claims: bool = False  # Even if it is purged.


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


class MarkStable(Command, frozen=True):
    job: str
    version: int
    stable: bool


class ForcePeriodic(Command, frozen=True):
    job: str


class DispatchJob(Command, frozen=True):
    job: str
    payload: bytes = b""
    meta: dict[str, str] = {}
    idempotency_token: str = ""
    id_prefix: str = ""
    priority: int = 0  # If not 0, in place of the parent's.


class PutNamespace(Command, frozen=True):
    specs: tuple[NamespaceSpec, ...]


class DeleteNamespace(Command, frozen=True):
    name: str


class PutVariable(Command, frozen=True):
    namespace: str
    path: str
    key_id: str
    sealed: bytes
    check_index: int | None = None  # 0 if it must not exist.
    also_delete: tuple[str, ...] = ()  # The paths of the old content's further parts.


class DeleteVariable(Command, frozen=True):
    namespace: str
    path: str
    check_index: int | None = None
    also_delete: tuple[str, ...] = ()


class AddKey(Command, frozen=True):
    key: WrappedKey


class StopAllocation(Command, frozen=True):
    id: str
    skip_shutdown_delay: bool = False


class RestartJob(Command, frozen=True):
    job: str
    id: str
    spec: RestartSpec


class CancelRestarts(Command, frozen=True):
    job: str


class MoveAllocations(Command, frozen=True):
    moves: dict[str, Move]  # By the allocation's id.


class CallOffMoves(Command, frozen=True):
    jobs: tuple[str, ...]


class PromoteDeployment(Command, frozen=True):
    id: str
    groups: tuple[str, ...] | None = None  # None for all.


class PauseDeployment(Command, frozen=True):
    id: str
    pause: bool


class FailDeployment(Command, frozen=True):
    id: str


class JudgeAllocations(Command, frozen=True):
    """An operator's verdicts on the allocations of a deployment."""

    deployment_id: str
    healthy: tuple[str, ...] = ()
    unhealthy: tuple[str, ...] = ()


class RegisterNode(Command, frozen=True):
    fingerprint: Fingerprint
    disks: tuple[StickyDisk, ...] = ()
    data: NodeData | None = None


class NoteSilence(Command, frozen=True):
    node_id: str


class ReportAllocations(Command, frozen=True):
    node_id: str
    reports: tuple[AllocationReport, ...]
    volumes: tuple[VolumeReport, ...] = ()


class NoteApplied(Command, frozen=True):
    """How far the peers have programmed their kernels with what they were told of the overlay."""

    index: int
    behind: dict[str, int] = {}  # Those that have not come as far, with where each stands.


class SetEncryption(Command, frozen=True):
    wanted: bool


class NoteClone(Command, frozen=True):
    node_id: str
    address: str  # Of the second agent that claimed to be this node.


class MoveNode(Command, frozen=True):
    node_id: str
    node_pool: str


class SetEligibility(Command, frozen=True):
    node_id: str
    eligible: bool


class DrainNode(Command, frozen=True):
    node_id: str
    spec: DrainSpec | None  # None ends a drain.
    mark_eligible: bool = False
    meta: dict[str, str] = {}


class PurgeNode(Command, frozen=True):
    node_id: str


class RevokeNode(Command, frozen=True):
    node_id: str


class AdmitNode(Command, frozen=True):
    node_id: str
    digest: str
    invitation_id: str = ""  # Empty if a management token asks.


class Invite(Command, frozen=True):
    id: str
    digest: str
    expires_ns: int
    description: str = ""
    node_id: str = ""
    node_pool: str = ""
    for_server: bool = False


class AdmitServer(Command, frozen=True):
    """Gives a join token to one server, which may ask again until it has joined."""

    invitation_id: str
    name: str
    has_joined: bool = False


class RevokeInvitation(Command, frozen=True):
    id: str


class FoundAuthority(Command, frozen=True):
    certificate: str
    key_id: str
    sealed: bytes


class PutVolume(Command, frozen=True):
    spec: VolumeSpec
    id: str = ""  # To change one that exists.
    node_id: str = ""  # If empty, a node is chosen by the next two.
    node_pool: str = ""
    constraints: tuple[Constraint, ...] = ()
    path: str = ""  # To register a folder that exists, instead of creating one.
    imports: bool = False  # Its files are to come, and then FinishImport.


class FinishImport(Command, frozen=True):
    id: str
    path: str


class MoveVolume(Command, frozen=True):
    id: str  # The move's.
    volume_id: str
    node_id: str
    options: MoveOptions = MoveOptions()


class CancelVolumeMove(Command, frozen=True):
    id: str


class NotePass(Command, frozen=True):
    """How a pass of a move ended. After a good one, the copies are on the target's disk."""

    move_id: str
    pass_id: int
    paths: tuple[str, ...] = ()  # Of the copies, in their order.
    size_bytes: int = 0
    took_ns: int = 0
    error: str = ""
    is_hopeless: bool = False  # Another try would meet the same error.


class NoteDiskCopy(Command, frozen=True):
    """The allocation has its predecessor's sticky disk, or must do without."""

    allocation_id: str


class DeleteVolume(Command, frozen=True):
    id: str
    force: bool = False  # Removes its claims too.
    if_importing: bool = False


class DeleteClaim(Command, frozen=True):
    id: str


class DeleteDisk(Command, frozen=True):
    id: str


class PutNetwork(Command, frozen=True):
    name: str
    subnet: str = ""  # If empty, one is chosen.
    namespace: str = "default"  # The one that asks, and that owns a new network.
    # None leaves either as it is.
    internal: bool | None = None
    shared_with: tuple[str, ...] | None = None
    # To add to `shared_with` and take from it, as it then stands. The network must exist.
    share: tuple[str, ...] | None = None
    unshare: tuple[str, ...] | None = None


class DeleteNetwork(Command, frozen=True):
    name: str
    owner: str | None = None  # If set, it is refused unless this is the network's namespace.


class ApplyStack(Command, frozen=True):
    namespace: str
    name: str
    spec: StackSpec
    key: SealedFile | None = None  # The variable with the key that versions its files.
    prune: bool = False
    restores: int = 0  # The revision that `spec` is from, if this is a rollback.
    found: dict[str, dict[str, tuple[str, ...]]] = {}  # By job id, as for RegisterJob.
    places: dict[str, str] = {}  # Where the sender wrote each part, such as "networks.front".
    sees_all_namespaces: bool = False  # A refusal may name others.


class AdoptStack(Command, frozen=True):
    """Makes a record of a stack that an earlier release described in a variable."""

    namespace: str
    name: str
    networks: tuple[str, ...]
    volumes: tuple[str, ...]
    job_ids: tuple[str, ...]
    key: SealedFile  # Replaces that variable.
    check_index: int  # The variable's.


class RemoveStack(Command, frozen=True):
    namespace: str
    name: str
    volumes: bool = False  # Delete those that it made too.


class Receipt(Record, frozen=True):
    index: int
    evaluation_id: str = ""
    job_index: int = 0
    reverted_to: int | None = None
    volume_id: str = ""
    job: str = ""  # The key of the job that was launched.


class ServiceChange(Record, frozen=True):
    kind: Literal["created", "updated", "retried", "unchanged"]
    before: JobVersion | None
    after: Job


class StackReceipt(Receipt, frozen=True, kw_only=True):
    revision: int
    services: tuple[ServiceChange, ...]
    pruned: tuple[Job, ...]
    left_over: tuple[Job, ...]  # The stack's other jobs that the command did not have.
    new_networks: tuple[str, ...]
    pruned_networks: tuple[str, ...]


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
