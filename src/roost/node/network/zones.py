"""What the resolver answers to each allocation. Nearer names come first, on whichever network."""

from collections.abc import Sequence

from roost.model.network import address_text
from roost.model.overlay import Overlay
from roost.node.network.directory import Directory, Nearness, Scope
from roost.resolver.wire import Service, zone_name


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
