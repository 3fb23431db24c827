"""Policies, roles and tokens. Of a token's secret, only the digest is kept."""

from roost.model.acl.rules import Rules
from roost.model.record import Record, Stored

ANONYMOUS = "anonymous"  # The policy for requests that bring no token.
BOOTSTRAP_FILE = "bootstrap-secret"  # In a server's data folder, to get back in with.


class Workload(Record, frozen=True):
    """The tasks that a policy is attached to. An empty part stands for all."""

    namespace: str
    job_id: str = ""
    group: str = ""
    task: str = ""


class PolicySpec(Record, frozen=True):
    name: str
    text: str
    rules: Rules
    description: str = ""
    workload: Workload | None = None


class Policy(Stored, frozen=True, kw_only=True):
    spec: PolicySpec


class RoleSpec(Record, frozen=True):
    name: str
    policies: tuple[str, ...]
    description: str = ""


class Role(Stored, frozen=True, kw_only=True):
    id: str
    spec: RoleSpec


class TokenSpec(Record, frozen=True):
    name: str = ""
    management: bool = False
    policies: tuple[str, ...] = ()
    roles: tuple[str, ...] = ()  # Their ids.
    is_global: bool = False  # Only reported, since a cluster is one region.


class Token(Stored, frozen=True, kw_only=True):
    accessor_id: str
    digest: str
    spec: TokenSpec
    expires_ns: int = 0  # 0 for never.

    def expired(self, now_ns: int) -> bool:
        return 0 < self.expires_ns <= now_ns
