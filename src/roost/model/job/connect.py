"""Sidecars of Consul's service mesh."""

from typing import Annotated, Any

from msgspec import field

from roost.model.job.block import (
    Block,
    Hcl,
    OptionalDuration,
)
from roost.model.job.credentials import Identity
from roost.model.job.gateway import Gateway
from roost.model.job.resources import Logs, Resources
from roost.model.job.storage import VolumeMount


class UpstreamGateway(Block, frozen=True, kw_only=True):
    mode: str = ""


class Upstream(Block, frozen=True, kw_only=True):
    destination_name: str = ""
    destination_namespace: str = ""
    destination_peer: str = ""
    destination_partition: str = ""
    destination_type: str = ""
    datacenter: str = ""
    local_bind_address: str = ""
    local_bind_port: int = 0
    local_bind_socket_path: str = ""
    local_bind_socket_mode: str = ""
    mesh_gateway: UpstreamGateway | None = None
    config: dict[str, Any] = field(default_factory=dict)


class ExposePath(Block, frozen=True, kw_only=True):
    path: str = ""
    protocol: str = ""
    local_path_port: int = 0
    listener_port: str = ""


class Expose(Block, frozen=True, kw_only=True):
    paths: Annotated[tuple[ExposePath, ...], Hcl("path")] = ()


class TransparentProxy(Block, frozen=True, kw_only=True):
    uid: str = ""
    outbound_port: int = 0
    exclude_inbound_ports: tuple[str, ...] = ()
    exclude_outbound_ports: tuple[int, ...] = ()
    exclude_outbound_cidrs: tuple[str, ...] = field(default=(), name="ExcludeOutboundCIDRs")
    exclude_uids: tuple[str, ...] = field(default=(), name="ExcludeUIDs")
    no_dns: bool = False


class SidecarProxy(Block, frozen=True, kw_only=True):
    local_service_address: str = ""
    local_service_port: int = 0
    upstreams: tuple[Upstream, ...] = ()
    expose: Expose | None = None
    transparent_proxy: TransparentProxy | None = None
    config: dict[str, Any] = field(default_factory=dict)


class SidecarService(Block, frozen=True, kw_only=True):
    port: str = ""
    tags: tuple[str, ...] = ()
    meta: dict[str, str] = field(default_factory=dict)
    proxy: SidecarProxy | None = None
    disable_default_tcp_check: bool = False


class SidecarTask(Block, frozen=True, kw_only=True):
    """Changes to the task that is added for a sidecar or gateway. What is unset stays as it is."""

    name: str = ""
    driver: str = ""
    user: str = ""
    config: dict[str, Any] = field(default_factory=dict)
    env: dict[str, str] = field(default_factory=dict)
    meta: dict[str, str] = field(default_factory=dict)
    resources: Resources | None = None
    logs: Logs | None = field(default=None, name="LogConfig")
    kill_signal: str = ""
    kill_timeout_ns: OptionalDuration = None
    shutdown_delay_ns: OptionalDuration = None
    volume_mounts: Annotated[tuple[VolumeMount, ...], Hcl("volume_mount")] = ()
    identities: Annotated[tuple[Identity, ...], Hcl("identity")] = ()


class Connect(Block, frozen=True, kw_only=True):
    native: bool = False
    sidecar_service: SidecarService | None = None
    sidecar_task: SidecarTask | None = None
    gateway: Gateway | None = None
