"""Which replicas a name leads to, for each caller.

Stacks and namespaces that meet on a network may use the same names. So a name means, in this order:

1. the caller's own stack, if that has the name;
2. the jobs of the caller's namespace that have it;
3. those of the network's owner, or else of the namespace that had it first.

A job has its names even while nothing of it runs, so its callers never fall through to another's.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

from roost.model.network import address_text
from roost.model.overlay import Member, Overlay
from roost.model.registration import split_job_key
from roost.resolver.wire import Service, zone_name


class Scope(NamedTuple):
    namespace: str
    stack: str = ""


class Nearness(IntEnum):
    STACK = 0
    NAMESPACE = 1
    SHARED = 2


class Directory:
    def __init__(self, view: Overlay, in_reach: Iterable[Member]) -> None:
        self._owners = {each.name: each.namespace for each in view.networks}
        self._first = {(each.network, each.name): each.namespace for each in view.services}
        self._stacks = {each.job: each.stack for each in view.jobs}
        self._scopes: defaultdict[str, dict[str, set[Scope]]] = defaultdict(dict)
        self._members = defaultdict[tuple[str, str], list[tuple[Scope, Member]]](list)
        for job in view.jobs:
            for network, names in job.names.items():
                self._note(self.scope_of(job.job), network, names)
        for member in view.members:
            for each in member.attachments:
                self._note(self.scope_of(member.job), each.network, each.services)
        for member in in_reach:
            scope = self.scope_of(member.job)
            for each in member.attachments:
                for name in each.services:
                    self._members[each.network, name].append((scope, member))

    def scope_of(self, job: str) -> Scope:
        return Scope(split_job_key(job)[0], self._stacks.get(job.partition("/run-")[0], ""))

    def is_contested(self, network: str, name: str) -> bool:
        """Whether it may lead different callers to different replicas."""
        return len(self._scopes[network].get(name, ())) > 1

    def names(self, caller: Scope, network: str, nearness: Nearness) -> Iterator[str]:
        """Those that the caller can look up, and that mean something this near to it."""
        for name in self._scopes[network]:
            found, scopes = self._meaning(caller, network, name)
            if found is nearness and (
                found < Nearness.SHARED or self._is_shared(network, name, scopes)
            ):
                yield name

    def replicas(self, caller: Scope, network: str, name: str) -> list[str]:
        """An alias with no serving member leads to those that run, which may need it to start."""
        _, scopes = self._meaning(caller, network, name)
        places = [
            (member, each)
            for scope, member in self._members[network, name]
            for each in member.attachments
            if scope in scopes and each.network == network
        ]
        serving = [each for member, each in places if member.serving]
        found = serving or [each for m, each in places if m.standby and name in each.aliases]
        return [address_text(each.address) for each in found]

    def _note(self, scope: Scope, network: str, names: Iterable[str]) -> None:
        for name in names:
            self._scopes[network].setdefault(name, set()).add(scope)

    def _meaning(self, caller: Scope, network: str, name: str) -> tuple[Nearness, set[Scope]]:
        scopes = self._scopes[network].get(name, set())
        if caller.stack and caller in scopes:
            return Nearness.STACK, {caller}
        for namespace in (
            caller.namespace,
            self._owners.get(network),
            self._first.get((network, name)),
        ):
            if found := {each for each in scopes if each.namespace == namespace}:
                is_own = namespace == caller.namespace
                return Nearness.NAMESPACE if is_own else Nearness.SHARED, found
        return Nearness.SHARED, scopes

    def _is_shared(self, network: str, name: str, scopes: Collection[Scope]) -> bool:
        """A name with a dot could pass for any other, such as one of the world's."""
        if "." not in name:
            return True
        is_owners = all(each.namespace == self._owners.get(network) for each in scopes)
        return is_owners and not (name.startswith("tasks.") or name.endswith(".consul"))


class ZoneBuilder:
    """Callers that get the same answers share a zone."""

    def __init__(self, view: Overlay, directory: Directory) -> None:
        self.zones: dict[str, dict[str, Service]] = {}
        self._directory = directory
        self._jobs = {each.id: each.job for each in view.members}
        self._addresses = {(e.network, e.name): address_text(e.address) for e in view.services}

    def zones_of(self, allocation_id: str, networks: Sequence[str]) -> list[str]:
        """In the order in which they are searched."""
        own = self._directory.scope_of(self._jobs.get(allocation_id, ""))
        names = []
        for nearness in Nearness:
            caller = own if nearness is Nearness.STACK else Scope(own.namespace)
            pairs = [self._build(caller, network, nearness) for network in networks]
            names += [placed for placed, _ in pairs] + [unplaced for _, unplaced in pairs]
        return [each for each in names if self.zones[each]]

    def _build(self, caller: Scope, network: str, nearness: Nearness) -> tuple[str, str]:
        """The zone of the names that have an address, and that of those that have none yet."""
        audience = f"{nearness.name}/{caller.namespace}/{caller.stack}"
        placed, unplaced = zone_name(network, audience), zone_name(network, f"unplaced/{audience}")
        if placed not in self.zones:
            self.zones[placed], self.zones[unplaced] = {}, {}
            for name in self._directory.names(caller, network, nearness):
                if address := self._addresses.get((network, name)):
                    replicas = self._directory.replicas(caller, network, name)
                    self.zones[placed][name] = Service(address, replicas)
                elif nearness is not Nearness.SHARED:
                    self.zones[unplaced][name] = Service("", ())
        return placed, unplaced
