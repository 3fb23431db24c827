"""What a node has and an allocation takes."""

from roost.model.network import DEFAULT_HOST_NETWORK
from roost.model.ports import PortRange
from roost.model.record import Record


class Resources(Record, frozen=True):
    cpu_mhz: int
    memory_mb: int
    disk_mb: int


class PortLease(Record, frozen=True):
    """A port on one of the node's addresses, held by one allocation until it has ended."""

    label: str
    value: int
    to: int = 0
    static: bool = False
    task: str = ""  # Set where the job asks in the older way, inside a task's resources.
    host_network: str = DEFAULT_HOST_NETWORK
    address: str = ""  # The node's on that network. Empty for its usual one, which may change.
    protocol: str = ""  # Empty for TCP and UDP alike.
    count: int = 1  # Of a range, which begins at `value` and at `to`.

    @property
    def inside(self) -> int:
        """The port in the allocation's namespace."""
        return self.to if self.to > 0 else self.value

    @property
    def span(self) -> PortRange:
        return PortRange(self.value, self.value + self.count - 1, self.protocol)

    @property
    def publication_key(self) -> int | str:
        """Of an ingress port."""
        return self.span.key if self.static else self.value
