"""Services and their health checks."""

from typing import Annotated

from msgspec import field

from roost.model.job.block import (
    Block,
    Duration,
    Hcl,
)
from roost.model.job.connect import Connect
from roost.model.job.credentials import Identity
from roost.model.record import SECOND


class CheckRestart(Block, frozen=True, kw_only=True):
    limit: int = 0
    grace_ns: Duration = SECOND
    ignore_warnings: bool = False


class Check(Block, frozen=True, kw_only=True):
    name: str = ""
    type: str = ""
    port: str = field(default="", name="PortLabel")
    address_mode: str = ""
    interval_ns: Duration = 0
    timeout_ns: Duration = 0
    protocol: str = ""
    method: str = ""
    path: str = ""
    header: dict[str, tuple[str, ...]] = field(default_factory=dict)
    body: str = ""
    tls_server_name: str = ""
    tls_skip_verify: bool = False
    grpc_service: str = ""
    grpc_use_tls: bool = False
    command: str = ""
    args: tuple[str, ...] = ()
    task: str = field(default="", name="TaskName")
    expose: bool = False
    advertise: str = ""
    initial_status: str = ""
    notes: str = ""
    success_before_passing: int = 0
    failures_before_warning: int = 0
    failures_before_critical: int = 0
    check_restart: CheckRestart | None = None
    on_update: str = "require_healthy"


class Weights(Block, frozen=True, kw_only=True):
    passing: int = 1
    warning: int = 1


class Service(Block, frozen=True, kw_only=True):
    name: str = ""
    provider: str = "consul"
    port: str = field(default="", name="PortLabel")
    address: str = ""
    address_mode: str = "auto"
    tags: tuple[str, ...] = ()
    canary_tags: tuple[str, ...] = ()
    enable_tag_override: bool = False
    meta: dict[str, str] = field(default_factory=dict)
    canary_meta: dict[str, str] = field(default_factory=dict)
    tagged_addresses: dict[str, str] = field(default_factory=dict)
    checks: Annotated[tuple[Check, ...], Hcl("check")] = ()
    check_restart: CheckRestart | None = None
    """Decoding merges it into each check, and leaves None here."""
    on_update: str = "require_healthy"
    task: str = field(default="", name="TaskName")
    cluster: str = "default"
    kind: str = ""
    weights: Weights | None = None
    identity: Identity | None = None
    connect: Connect | None = None


Services = Annotated[tuple[Service, ...], Hcl("service")]
