"""Port numbers with their protocol, as jobs ask for them and as a machine serves them."""

from typing import NamedTuple

from roost.model.record import Record

PROTOCOLS = ("tcp", "udp")


class PortRange(NamedTuple):
    """Most are a single port."""

    first: int
    last: int
    protocol: str = ""  # Empty for TCP and UDP alike.

    def __str__(self) -> str:
        numbers = f"{self.first}-{self.last}" if self.last > self.first else str(self.first)
        return f"{numbers}/{self.protocol}" if self.protocol else numbers

    @property
    def numbers(self) -> range:
        return range(self.first, self.last + 1)

    @property
    def protocols(self) -> tuple[str, ...]:
        return (self.protocol,) if self.protocol else PROTOCOLS

    @property
    def key(self) -> int | str:
        """Of its row. A single port of both protocols has always been stored under its number."""
        return self.first if self.first == self.last and not self.protocol else str(self)

    def overlap(self, other: "PortRange") -> "PortRange | None":
        first, last = max(self.first, other.first), min(self.last, other.last)
        if first > last or (self.protocol and other.protocol and self.protocol != other.protocol):
            return None
        return PortRange(first, last, self.protocol or other.protocol)


class HostPort(Record, frozen=True, order=True):
    """One that a program of the machine listens on."""

    number: int
    protocol: str
    address: str = ""  # Empty for all of the machine's.

    @property
    def span(self) -> PortRange:
        return PortRange(self.number, self.number, self.protocol)

    def covers(self, address: str) -> bool:
        """An empty `address` stands for any."""
        return not address or self.address in ("", address)
