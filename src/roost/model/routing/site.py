"""What a job asks the proxy for. Its tags alone say, so every server and node reads the same."""

from typing import Any, Literal

from roost.model.record import Record

ANY_HOST = "*"  # What a route without a host name claims.


class Route(Record, frozen=True, kw_only=True):
    name: str
    rule: str
    hosts: tuple[str, ...]  # Or ANY_HOST alone.
    priority: int
    upstream: str
    is_plain: bool  # It answers over HTTP,
    is_secure: bool  # and over HTTPS.
    middlewares: tuple[str, ...] = ()
    is_label: bool = False  # It was written for Traefik, perhaps for the team's own.


class Upstream(Record, frozen=True, kw_only=True):
    """A port of a group's replicas."""

    id: str  # By its place in the job, so it is the same in a version that renames it.
    group: str
    task: str  # Empty for a service of the group.
    service_port: str  # As the `service` block has it.
    port: int = 0  # As the tags have it, if they do.
    scheme: str = "http"
    is_canary: bool = False  # It comes from `canary_tags`.
    canary_percent: int | None = None
    options: dict[str, Any] = {}


class Site(Record, frozen=True, kw_only=True):
    job: str
    routes: tuple[Route, ...] = ()
    upstreams: tuple[Upstream, ...] = ()
    middlewares: dict[str, dict[str, Any]] = {}  # Every job of the namespace may use them.
    troubles: tuple[str, ...] = ()
    is_proxy: bool = False  # The job is a Traefik of the team's own.

    @property
    def namespace(self) -> str:
        return self.job.partition("/")[0]


class Target(Record, frozen=True):
    upstream: str
    address: str
    port: int
    # One that is "coming" gets requests only while none serves, and the proxy then waits for it.
    state: Literal["serving", "coming", "out"]


class Backend(Record, frozen=True, kw_only=True):
    """An allocation that the proxy may call."""

    id: str
    job: str
    node_id: str
    network: str = ""  # The overlay that its address is on, if any.
    canary: bool = False
    targets: tuple[Target, ...]


class RouterEntry(Record, frozen=True):
    """An allocation of the proxy."""

    id: str
    node_id: str


class HostEntry(Record, frozen=True):
    name: str
    namespace: str


class CertificateEntry(Record, frozen=True):
    """A node fetches it, so no key is in an assignment or in a node's store."""

    id: str
    serial: str


class ProxySettings(Record, frozen=True):
    http_port: int
    https_port: int
    thumbprint: str  # Of the cluster's ACME account, which is all that a challenge needs.
