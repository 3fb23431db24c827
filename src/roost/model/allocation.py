"""One attempt to run a slot on a node."""

from typing import Literal

from roost.model.catalogue import ServiceInstance
from roost.model.health import UNJUDGED, Health
from roost.model.network import Attachment
from roost.model.record import Record, Stored
from roost.model.resources import PortLease, Resources
from roost.model.restart import RestartProgress
from roost.model.task_state import TaskState
from roost.model.volume import VolumeLease

AllocationStatus = Literal["pending", "running", "complete", "failed", "lost", "unknown"]
ENDED = frozenset({"complete", "failed", "lost"})
IN_SIGHT = frozenset({"pending", "running"})  # Neither ended nor unknown.
_TROUBLE = (
    "Terminated",
    "Driver Failure",
    "Setup Failure",
    "Failed Validation",
    "Alloc Unhealthy",
    "Failed Artifact Download",
)


class Reschedule(Record, frozen=True):
    """One move of a slot away from a failed allocation."""

    at_ns: int
    delay_ns: int
    allocation_id: str
    node_id: str


class Move(Record, frozen=True):
    """A rebalance's wish that an allocation be succeeded on another node."""

    node_id: str
    node_name: str
    round: int = 0  # It may need room that moves of earlier rounds leave.
    asked_index: int = 0  # The same for all the moves of one rebalance.
    followers: tuple[str, ...] = ()  # The jobs that may wait for the room that this one leaves.
    begun: bool = False
    dropped: str = ""  # Why it will not be made.
    called_off_index: int = 0

    def precedes(self, other: "Move") -> bool:
        earlier = self.asked_index == other.asked_index and self.round < other.round
        return earlier and not self.dropped


class Observed(Record, frozen=True):
    """How an allocation stands on its node: by that node's reports, or by its silence."""

    status: AllocationStatus = "pending"
    tasks: dict[str, TaskState] | None = None
    services: tuple[ServiceInstance, ...] = ()
    has_images: bool = False
    passing: bool = False  # Its tasks run and its checks pass.
    ready: bool = False  # For connections.
    was_ready: bool = False  # At any time.
    ended_ns: int = 0  # By the server's clock.
    unknown_since_ns: int = 0
    gone: bool = False  # It is lost, and its node has since said that its tasks have ended.


UNOBSERVED = Observed()


class Allocation(Stored, frozen=True, kw_only=True):
    """What the server has decided. A report changes `observed`, and a verdict `health`."""

    id: str
    job: str
    job_index: int
    group: str
    slot: int
    node_id: str
    node_name: str
    evaluation_id: str
    resources: Resources
    ports: tuple[PortLease, ...] = ()
    volumes: tuple[VolumeLease, ...] = ()
    attachments: tuple[Attachment, ...] = ()  # Emptied when the addresses are freed.
    service_keys: tuple[str, ...] = ()  # Kept, so that a slot's services outlast its allocations.
    published: tuple[PortLease, ...] = ()  # Its ingress ports.
    score: float = 0.0

    # What the server wants.
    desired: Literal["run", "stop", "evict"] = "run"
    stop_reason: str = ""
    skip_shutdown_delay: bool = False
    after: tuple[str, ...] = ()  # It may not start until these allocations have ended.
    # It left traffic at this index, to stop or restart. Its node waits until all peers know.
    withdrawn_index: int = 0
    withdrawn_ns: int = 0
    withdrawal: int = 0  # Its node's name for the latest one that a restart asked for.
    staged_for: str = ""  # That one keeps the slot, and runs on, until this one can take over.
    deployment_id: str = ""
    canary: bool = False
    drained: bool = False  # It was stopped to empty its node, or to move its volume.
    move: Move | None = None
    restart: RestartProgress | None = None  # Its part in the latest rolling restart to reach it.
    # It succeeds one that was drained, evicted or rebalanced, and is watched like an update.
    migrant: bool = False
    succeeds_ready: bool = False  # Its predecessor took connections, so it must too.
    evicted_by: str = ""
    evicted: tuple[str, ...] = ()
    inherits: tuple[str, ...] = ()  # It takes the sticky disk of the first of these that has one.
    awaited_disk: str = ""  # It may not start until this sticky disk has come from another node.

    observed: Observed = UNOBSERVED
    health: Health = UNJUDGED

    # The slot's history. An allocation stays `current`, ended or not, until it has a successor or
    # its slot is gone. Only current ones bear on a decision, and only others are ever collected.
    current: bool = True
    previous_id: str = ""
    next_id: str = ""
    reschedules: tuple[Reschedule, ...] = ()
    forced: bool = False  # It failed, and an operator wants it rescheduled whatever the policy.

    @property
    def ended(self) -> bool:
        """Until then it holds its resources and ports, even if it was told to stop."""
        return self.observed.status in ENDED

    @property
    def live(self) -> bool:
        return self.desired == "run" and self.observed.status not in ENDED

    @property
    def finished(self) -> bool:
        """Its tasks ended well, and of their own accord."""
        return self.desired == "run" and self.observed.status == "complete"

    @property
    def waits_to_move(self) -> bool:
        return self.move is not None and self.is_leaving and not self.move.begun

    @property
    def is_leaving(self) -> bool:
        """A rebalance is to move it: in its turn, or as soon as its successor is healthy."""
        return self.move is not None and self.live and not self.move.dropped

    @property
    def fetches_first(self) -> bool:
        """It only gets its images ready while the one that it replaces runs on."""
        return self.staged_for in self.after

    @property
    def takes_connections(self) -> bool:
        """On an overlay network. So whatever takes it out of the catalogue ends these too."""
        return self.observed.ready and self.observed.status == "running" and self.in_catalogue

    @property
    def is_up(self) -> bool:
        """Its tasks run and its checks pass; on an overlay network, it is sent connections too."""
        observed = self.observed
        return self.in_catalogue and observed.passing and (observed.ready or not self.attachments)

    @property
    def in_catalogue(self) -> bool:
        """Its services leave at once when it is told to stop, or its node falls silent."""
        return self.desired == "run" and self.observed.status in IN_SIGHT

    @property
    def listed_services(self) -> tuple[ServiceInstance, ...]:
        return self.observed.services if self.observed.services and self.in_catalogue else ()

    @property
    def awaits_volumes(self) -> bool:
        """It may not start until its node has made their folders."""
        return any(not lease.path for lease in self.volumes)

    @property
    def has_started(self) -> bool:
        return any(task.started_ns for task in (self.observed.tasks or {}).values())

    @property
    def watch_id(self) -> str:
        """What its health is judged for, if anything."""
        return self.deployment_id or ("migration" if self.migrant else "")

    @property
    def serves(self) -> bool:
        """Whether its slot is in service."""
        if self.desired != "run" or self.observed.status != "running":
            return False
        if self.restart and self.restart.active:
            return False
        state = self.health.state
        return not self.watch_id if state == "unjudged" else state in ("rechecking", "healthy")

    @property
    def failure_summary(self) -> str:
        """The latest sign of trouble, in brackets, to follow a sentence about the allocation."""
        has_failed = any(task.failed for task in (self.observed.tasks or {}).values())
        signs = [
            (event.at_ns, f' (task "{name}": {event.message})')
            for name, task in (self.observed.tasks or {}).items()
            for event in task.events
            # That it is unhealthy because a task has failed says less than that task's failure.
            if event.type in _TROUBLE
            and (not has_failed or (task.failed and event.type != "Alloc Unhealthy"))
        ]
        return max(signs, default=(0, ""))[1]
