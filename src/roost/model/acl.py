"""Access control: what policies say, who holds them, and what they add up to.

Rules with the same pattern are merged, and a "deny" among them outweighs the rest. Of different
patterns that fit a name, only the closest counts: the name itself, else the pattern that spells out
most of it, else the first of those.
"""

from collections.abc import Iterable
from typing import Literal

from roost.model.commands import Command
from roost.model.record import Record, Stored
from roost.model.registration import SYSTEM_NAMESPACE

DENY = "deny"

Area = Literal["node", "agent", "operator"]
Level = Literal["read", "write", "keyring-read", "keyring-rotate", "keyring-delete"]
VariableCapability = Literal["list", "read", "write", "destroy"]


ANONYMOUS = "anonymous"  # The policy for requests that bring no token.
BOOTSTRAP_FILE = "bootstrap-secret"  # In a server's data folder, to get back in with.


_NOTHING: frozenset[str] = frozenset()
_MOST_REMEMBERED = 1024
_LONGEST_REMEMBERED = 512
_JOINT = "\0"  # Between a variable's namespace and its path, which are matched as one name.


class Rule(Record, frozen=True):
    """What may be done to everything whose name fits a pattern. Shorthands are spelled out."""

    pattern: str
    capabilities: tuple[str, ...] = ()


class NamespaceRule(Rule, frozen=True):
    variables: tuple[Rule, ...] = ()


class Rules(Record, frozen=True):
    namespaces: tuple[NamespaceRule, ...] = ()
    node_pools: tuple[Rule, ...] = ()
    host_volumes: tuple[Rule, ...] = ()
    areas: tuple[Rule, ...] = ()  # The pattern is an `Area`.
    warnings: tuple[str, ...] = ()  # About what it says that has no effect here.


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


class PutPolicy(Command, frozen=True):
    spec: PolicySpec


class DeletePolicy(Command, frozen=True):
    name: str


class PutRole(Command, frozen=True):
    id: str
    spec: RoleSpec
    is_new: bool


class DeleteRole(Command, frozen=True):
    id: str


class CreateToken(Command, frozen=True):
    accessor_id: str
    digest: str
    spec: TokenSpec
    expires_ns: int = 0
    lifetime_ns: int = 0  # In place of a moment.


class UpdateToken(Command, frozen=True):
    accessor_id: str
    spec: TokenSpec


class DeleteToken(Command, frozen=True):
    accessor_id: str


def fits(pattern: str, name: str) -> bool:
    """A star stands for any run of characters. It never backtracks."""
    if "*" not in pattern:
        return pattern == name
    first, *middle, last = pattern.split("*")
    start, end = len(first), len(name) - len(last)
    if start > end or not (name.startswith(first) and name.endswith(last)):
        return False
    for part in middle:
        if (found := name.find(part, start, end)) < 0:
            return False
        start = found + len(part)
    return True


class _Patterns:
    def __init__(self, rules: Iterable[Rule]) -> None:
        self.merged: dict[str, frozenset[str]] = {}
        for rule in rules:
            both = self.merged.get(rule.pattern, _NOTHING).union(rule.capabilities)
            self.merged[rule.pattern] = frozenset((DENY,)) if DENY in both else both
        globs = (pattern for pattern in self.merged if "*" in pattern)
        self._globs = sorted(globs, key=lambda glob: glob.count("*") - len(glob))
        self._remembered: dict[str, frozenset[str]] = {}

    def __getitem__(self, name: str) -> frozenset[str]:
        found = self.merged.get(name, self._remembered.get(name))
        if found is None:
            found = next((self.merged[glob] for glob in self._globs if fits(glob, name)), _NOTHING)
            if len(self._remembered) < _MOST_REMEMBERED and len(name) < _LONGEST_REMEMBERED:
                self._remembered[name] = found
        return found


def _any_of(held: frozenset[str], wanted: tuple[str, ...]) -> bool:
    return DENY not in held and (not held.isdisjoint(wanted) if wanted else bool(held))


class Grants:
    """Where a question takes several capabilities, one is enough; with none, any will do."""

    def __init__(self, policies: Iterable[Rules] = (), *, management: bool = False) -> None:
        every = list(policies)
        namespaces = [rule for each in every for rule in each.namespaces]
        self.management = management
        self._namespaces = _Patterns(namespaces)
        self._variables = _Patterns(
            Rule(f"{namespace.pattern}{_JOINT}{path.pattern}", path.capabilities)
            for namespace in namespaces
            for path in namespace.variables
        )
        self._node_pools = _Patterns(rule for each in every for rule in each.node_pools)
        self._host_volumes = _Patterns(rule for each in every for rule in each.host_volumes)
        self._areas = _Patterns(rule for each in every for rule in each.areas)

    def namespace(self, name: str, *capabilities: str) -> bool:
        if name == SYSTEM_NAMESPACE:
            return self.management
        return self.management or _any_of(self._namespaces[name], capabilities)

    def some_namespace(self, *capabilities: str) -> bool:
        """Whether a list across all namespaces could hold anything."""
        held = self._namespaces.merged.values()
        return self.management or any(_any_of(each, capabilities) for each in held)

    def variable(self, namespace: str, path: str, capability: VariableCapability) -> bool:
        return self.management or capability in self._variables[f"{namespace}{_JOINT}{path}"]

    def denies_variable(self, namespace: str, path: str) -> bool:
        """Whether a rule forbids it, which also takes a job's own variables from it."""
        return DENY in self._variables[f"{namespace}{_JOINT}{path}"]

    def node_pool(self, name: str, *capabilities: str) -> bool:
        """The capabilities are "read", "write" and "delete"."""
        return self.management or _any_of(self._node_pools[name], capabilities)

    def denies_node_pool(self, name: str) -> bool:
        return DENY in self._node_pools[name]

    def host_volume(self, name: str, *, read_only: bool) -> bool:
        """Whether a job may mount it."""
        enough = ("mount-readwrite", "mount-readonly") if read_only else ("mount-readwrite",)
        return self.management or _any_of(self._host_volumes[name], enough)

    def area(self, area: Area, level: Level) -> bool:
        return self.management or level in self._areas[area]


EVERYTHING = Grants(management=True)
NOTHING = Grants()
