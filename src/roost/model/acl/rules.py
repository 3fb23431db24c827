"""What a policy says, in the words of Nomad's policy files."""

from typing import Literal

from roost.model.record import Record

DENY = "deny"

Area = Literal["node", "agent", "operator"]
Level = Literal["read", "write"]
VariableCapability = Literal["list", "read", "write", "destroy"]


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
