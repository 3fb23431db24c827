"""What a task takes from its node."""

from typing import Annotated

from roost.model.job.block import (
    Block,
    Deprecated,
    Hcl,
    LabelText,
)
from roost.model.job.network import Networks
from roost.model.job.placement import Affinities, Constraints


class Device(Block, frozen=True, kw_only=True):
    name: LabelText = ""
    count: int = 1
    constraints: Constraints = ()
    affinities: Affinities = ()


class Numa(Block, frozen=True, kw_only=True):
    affinity: str = "none"
    devices: tuple[str, ...] = ()


class Resources(Block, frozen=True, kw_only=True):
    cpu: int = 100
    """In MHz. It is 0 where `cores` is set."""
    cores: int = 0
    memory_mb: Annotated[int, Hcl("memory")] = 300
    memory_max_mb: Annotated[int, Hcl("memory_max")] = 0
    secrets_mb: Annotated[int, Hcl("secrets")] = 0
    networks: Annotated[Networks, Deprecated("move it to the group")] = ()
    devices: Annotated[tuple[Device, ...], Hcl("device")] = ()
    numa: Numa | None = None
    disk_mb: Annotated[int, Hcl("disk"), Deprecated("use the group's ephemeral_disk")] = 0
    iops: Annotated[int, Deprecated("remove it")] = 0


class Logs(Block, frozen=True, kw_only=True):
    max_files: int = 10
    max_file_size_mb: Annotated[int, Hcl("max_file_size")] = 10
    disabled: bool = False
    enabled: Annotated[bool | None, Deprecated("use disabled")] = None
