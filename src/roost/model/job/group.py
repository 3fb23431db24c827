"""A group: the tasks that run together on one node."""

from typing import Annotated

from msgspec import field

from roost.model.job.block import (
    Block,
    Deprecated,
    Duration,
    Hcl,
    LabelText,
    OptionalDuration,
)
from roost.model.job.credentials import Consul
from roost.model.job.network import Networks, Port
from roost.model.job.placement import Affinities, Constraints, Spreads
from roost.model.job.policies import (
    Dependency,
    Disconnect,
    MigrateStrategy,
    ReschedulePolicy,
    RestartPolicy,
    Scaling,
    UpdateStrategy,
)
from roost.model.job.service import Services
from roost.model.job.storage import EphemeralDisk, VolumeRequest
from roost.model.job.task import Task


class Group(Block, frozen=True, kw_only=True):
    name: LabelText = ""
    count: int = 1
    tasks: Annotated[tuple[Task, ...], Hcl("task")] = ()
    constraints: Constraints = ()
    affinities: Affinities = ()
    spreads: Spreads = ()
    meta: dict[str, str] = field(default_factory=dict)
    networks: Networks = ()
    services: Services = ()
    volumes: Annotated[dict[str, VolumeRequest], Hcl("volume")] = field(default_factory=dict)
    ephemeral_disk: EphemeralDisk = EphemeralDisk()
    restart: RestartPolicy = field(default=RestartPolicy(), name="RestartPolicy")
    reschedule: ReschedulePolicy | None = field(default=None, name="ReschedulePolicy")
    update: UpdateStrategy | None = None
    migrate: MigrateStrategy | None = None
    disconnect: Disconnect | None = None
    scaling: Scaling | None = None
    shutdown_delay_ns: Duration = 0
    consul: Consul | None = None

    # Nomad has none of these three.
    depends_on: tuple[Dependency, ...] = ()
    rollback: UpdateStrategy | None = None
    """Takes the place of `update` in a version that a revert made."""
    may_finish: bool = False
    """Tasks that exit with 0 are done, as in a batch job, and that counts as healthy."""

    max_client_disconnect_ns: Annotated[
        OptionalDuration, Deprecated("use lost_after in a disconnect block")
    ] = None
    stop_after_client_disconnect_ns: Annotated[
        OptionalDuration, Deprecated("use stop_on_client_after in a disconnect block")
    ] = None
    prevent_reschedule_on_lost: Annotated[bool, Deprecated("use replace in a disconnect block")] = (
        False
    )

    @property
    def ports(self) -> list[tuple[str, Port]]:
        """Each with the name of the task that asks for it in the older way, if any."""
        owners = [("", self.networks), *((t.name, t.resources.networks) for t in self.tasks)]
        networks = ((task, each) for task, networks in owners for each in networks)
        return [(task, p) for task, n in networks for p in (*n.reserved_ports, *n.dynamic_ports)]

    @property
    def ingress_ports(self) -> list[Port]:
        return [port for _, port in self.ports if port.is_ingress]

    @property
    def overlays(self) -> list[str]:
        """The overlay networks that it joins. The first has its default route."""
        modes = (each.mode for each in self.networks if each.mode.startswith("overlay/"))
        return list(dict.fromkeys(mode.removeprefix("overlay/") for mode in modes))

    @property
    def has_namespace(self) -> bool:
        """Whether its tasks share a network namespace of their own."""
        return any(each.mode not in ("", "host") for each in self.networks)

    @property
    def service_names(self) -> list[str]:
        """In lower case, since DNS knows no other."""
        services = (*self.services, *(each for task in self.tasks for each in task.services))
        return sorted({each.name.lower() for each in services})

    @property
    def runs_images(self) -> bool:
        return any(task.runs_image for task in self.tasks)

    def task(self, name: str) -> Task | None:
        return next((task for task in self.tasks if task.name == name), None)
