"""Port numbers with their protocol, as jobs ask for them and as a machine serves them."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeVar

from roost.model.record import Record

PROTOCOLS = ("tcp", "udp")

T = TypeVar("T")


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


def clashes(holders: Iterable[tuple[T, PortRange]]) -> Iterator[tuple[T, T, PortRange]]:
    """Pairs of holders, with what they have in common.

    Not every pair, which could be millions, but at least one for each holder that has a clash.
    """
    furthest: dict[str, tuple[T, PortRange]] = {}  # By protocol.
    for holder, span in sorted(holders, key=lambda each: each[1].first):
        earlier = [furthest[each] for each in span.protocols if each in furthest]
        for position, (rival, reach) in enumerate(earlier):
            is_repeat = position and rival is earlier[0][0]
            if not is_repeat and (shared := span.overlap(reach)):
                yield rival, holder, shared
        for protocol in span.protocols:
            if protocol not in furthest or furthest[protocol][1].last < span.last:
                furthest[protocol] = (holder, span)


class HostPort(Record, frozen=True, order=True):
    """One that a program of the machine listens on."""

    number: int
    protocol: str
    address: str = ""  # Empty for all of the machine's.

    @property
    def span(self) -> PortRange:
        return PortRange(self.number, self.number, self.protocol)

    def is_among(self, address: str, span: PortRange) -> bool:
        """An empty `address` stands for any."""
        return (not address or self.address in ("", address)) and bool(self.span.overlap(span))
