"""A task: one process or container."""

import re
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
from roost.model.job.placement import Affinities, Constraints, Logs, Resources
from roost.model.job.policies import RestartPolicy, Scaling
from roost.model.job.service import Services
from roost.model.job.storage import CsiPlugin, VolumeMount
from roost.model.record import SECOND

IMAGE_DRIVERS = ("docker", "podman")
_PORT_NUMBER = re.compile(r"[0-9]{1,5}")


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

    # Nomad has neither of these. A stack sets them, and neither replaces an allocation.
    on_unhealthy: JsonOnly[str] = ""
    """What a container's own check does: "restart" it, only "report", or "ignore" in an update."""
    bind_sources: JsonOnly[dict[str, str]] = field(default_factory=dict)
    """By a bind's target, what its source must be: a "file", a "folder" with content, or "new"."""

    image_digest: JsonOnly[str] = ""
    """What the image's tag meant when a stack was deployed. Nodes pull this, and not the tag."""

    @property
    def runs_image(self) -> bool:
        return self.driver in IMAGE_DRIVERS

    @property
    def is_unconfined(self) -> bool:
        """Whether it reaches its node's files or processes."""
        reaches_out = self.config.get("privileged") or self.config.get("pid_mode") == "host"
        return self.driver == "raw_exec" or bool(reaches_out)

    @property
    def wants_bridge(self) -> bool:
        """As in Docker, an image runs behind a bridge unless its config says otherwise."""
        return self.runs_image and self.config.get("network_mode") not in ("host", "none")

    @property
    def port_map(self) -> dict[str, int]:
        """An image's own port for each label, in the older way. Leaves out what is no number."""
        given = self.config.get("port_map") if self.wants_bridge else None
        blocks = given if isinstance(given, list) else [given]
        pairs = (pair for each in blocks if isinstance(each, dict) for pair in each.items())
        return {label: int(to) for label, to in pairs if _PORT_NUMBER.fullmatch(str(to))}

    @property
    def port_labels(self) -> list[str]:
        """The group's ports that an image asks to have mapped to it."""
        given = self.config.get("ports") if self.wants_bridge else None
        return [*map(str, given if isinstance(given, list) else ()), *self.port_map]
