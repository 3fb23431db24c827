"""A pretend kernel: the truth about who has an address, who is let in, and what is balanced to.

It outlives a paused or crashed agent, but not a loss of power.
"""

from collections.abc import Callable

from roost.model.encryption import Encryption
from roost.model.overlay import Member, Overlay, ServiceEntry
from roost.runner.events import Wire, Wired


class Kernel:
    def __init__(self, name: str) -> None:
        self.name = name
        self.interfaces: dict[str, tuple[int, ...]] = {}  # Each allocation's addresses.
        self.overlay: Overlay | None = None
        self.on_change: Callable[[Kernel], None] = lambda _: None

    @property
    def members(self) -> tuple[Member, ...]:
        return self.overlay.members if self.overlay else ()

    @property
    def services(self) -> tuple[ServiceEntry, ...]:
        return self.overlay.services if self.overlay else ()

    @property
    def encryption(self) -> Encryption | None:
        return self.overlay.encryption if self.overlay else None

    def lets_in(self, node_id: str) -> bool:
        peers = self.overlay.peers if self.overlay else ()
        return any(each.node_id == node_id and not each.fenced for each in peers)

    def balances_to(self, allocation_id: str) -> bool:
        serving = (each for each in self.members if each.id == allocation_id and each.serving)
        return any(self.lets_in(each.node_id) for each in serving)

    def remove_unwanted(self, wire: Wire) -> None:
        wanted = {each.id for each in wire.namespaces}
        self.interfaces = {id: each for id, each in self.interfaces.items() if id in wanted}

    def program(self, wire: Wire) -> Wired:
        if wire.confirmed or self.overlay:
            self.overlay = wire.overlay
        for each in wire.namespaces if wire.confirmed else ():
            self.interfaces[each.id] = tuple(place.address for place in each.attachments)
        self.on_change(self)
        return Wired(withheld=tuple(n.id for n in wire.namespaces if n.id not in self.interfaces))

    def lose_power(self) -> None:
        self.interfaces, self.overlay = {}, None
