"""Published ports as ranges that do not overlap, and those of them that the machine serves itself.

Neighbouring ports that lead to the same place are one range, so ten thousand cost what one does.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import pairwise
from typing import NamedTuple

from roost.model.ports import HostPort, PortRange

VXLAN_PORT = 4789
TUNNEL = HostPort(VXLAN_PORT, "udp")  # Roost's own, even before a tunnel listens on it.


class Backend(NamedTuple):
    address: str
    shift: int = 0  # What is added to the port's number.


class Forward(NamedTuple):
    """Ports of the node that one allocation has."""

    address: str  # Empty for all of the node's.
    span: PortRange
    backend: Backend | None  # None while it is not serving.


class PortFront(NamedTuple):
    """What clients connect to, by one protocol."""

    address: str
    span: PortRange


PortFronts = dict[PortFront, list[Backend]]


def port_fronts(forwards: Iterable[Forward]) -> PortFronts:
    """Forwards overlap where several replicas, or two versions of a job, have a port."""
    lanes = defaultdict[tuple[str, str], list[Forward]](list)
    for each in forwards:
        for protocol in each.span.protocols:
            lanes[each.address, protocol].append(each)
    return {
        PortFront(address, PortRange(first, last, protocol)): backends
        for (address, protocol), lane in sorted(lanes.items())
        for first, last, backends in _split(lane)
    }


def _split(forwards: list[Forward]) -> list[tuple[int, int, list[Backend]]]:
    starting = defaultdict[int, list[Forward]](list)
    for each in forwards:
        starting[each.span.first].append(each)
    parts: list[tuple[int, int, list[Backend]]] = []
    covering: list[Forward] = []
    for first, end in pairwise(sorted({*starting, *(each.span.last + 1 for each in forwards)})):
        covering = [each for each in covering if each.span.last >= first] + starting[first]
        backends = sorted({each.backend for each in covering if each.backend})
        if covering and parts and parts[-1][1:] == (first - 1, backends):
            parts[-1] = (parts[-1][0], end - 1, backends)
        elif covering:
            parts.append((first, end - 1, backends))
    return parts


def conflicts(fronts: Collection[PortFront], served: Iterable[HostPort]) -> set[HostPort]:
    """Those of the machine's own ports that a front would take."""
    return {port for port in served if any(port.is_among(*each) for each in fronts)}
