"""Where allocations may go, and where they would rather."""

from typing import Annotated

from msgspec import field

from roost.model.job.block import (
    Block,
    Hcl,
    LabelText,
)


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
