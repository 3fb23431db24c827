"""Data on one node that outlives allocations: volumes, slots' claims, and sticky disks."""

from typing import Literal

from roost.model.record import Record, Stored

PLAIN_NAME = r"[A-Za-z0-9_.-]{1,128}"
# The brackets are for volumes that each slot has one of: "data[0]", "data[1]" and so on.
NAME = PLAIN_NAME + r"(\[[0-9]{1,6}\])?"
# Begins the name of the volume that has a project's writable files, and the paths in it. No user
# can make or mount such a volume, so the agent can trust its own records there.
KEPT = "project:"


class VolumeSpec(Record, frozen=True, kw_only=True):
    """What an operator asks for."""

    name: str
    namespace: str = "default"  # Empty for one from a node's configuration, which any job may use.
    access_modes: tuple[str, ...] = ()  # Empty allows any.
    read_only: bool = False
    mode: int = 0o700
    uid: int | None = None
    gid: int | None = None

    @property
    def is_of_project(self) -> bool:
        return self.name.startswith(KEPT)


class Successor(Record, frozen=True):
    """The copy that took a volume's place on another node."""

    id: str
    node_id: str
    path: str
    moved_ns: int


class Volume(Stored, frozen=True, kw_only=True):
    id: str
    node_id: str
    spec: VolumeSpec
    # Roost makes and deletes a "created" one's folder, and never touches the others'.
    origin: Literal["created", "registered", "configured"]
    # "missing": it left its node's configuration, and is remembered for those who claim it.
    # "discarding": it was never used, and its node is to remove it if it is empty.
    # "importing": it is being filled from outside the cluster, and jobs wait for it.
    # "moving": its users are stopped, for the last part of a move.
    # "incoming" and "retired": a copy that does not count yet, or any more. No job can find it.
    state: Literal[
        "pending",
        "ready",
        "failed",
        "missing",
        "deleting",
        "discarding",
        "importing",
        "moving",
        "incoming",
        "retired",
    ]
    path: str = ""
    error: str = ""
    unused: bool = False  # It was made for a job, and no task has started on it yet.
    first_id: str = ""  # Of the volume whose data it has, however many moves ago.
    moved_ns: int = 0  # When it took over. Of the copies with one `lineage`, the latest counts.
    successor: Successor | None = None
    expires_ns: int = 0  # When a retired one is deleted; 0 leaves that to an operator.

    @property
    def lineage(self) -> str:
        return self.first_id or self.id

    @property
    def has_data(self) -> bool:
        """Whether its folder is whole, and the copy that counts."""
        return self.state in ("ready", "moving")

    @property
    def is_spare(self) -> bool:
        return self.state in ("incoming", "retired")

    @property
    def is_gone(self) -> bool:
        """Whether its record is kept only until its node has tidied up."""
        return self.state == "deleting" or (self.state == "discarding" and not self.path)

    @property
    def is_filling(self) -> bool:
        return self.state in ("incoming", "importing")

    @property
    def holds_name(self) -> bool:
        """Whether it keeps another volume on its node from having its name."""
        return not (self.is_gone or self.state == "retired")

    def is_offered_to(self, namespace: str) -> bool:
        return self.spec.namespace in ("", namespace) and not (self.is_gone or self.is_spare)


class Claim(Stored, frozen=True, kw_only=True):
    """Ties a slot to a volume, or to the node that has its bind. It depends on no allocation."""

    id: str
    job: str
    group: str
    slot: int
    request: str  # Empty for a bind.
    source: str  # For a bind, the path on the node or in the project.
    volume_id: str  # Empty for a path on the node.
    shared: bool = False
    allocation_id: str  # The first to use it.
    bind_node_id: str = ""
    on_shared_storage: bool = False  # Of a bind: any node that shares the path will do.
    unused: bool = False  # Of a bind: no task has started on it yet.
    released: bool = False  # Its stack was removed. It holds up nobody, and only guides a return.


class Disk(Stored, frozen=True, kw_only=True):
    """The sticky disk among an allocation's files. Its node keeps them while this record lasts."""

    id: str  # The allocation's, which may be long forgotten.
    job: str
    group: str
    slot: int
    node_id: str
    started_ns: int = 0  # By the node's clock; 0 if no task has started on it.
    expires_ns: int = 0  # Set while its job is purged, and the claims were kept.
    heir_id: str = ""  # The allocation on another node that it is being copied to.


class NodeData(Record, frozen=True, kw_only=True):
    """A node's copy of the records of its volumes and claims, for a server that has lost them."""

    epoch: int = 0  # The cluster's, when the server sent the copy.
    volumes: tuple[Volume, ...] = ()
    claims: tuple[Claim, ...] = ()
    folders: dict[str, str] = {}  # The node adds the paths of the volumes that it has, by id.


class VolumeLease(Record, frozen=True):
    """An allocation's use of a volume, until it has ended."""

    request: str
    volume_id: str
    path: str  # Empty until the node has made the folder.
    access: Literal["read", "write", "sole-write"]
    # Roost made the folder, as the job asks. While it is empty, a task may fill and own it.
    provisioned: bool = False

    @property
    def is_of_project(self) -> bool:
        return self.request.startswith(KEPT)
