"""Sidecars and gateways of Consul's service mesh."""

from typing import Annotated, Any

from msgspec import field

from roost.model.job.block import (
    Block,
    Duration,
    Hcl,
    LabelText,
    OptionalDuration,
)
from roost.model.job.credentials import Identity
from roost.model.job.placement import Logs, Resources
from roost.model.job.storage import VolumeMount
from roost.model.record import SECOND


class BindAddress(Block, frozen=True, kw_only=True):
    name: LabelText = ""
    address: str = ""
    port: int = 0


class GatewayProxy(Block, frozen=True, kw_only=True):
    connect_timeout_ns: Duration = 5 * SECOND
    envoy_gateway_bind_tagged_addresses: bool = False
    envoy_gateway_bind_addresses: dict[str, BindAddress] = field(default_factory=dict)
    envoy_gateway_no_default_bind: bool = False
    envoy_dns_discovery_type: str = ""
    config: dict[str, Any] = field(default_factory=dict)


class Sds(Block, frozen=True, kw_only=True):
    cluster_name: str = ""
    cert_resource: str = ""


class GatewayTls(Block, frozen=True, kw_only=True):
    enabled: bool = False
    tls_min_version: str = ""
    tls_max_version: str = ""
    cipher_suites: tuple[str, ...] = ()
    sds: Sds | None = None


class HeaderChanges(Block, frozen=True, kw_only=True):
    add: dict[str, str] = field(default_factory=dict)
    set: dict[str, str] = field(default_factory=dict)
    remove: tuple[str, ...] = ()


class IngressService(Block, frozen=True, kw_only=True):
    name: str = ""
    hosts: tuple[str, ...] = ()
    tls: GatewayTls | None = None
    request_headers: HeaderChanges | None = None
    response_headers: HeaderChanges | None = None
    max_connections: int | None = None
    max_pending_requests: int | None = None
    max_concurrent_requests: int | None = None


class IngressListener(Block, frozen=True, kw_only=True):
    port: int = 0
    protocol: str = "tcp"
    services: Annotated[tuple[IngressService, ...], Hcl("service")] = ()


class IngressGateway(Block, frozen=True, kw_only=True):
    tls: GatewayTls | None = None
    listeners: Annotated[tuple[IngressListener, ...], Hcl("listener")] = ()


class LinkedService(Block, frozen=True, kw_only=True):
    name: str = ""
    ca_file: str = ""
    cert_file: str = ""
    key_file: str = ""
    sni: str = ""


class TerminatingGateway(Block, frozen=True, kw_only=True):
    services: Annotated[tuple[LinkedService, ...], Hcl("service")] = ()


class MeshGateway(Block, frozen=True, kw_only=True):
    """It has no settings: its presence makes the service a mesh gateway."""


class Gateway(Block, frozen=True, kw_only=True):
    proxy: GatewayProxy | None = None
    ingress: IngressGateway | None = None
    terminating: TerminatingGateway | None = None
    mesh: MeshGateway | None = None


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
