"""A job: what a user asks to have running.

A `Job` is the canonical specification and nothing else. Defaults are applied, inherited blocks are
merged into the groups and tasks, and what a server keeps about a job (its version, status and
indexes) is elsewhere. So two jobs are equal exactly when nothing has changed.
"""

from typing import Annotated

from msgspec import field

from roost.model.job.block import (
    Block,
    Deprecated,
    Hcl,
    JsonOnly,
    LabelText,
)
from roost.model.job.group import Group
from roost.model.job.placement import Affinities, Constraints, Spreads
from roost.model.job.policies import MigrateStrategy, ReschedulePolicy, UpdateStrategy
from roost.model.stack import STACK_META


class Periodic(Block, frozen=True, kw_only=True):
    cron: Annotated[str, Deprecated("use crons")] = field(default="", name="Spec")
    crons: tuple[str, ...] = field(default=(), name="Specs")
    spec_type: JsonOnly[str] = "cron"
    time_zone: str = "UTC"
    prohibit_overlap: bool = False
    enabled: bool = True


class Parameterized(Block, frozen=True, kw_only=True):
    payload: str = "optional"
    meta_required: tuple[str, ...] = ()
    meta_optional: tuple[str, ...] = ()


class MultiregionStrategy(Block, frozen=True, kw_only=True):
    max_parallel: int = 0
    on_failure: str = ""


class Region(Block, frozen=True, kw_only=True):
    name: LabelText = ""
    count: int = 1
    datacenters: tuple[str, ...] = ()
    node_pool: str = ""
    meta: dict[str, str] = field(default_factory=dict)


class Multiregion(Block, frozen=True, kw_only=True):
    strategy: MultiregionStrategy | None = None
    regions: Annotated[tuple[Region, ...], Hcl("region")] = ()


class UiLink(Block, frozen=True, kw_only=True):
    label: str = ""
    url: str = ""


class Ui(Block, frozen=True, kw_only=True):
    description: str = ""
    links: Annotated[tuple[UiLink, ...], Hcl("link")] = ()


class Job(Block, frozen=True, kw_only=True):
    id: LabelText = ""
    name: str = ""
    namespace: str = "default"
    region: str = "global"
    type: str = "service"
    priority: int = 50
    all_at_once: bool = False
    datacenters: tuple[str, ...] = ("*",)
    node_pool: str = "default"
    constraints: Constraints = ()
    affinities: Affinities = ()
    spreads: Spreads = ()
    meta: dict[str, str] = field(default_factory=dict)
    groups: Annotated[tuple[Group, ...], Hcl("group")] = field(default=(), name="TaskGroups")
    periodic: Periodic | None = None
    parameterized: Parameterized | None = field(default=None, name="ParameterizedJob")
    multiregion: Multiregion | None = None
    ui: Ui | None = None

    # Decoding merges these three into each group, and leaves None here.
    update: UpdateStrategy | None = None
    reschedule: ReschedulePolicy | None = None
    migrate: MigrateStrategy | None = None

    stop: JsonOnly[bool] = False
    parent_id: JsonOnly[str] = ""
    dispatched: JsonOnly[bool] = False
    dispatch_idempotency_token: JsonOnly[str] = ""
    payload: JsonOnly[str] = ""
    """What a dispatched job was given, in base64."""
    consul_namespace: JsonOnly[str] = ""
    vault_namespace: JsonOnly[str] = ""

    @property
    def on_every_node(self) -> bool:
        return self.type in ("system", "sysbatch")

    @property
    def is_one_off(self) -> bool:
        """Whether it is a container of `roost stack run`, which idles until it is entered."""
        return self.id.startswith(f"{self.parent_id}/run-") and bool(self.parent_id)

    @property
    def in_stack(self) -> bool:
        """Its containers then behave as under Compose."""
        return STACK_META in self.meta

    @property
    def awaits_dispatch(self) -> bool:
        return self.parameterized is not None and not self.dispatched

    @property
    def is_parent(self) -> bool:
        """It launches other jobs, and runs nothing itself."""
        return self.awaits_dispatch or self.periodic is not None

    @property
    def schedule(self) -> Periodic | None:
        """Its periodic block, if that is in force."""
        in_force = (
            self.periodic and self.periodic.enabled and not (self.stop or self.awaits_dispatch)
        )
        return self.periodic if in_force else None

    def group(self, name: str) -> Group | None:
        return next((group for group in self.groups if group.name == name), None)
