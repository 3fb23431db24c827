"""A machine that runs tasks."""

from typing import Literal

from roost.model.allowances import Allowances
from roost.model.firewall import Firewall
from roost.model.network import DEFAULT_HOST_NETWORK, LOOPBACK, LOOPBACK_ADDRESS
from roost.model.ports import HostPort
from roost.model.record import Record, Stored
from roost.model.resources import Resources

NodeStatus = Literal["ready", "disconnected", "down"]
SHORT_OF_DISK = "short of disk"


class DriverStatus(Record, frozen=True):
    detected: bool
    healthy: bool
    description: str
    attributes: dict[str, str] = {}  # Those that it adds to the node's.
    allowances: Allowances = Allowances()


class ConfiguredVolume(Record, frozen=True):
    path: str
    read_only: bool = False


class Fingerprint(Record, frozen=True, kw_only=True):
    """What a node says of itself."""

    id: str
    name: str
    datacenter: str
    address: str
    capacity: Resources
    drivers: dict[str, DriverStatus]
    attributes: dict[str, str]
    meta: dict[str, str]
    node_class: str = ""
    node_pool: str = "default"
    min_dynamic_port: int = 20000
    max_dynamic_port: int = 32000
    volumes: dict[str, ConfiguredVolume] = {}
    bridge: bool = False  # It can give an allocation a network namespace of its own.
    overlay: bool = False  # It can also join overlay networks.
    resolves_images: bool = False  # Its agent knows the question ResolveImage.
    network_note: str = ""  # What it lacks for those, such as "it does not run as root".
    wireguard_key: str = ""  # The public one.
    wireguard_note: str = ""  # Why it has none.
    unreached_peers: tuple[str, ...] = ()  # A few of the nodes that it has had no handshake with.
    rolling_restarts: bool = False  # It obeys a RestartOrder, which an older agent ignores.
    # How it copies volumes: with every file's owner, or all as its own. Empty for an older agent.
    copies_as: Literal["", "root", "user"] = ""
    has_rsync: bool = False
    host_networks: dict[str, str] = {}  # Its address on each that its operator has named.
    shared_paths: dict[str, bool] = {}  # Whether other nodes see the same files at each path.
    disk_pressure: str = ""  # While its disk is too full for new work: what that waits for.
    retired_authority: str = ""  # The pin of the last authority that it has stopped trusting.
    port_conflicts: tuple[HostPort, ...] = ()  # Published, but left to the machine's own programs.
    firewall: Firewall | None = None
    network_fault: str = ""  # What its agent has tried to set up or mend, and could not.

    def address_on(self, host_network: str) -> str | None:
        """The name may be a reference, such as `${meta.uplink}`."""
        if host_network.startswith("${"):
            host_network = self.lookup(host_network[2:-1]) or ""
        built_in = {DEFAULT_HOST_NETWORK: self.address, LOOPBACK: LOOPBACK_ADDRESS}
        return built_in.get(host_network, self.host_networks.get(host_network))

    def lookup(self, name: str) -> str | None:
        """The value of a reference such as `node.unique.name`, `attr.os.name` or `meta.rack`."""
        scope, _, key = name.partition(".")
        if scope == "attr":
            return self.attributes.get(key)
        if scope == "meta":
            return self.meta.get(key)
        field = _NODE_REFERENCES.get(name)
        return getattr(self, field) if field else "global" if name == "node.region" else None


_NODE_REFERENCES = {
    "node.unique.id": "id",
    "node.unique.name": "name",
    "node.datacenter": "datacenter",
    "node.class": "node_class",
    "node.pool": "node_pool",
}


class NodeEvent(Record, frozen=True):
    at_ns: int
    message: str


class DrainSpec(Record, frozen=True):
    deadline_ns: int = 0  # How long it may take: 0 for no limit, below 0 for no time at all.
    ignore_system_jobs: bool = False
    move_volumes: bool = False


class Drain(Record, frozen=True, kw_only=True):
    spec: DrainSpec
    # Services move first, while batch work finishes; then system jobs stop. At the deadline
    # everything does.
    stage: Literal["moving", "system", "forced", "complete", "canceled"] = "moving"
    started_ns: int
    updated_ns: int
    force_ns: int = 0
    meta: dict[str, str] = {}

    @property
    def active(self) -> bool:
        return self.stage not in ("complete", "canceled")


class Node(Stored, frozen=True, kw_only=True):
    id: str
    fingerprint: Fingerprint
    status: NodeStatus
    status_changed_ns: int
    down_ns: int = 0  # When a disconnected node counts as down.
    heard_index: int = 0  # When it first connected after the latest restore.
    eligible: bool = True
    last_drain: Drain | None = None
    events: tuple[NodeEvent, ...] = ()
    assigned_pool: str = ""  # Where an administrator moved it. This outranks its --node-pool.

    @property
    def name(self) -> str:
        return self.fingerprint.name

    @property
    def takes_work(self) -> bool:
        return self.status == "ready" and self.eligible and not self.fingerprint.disk_pressure

    @property
    def drain(self) -> Drain | None:
        return self.last_drain if self.last_drain and self.last_drain.active else None

    @property
    def is_evacuating(self) -> bool:
        """It is draining, and its volumes are to leave too."""
        return self.drain is not None and self.drain.spec.move_volumes

    @property
    def unavailability(self) -> str:
        """Why a node that takes no work does not, in a few words."""
        if self.status != "ready":
            return self.status
        if self.drain:
            return "draining"
        return SHORT_OF_DISK if self.eligible else "ineligible"
