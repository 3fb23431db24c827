"""Disks and volumes."""

from typing import Annotated

from msgspec import field

from roost.model.job.block import (
    Block,
    Duration,
    Hcl,
    LabelText,
)
from roost.model.record import SECOND


class EphemeralDisk(Block, frozen=True, kw_only=True):
    size_mb: Annotated[int, Hcl("size")] = 300
    sticky: bool = False
    migrate: bool = False

    @property
    def is_kept(self) -> bool:
        """Whether a slot's next allocation on the node takes it over."""
        return self.sticky or self.migrate


class BackupPolicy(Block, frozen=True, kw_only=True):
    """For a group's volumes. Nomad has no such block."""

    schedule: str = "@daily"
    time_zone: str = ""
    keep: int = 7
    command: tuple[str, ...] = ()
    """Runs in `task` before any backup of the volumes, whoever asks for it."""
    task: str = ""


class MountOptions(Block, frozen=True, kw_only=True):
    fs_type: str = field(default="", name="FSType")
    mount_flags: tuple[str, ...] = ()


class VolumeRequest(Block, frozen=True, kw_only=True):
    name: LabelText = ""
    type: str = ""
    source: str = ""
    read_only: bool = False
    sticky: bool = False
    per_alloc: bool = False
    access_mode: str = ""
    attachment_mode: str = ""
    mount_options: MountOptions | None = None
    provision: str = ""
    """Makes the volume where a slot is first placed: "per-slot", "per-node" or "once" in all.

    It implies `sticky`. Nomad has no such setting.
    """

    @property
    def is_sticky(self) -> bool:
        return self.sticky or bool(self.provision)

    @property
    def is_shared(self) -> bool:
        return self.read_only or self.access_mode == "single-node-multi-writer"

    @property
    def keeps_to_itself(self) -> bool:
        return self.is_sticky and not self.is_shared

    @property
    def differs_by_slot(self) -> bool:
        return self.per_alloc or self.provision == "per-slot"

    def volume_name(self, slot: int) -> str:
        return f"{self.source}[{slot}]" if self.differs_by_slot else self.source


class VolumeMount(Block, frozen=True, kw_only=True):
    volume: str = ""
    subpath: str = ""
    """A folder in the volume, to mount in its place. Nomad has no such setting."""
    destination: str = ""
    read_only: bool = False
    propagation_mode: str = "private"
    selinux_label: str = field(default="", name="SELinuxLabel")


class CsiPlugin(Block, frozen=True, kw_only=True):
    id: str = ""
    type: str = ""
    mount_dir: str = "/csi"
    stage_publish_base_dir: str = "/local/csi"
    health_timeout_ns: Duration = 30 * SECOND
