"""What a node stores. A runner that is rebuilt from these carries on where the last one stopped."""

from collections.abc import Iterator
from typing import Literal

from msgspec.structs import replace

from roost.model.catalogue import ServiceInstance
from roost.model.job import Group, Job, Task
from roost.model.messages import Assignment, Health
from roost.model.record import Record
from roost.model.task_state import TaskState

Phase = Literal[
    "waiting", "preparing", "prepared", "starting", "running", "draining", "stopping", "dead"
]


class RestartWindow(Record, frozen=True):
    """The restart policy's current interval."""

    opened_ns: int = 0
    restarts: int = 0


class ImageCheck(Record, frozen=True):
    """An image's HEALTHCHECK. What it leaves out is empty or zero."""

    test: tuple[str, ...] = ()
    interval_ns: int = 0
    timeout_ns: int = 0
    start_period_ns: int = 0
    start_interval_ns: int = 0
    retries: int = 0


class ImageFacts(Record, frozen=True):
    """What a node's decisions need to know of an image."""

    stop_signal: str = "SIGTERM"
    healthcheck: ImageCheck = ImageCheck()
    shell: tuple[str, ...] = ("/bin/sh", "-c")
    digest: str = ""
    port: int = 0  # The lowest that it exposes.


class TaskRecord(Record, frozen=True):
    state: TaskState = TaskState()
    phase: Phase = "waiting"
    run: str = ""  # Set from when "waiting" is over until the run has ended.
    due_ns: int = 0  # When "waiting" or "draining" is over.
    window: RestartWindow = RestartWindow()
    suspended: bool = False  # The run is being stopped only because the node is going down.
    ailing: bool = False  # The run is being stopped because a check asks for a restart.
    ailment: str = ""  # What that check found.
    renewing: bool = False  # The run is being stopped because an operator or a template asks.
    fetched: bool = False  # Its payload and artifacts are in place.
    image: ImageFacts | None = None  # Once fetched, it is the same for every run.

    @property
    def is_to_restart(self) -> bool:
        return self.ailing or self.renewing

    @property
    def reported(self) -> TaskState:
        if self.image is None:
            return self.state
        return replace(self.state, image_digest=self.image.digest, image_port=self.image.port)

    def lacks_image(self, spec: Task) -> bool:
        return spec.runs_image and self.image is None


class AllocationRecord(Record, frozen=True, kw_only=True):
    assignment: Assignment
    job: Job  # With the allocation's group alone.
    tasks: dict[str, TaskRecord]
    runs: int = 0  # How many were asked for, which makes each one's name new.
    ending: bool = False  # Told to stop, finished, or a task failed. There is no way back.
    finished: bool = False  # It is ending because its leader or its main tasks are done.
    lost: bool = False  # It is ending because the node went too long without a server.
    forgotten: bool = False
    unlisted: bool = False  # A full list left it out, so its sticky disk is kept for an heir.
    discarded: bool = False  # Its sticky disk was deleted to make room.
    limited: bool = False  # The keeper may have a deadline for its runs.
    watched_since_ns: int = 0
    health: Health | None = None
    attached: bool = False  # It may have a namespace.
    bridge_address: int = 0
    ready: bool = False
    presumed_ready: bool = False  # It is ready though it has opened none of its ports.
    passing: bool = False
    withdrawing_since_ns: int = 0  # A task is to restart, once no node sends it anything new.
    lingers_until_ns: int = 0  # It is to stop or restart, but its connections may finish first.
    services: tuple[ServiceInstance, ...] = ()
    restart_id: str = ""  # Of the latest RestartOrder that it has acted on.

    @property
    def id(self) -> str:
        return self.assignment.id

    @property
    def group(self) -> Group:
        return self.job.groups[0]

    @property
    def members(self) -> Iterator[tuple[Task, TaskRecord]]:
        """A task that names no `kill_signal` is given its image's."""
        for spec in self.group.tasks:
            record = self.tasks[spec.name]
            if record.image and not spec.kill_signal:
                spec = replace(spec, kill_signal=record.image.stop_signal)
            yield spec, record

    @property
    def address(self) -> int:
        """The one with its namespace's default route; 0 on the node's own network."""
        attachments = self.assignment.attachments
        return self.bridge_address or (attachments[0].address if attachments else 0)

    @property
    def is_batch(self) -> bool:
        return self.job.type in ("batch", "sysbatch")

    @property
    def stop_after_ns(self) -> int:
        """How long it may run without a word from a server; 0 for ever."""
        disconnect = self.group.disconnect
        return (disconnect and disconnect.stop_on_client_after_ns) or 0

    @property
    def has_runs(self) -> bool:
        return any(task.run for task in self.tasks.values())

    @property
    def has_ended(self) -> bool:
        return all(task.phase == "dead" for task in self.tasks.values())

    @property
    def is_sticky(self) -> bool:
        return self.group.ephemeral_disk.sticky or self.group.ephemeral_disk.migrate

    @property
    def has_sticky_disk(self) -> bool:
        return self.is_sticky and self.runs > 0 and not self.discarded

    @property
    def slot(self) -> tuple[str, str, str, int]:
        return self.job.namespace, self.job.id, self.assignment.group, self.assignment.slot

    @property
    def started_ns(self) -> int:
        """The latest start of any of its tasks; 0 before the first."""
        return max((task.state.started_ns for task in self.tasks.values()), default=0)

    @property
    def failed_task(self) -> str | None:
        return next((name for name, task in self.tasks.items() if task.state.failed), None)
