"""A group: the tasks that run together on one node."""

from ipaddress import IPv4Address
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
from roost.model.job.service import Service, Services
from roost.model.job.storage import BackupPolicy, EphemeralDisk, VolumeRequest
from roost.model.job.task import Task
from roost.model.problem import quoted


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

    # Nomad has none of these four.
    backup: BackupPolicy | None = None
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
    def declares_namespace(self) -> bool:
        """Whether a network's mode gives its tasks a network namespace to share."""
        return any(each.mode not in ("", "host") for each in self.networks)

    @property
    def has_namespace(self) -> bool:
        """In host mode it has one for its images alone, which stands for Docker's bridge."""
        return self.declares_namespace or any(task.wants_bridge for task in self.tasks)

    def in_namespace(self, task: Task) -> bool:
        return task.wants_bridge if task.runs_image else self.declares_namespace

    def means_own_address(self, task: str, address_mode: str) -> bool:
        """Whether a service's or a check's `address_mode` asks for the namespace's address."""
        owner = self.task(task)
        has_one = self.in_namespace(owner) if owner else self.has_namespace
        return has_one and address_mode in ("alloc", "driver")

    def maps(self, owner: str, label: str) -> bool:
        """Whether a port of the node leads into the namespace. `owner` is as in `ports`."""
        if owner:
            return any(task.name == owner and self.in_namespace(task) for task in self.tasks)
        return self.declares_namespace or any(label in task.port_labels for task in self.tasks)

    def mapped_to(self, owner: str, port: Port) -> int:
        """The port's `to`, or what a `port_map` says in its place."""
        maps = (task.port_map for task in self.tasks if owner in ("", task.name))
        return next((each[port.label] for each in maps if port.label in each), port.to)

    @property
    def all_services(self) -> tuple[Service, ...]:
        """Its own and its tasks'. Each is in the catalogue, and is a name on its overlays."""
        return (*self.services, *(each for task in self.tasks for each in task.services))

    @property
    def service_names(self) -> list[str]:
        """In lower case, since DNS knows no other."""
        return sorted({each.name.lower() for each in self.all_services})

    def names_on(self, overlay: str) -> set[str]:
        """Those of its services, and its aliases there, with any references unfilled."""
        return {*self.service_names, *(each.lower() for each in self.aliases_on(overlay))}

    @property
    def fixed_addresses(self) -> dict[str, int]:
        """By overlay network."""
        fixed = (each for each in self.networks if each.address)
        return {e.mode.removeprefix("overlay/"): int(IPv4Address(e.address)) for e in fixed}

    def aliases_on(self, overlay: str) -> list[str]:
        blocks = (each for each in self.networks if each.mode == f"overlay/{overlay}")
        return [alias for each in blocks for alias in each.aliases]

    @property
    def runs_images(self) -> bool:
        return any(task.runs_image for task in self.tasks)

    @property
    def sole_volumes(self) -> set[str]:
        """The names of the volumes that it provisions once, for all their users."""
        return {each.source for each in self.volumes.values() if each.provision == "once"}

    @property
    def owns_a_volume(self) -> bool:
        """Whether each slot claims a volume that no other allocation may write meanwhile."""
        return any(each.keeps_to_itself for each in self.volumes.values())

    def why_no_overlap(self, on_every_node: bool) -> str:
        """What keeps two allocations of one slot from running at once, if anything."""
        if self.ephemeral_disk.is_kept:
            return "its ephemeral disk is handed from the old allocation to the new"
        for name, each in self.volumes.items():
            is_sole = each.access_mode == "single-node-single-writer"
            if not each.is_shared and (is_sole or each.is_sticky):
                return f"volume {quoted(name)} has one writer at a time"
        if on_every_node and (port := self.exclusive_port):
            return f"port {port.value} can be held once on a node"
        return ""

    @property
    def exclusive_port(self) -> Port | None:
        """A static port of the node, which keeps any two of its allocations apart."""
        return next((port for _, port in self.ports if port.is_exclusive), None)

    def task(self, name: str) -> Task | None:
        return next((task for task in self.tasks if task.name == name), None)
