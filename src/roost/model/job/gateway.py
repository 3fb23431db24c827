"""Gateways of Consul's service mesh."""

from typing import Annotated, Any

from msgspec import field

from roost.model.job.block import (
    Block,
    Duration,
    Hcl,
    LabelText,
)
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
