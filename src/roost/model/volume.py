"""A folder on one node that outlives allocations, and a slot's claim on one."""

from typing import Literal

from roost.model.record import Record, Stored


class VolumeSpec(Record, frozen=True, kw_only=True):
    """What an operator asks for."""

    name: str
    namespace: str = "default"  # Empty for one from a node's configuration, which any job may use.
    access_modes: tuple[str, ...] = ()  # Empty allows any.
    read_only: bool = False
    mode: int = 0o700
    uid: int | None = None
    gid: int | None = None


class Volume(Stored, frozen=True, kw_only=True):
    id: str
    node_id: str
    spec: VolumeSpec
    # Roost makes and deletes a "created" one's folder, and never touches the others'.
    origin: Literal["created", "registered", "configured"]
    # "missing": it left its node's configuration, and is remembered for those who claim it.
    state: Literal["pending", "ready", "failed", "missing", "deleting"]
    path: str = ""
    error: str = ""


class Claim(Stored, frozen=True, kw_only=True):
    """Binds one volume request of one slot to one volume. It depends on no allocation."""

    id: str
    job: str
    group: str
    slot: int
    request: str
    source: str
    volume_id: str
    shared: bool = False
    allocation_id: str  # The first to use it.


class VolumeLease(Record, frozen=True):
    """An allocation's use of a volume, until it has ended."""

    request: str
    volume_id: str
    path: str
    access: Literal["read", "write", "sole-write"]
