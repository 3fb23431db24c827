"""What the cluster stores of routing, and the commands that change it."""

from typing import ClassVar

from roost.model.commands import Command
from roost.model.job import Job
from roost.model.record import Record, Stored
from roost.model.registration import SYSTEM_NAMESPACE
from roost.model.variable import variable_key

ROUTER_ID = "router"
ROUTER_JOB = f"{SYSTEM_NAMESPACE}/{ROUTER_ID}"
ROUTER_FOLDER = "/etc/roost-router"  # Where the proxy sees what its node has written for it.
OWN_AUTHORITY = "cluster"  # In place of an ACME directory.
_PRIVATE_DOMAINS = (
    *(".internal", ".local", ".localhost", ".localdomain", ".lan", ".home", ".home.arpa"),
    *(".corp", ".intranet", ".private", ".test", ".example", ".invalid", ".consul"),
)


class RoutingSpec(Record, frozen=True, kw_only=True):
    issuer: str
    issuer_ca: str = ""  # PEM, if the machine does not trust the directory's own certificate.
    email: str = ""
    http_port: int = 80
    https_port: int = 443
    image: str
    node_pool: str = "all"


class Keys(Record, frozen=True):
    """In PEM."""

    account: str
    authority: str


class Routing(Stored, frozen=True, kw_only=True):
    """A cluster has one at most. It outlasts turning routing off, since clients trust its keys."""

    namespace: ClassVar[str] = ""  # With `path`, what its keys are sealed to.
    path: ClassVar[str] = "routing"

    spec: RoutingSpec
    is_on: bool = True
    key_id: str
    sealed: bytes  # Its Keys.
    thumbprint: str
    authority: str  # PEM. It signs for private names, and is not the one that servers go by.

    @property
    def key(self) -> str:
        return variable_key(self.namespace, self.path)

    def issuer_for(self, host: str) -> str:
        is_address = host.rpartition(".")[2].isdecimal()
        is_private = is_address or "." not in host or host.endswith(_PRIVATE_DOMAINS)
        return OWN_AUTHORITY if is_private else self.spec.issuer


class Host(Stored, frozen=True, kw_only=True):
    """A host name, while a job of the namespace that claimed it first has a route there."""

    name: str
    namespace: str
    order: int = 0  # Names the order for its certificate that is under way. 0 if there is none.
    failures: int = 0  # In a row.
    error: str = ""
    retry_ns: int = 0


class Issued(Record, frozen=True, kw_only=True):
    """The fields of a Certificate."""

    id: str
    names: tuple[str, ...]
    issuer: str
    serial: str
    valid_from_ns: int
    expires_ns: int
    key_id: str
    sealed: bytes  # The key and the chain, in PEM.


class Certificate(Stored, frozen=True, kw_only=True):
    namespace: ClassVar[str] = ""

    id: str  # Its first name; for an operator's own, after "own:".
    names: tuple[str, ...]
    issuer: str  # Empty for an operator's own.
    serial: str
    valid_from_ns: int
    expires_ns: int
    key_id: str
    sealed: bytes

    @property
    def path(self) -> str:
        return certificate_path(self.id)

    @property
    def key(self) -> str:
        return variable_key(self.namespace, self.path)

    @property
    def renews_ns(self) -> int:
        return self.expires_ns - (self.expires_ns - self.valid_from_ns) // 3

    def covers(self, host: str) -> bool:
        return host in self.names or f"*.{host.partition('.')[2]}" in self.names


def certificate_path(id: str) -> str:
    return f"certificates/{id}"


class NewKeys(Record, frozen=True):
    key_id: str
    sealed: bytes
    thumbprint: str
    authority: str


class EnableRouting(Command, frozen=True):
    spec: RoutingSpec
    job: Job
    keys: NewKeys  # They are used only the first time.


class DisableRouting(Command, frozen=True):
    pass


class PutCertificate(Command, frozen=True):
    issued: Issued


class DeleteCertificate(Command, frozen=True):
    id: str


class NoteOrder(Command, frozen=True):
    host: str
    order: int
    issued: Issued | None = None
    error: str = ""
    not_before_ns: int = 0  # The issuer's own word on when to try again.
