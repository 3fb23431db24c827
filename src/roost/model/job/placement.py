"""Where allocations may go, where they would rather, and what a task takes from its node."""

from typing import Annotated

from msgspec import field

from roost.model.job.block import (
    Block,
    Deprecated,
    Hcl,
    LabelText,
)
from roost.model.job.network import Networks


class Constraint(Block, frozen=True, kw_only=True):
    attribute: str = field(default="", name="LTarget")
    operator: str = field(default="=", name="Operand")
    value: str = field(default="", name="RTarget")


class Affinity(Block, frozen=True, kw_only=True):
    attribute: str = field(default="", name="LTarget")
    operator: str = field(default="=", name="Operand")
    value: str = field(default="", name="RTarget")
    weight: int = 50


class SpreadTarget(Block, frozen=True, kw_only=True):
    value: LabelText = ""
    percent: int = 0


class Spread(Block, frozen=True, kw_only=True):
    attribute: str = ""
    weight: int = 50
    targets: Annotated[tuple[SpreadTarget, ...], Hcl("target")] = field(
        default=(), name="SpreadTarget"
    )


Constraints = Annotated[tuple[Constraint, ...], Hcl("constraint")]
Affinities = Annotated[tuple[Affinity, ...], Hcl("affinity")]
Spreads = Annotated[tuple[Spread, ...], Hcl("spread")]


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
