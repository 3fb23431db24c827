"""A task: one process or container."""

from typing import Annotated, Any

from msgspec import field

from roost.model.job.block import (
    Block,
    Duration,
    Hcl,
    JsonOnly,
    LabelText,
)
from roost.model.job.credentials import Consul, Identity, Secret, Vault
from roost.model.job.files import Artifact, DispatchPayload, Template
from roost.model.job.placement import Affinities, Constraints
from roost.model.job.policies import RestartPolicy, Scaling
from roost.model.job.resources import Logs, Resources
from roost.model.job.service import Services
from roost.model.job.storage import CsiPlugin, VolumeMount
from roost.model.record import SECOND

IMAGE_DRIVERS = ("docker", "podman")


class Lifecycle(Block, frozen=True, kw_only=True):
    hook: str = ""
    sidecar: bool = False


class Action(Block, frozen=True, kw_only=True):
    name: LabelText = ""
    command: str = ""
    args: tuple[str, ...] = ()


class ScheduleCron(Block, frozen=True, kw_only=True):
    start: str = ""
    end: str = ""
    timezone: str = ""


class Schedule(Block, frozen=True, kw_only=True):
    cron: ScheduleCron | None = None


class Task(Block, frozen=True, kw_only=True):
    name: LabelText = ""
    driver: str = ""
    user: str = ""
    config: dict[str, Any] = field(default_factory=dict)
    env: dict[str, str] = field(default_factory=dict)
    meta: dict[str, str] = field(default_factory=dict)
    resources: Resources = Resources()
    restart: RestartPolicy = field(default=RestartPolicy(), name="RestartPolicy")
    logs: Logs = field(default=Logs(), name="LogConfig")
    kill_signal: str = ""
    kill_timeout_ns: Duration = 5 * SECOND
    shutdown_delay_ns: Duration = 0
    constraints: Constraints = ()
    affinities: Affinities = ()
    services: Services = ()
    templates: Annotated[tuple[Template, ...], Hcl("template")] = ()
    artifacts: Annotated[tuple[Artifact, ...], Hcl("artifact")] = ()
    dispatch_payload: DispatchPayload | None = None
    lifecycle: Lifecycle | None = None
    leader: bool = False
    volume_mounts: Annotated[tuple[VolumeMount, ...], Hcl("volume_mount")] = ()
    csi_plugin: CsiPlugin | None = field(default=None, name="CSIPluginConfig")
    identity: JsonOnly[Identity | None] = None
    """The identity that is named "default", or has no name. The others are in `identities`."""
    identities: Annotated[tuple[Identity, ...], Hcl("identity")] = ()
    vault: Vault | None = None
    consul: Consul | None = None
    secrets: Annotated[tuple[Secret, ...], Hcl("secret")] = ()
    actions: Annotated[tuple[Action, ...], Hcl("action")] = ()
    schedule: Schedule | None = None
    scaling_policies: Annotated[tuple[Scaling, ...], Hcl("scaling")] = ()
    kind: str = ""

    @property
    def runs_image(self) -> bool:
        return self.driver in IMAGE_DRIVERS
