"""Grants, compiled once for each set of policies and roles."""

from roost.model.acl import Grants, Policy, Role
from roost.model.record import Stored
from roost.state.table import Follower, Key, Table

_MOST_KEPT = 4096


class CompiledGrants(Follower[Stored]):
    """It follows both tables, and forgets everything when either changes."""

    def __init__(self, policies: Table[Policy], roles: Table[Role]) -> None:
        self._policies = policies
        self._roles = roles
        self._kept: dict[tuple[tuple[str, ...], tuple[str, ...]], Grants] = {}
        policies.followed_by(self)
        roles.followed_by(self)

    def follow(self, key: Key, old: Stored | None, new: Stored | None) -> None:
        self._kept.clear()

    def of(self, policies: tuple[str, ...], roles: tuple[str, ...] = ()) -> Grants:
        grants = self._kept.get((policies, roles))
        if grants is None:
            if len(self._kept) >= _MOST_KEPT:
                self._kept.clear()
            grants = Grants(each.spec.rules for each in self.policies_of(policies, roles))
            self._kept[policies, roles] = grants
        return grants

    def policies_of(self, policies: tuple[str, ...], roles: tuple[str, ...] = ()) -> list[Policy]:
        """A name that stands for nothing grants nothing."""
        inherited = (role.spec.policies for each in roles if (role := self._roles.get(each)))
        names = sorted(set(policies).union(*inherited))
        return [policy for name in names if (policy := self._policies.get(name))]
