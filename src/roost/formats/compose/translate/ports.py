"""The ports that a service publishes, each for the protocols that the file names."""

from collections import defaultdict
from collections.abc import Iterator
from ipaddress import ip_address
from itertools import groupby

from msgspec.structs import replace

from roost.formats.compose.translate.part import Part
from roost.model.job import Port
from roost.model.network import DEFAULT_HOST_NETWORK, INGRESS, LOOPBACK, LOOPBACK_ADDRESS
from roost.model.ports import clashes
from roost.model.problem import quoted

_MOST_APART = 128  # Up to this many, the ports of a range each have a label and variables.

_Given = dict[Port, Part]


def published_ports(service: Part, usual_address: Part) -> list[Port]:
    """`usual_address` is for the ports that have no `host_ip`."""
    by_label: defaultdict[str, _Given] = defaultdict(dict)
    for given in service["ports"]:
        port = _port(given, given["host_ip"] or usual_address)
        if rival := next((e for e in by_label[port.label] if e.protocol == port.protocol), None):
            if rival != port:
                given.error(
                    f"leads from {port.span} to {port.to}, but another port leads from there to"
                    f" {rival.to}"
                )
        else:
            by_label[port.label][port] = given
    singles = {port: given for each in by_label.values() for port, given in _paired(each).items()}
    ports = [given.gives(port) for port, given in _with_ranges(singles)]
    return sorted(ports, key=lambda each: (each.to, each.label))


def check_ingress_is_not_shared(ports: list[tuple[Part, Port]]) -> None:
    """For the ports of a whole stack, each with its service."""
    static = [(each, each[1].span) for each in ports if each[1].value]
    for first, second, shared in clashes(static):
        (owner, ingress), (service, port) = (
            (first, second) if first[1].is_ingress else (second, first)
        )
        if ingress.is_ingress and owner.name != service.name:
            given = service.giver_of(port) or service["ports"]
            given.error(f"service {quoted(owner.name)} has port {shared}, on every node")


def _port(given: Part, address: Part) -> Port:
    target, number = given["target"].count(), _number(given)
    where = _host_network(given["mode"].one_of("ingress", "host"), address)
    label = f"p{number}" if number else f"to{target}"
    if where != INGRESS:
        label += "_" + ("host" if where == DEFAULT_HOST_NETWORK else where.replace(".", "_"))
    protocol = given["protocol"].one_of("tcp", "udp")
    return Port(label=label, value=number, to=target, host_network=where, protocol=protocol)


def _paired(namesakes: _Given) -> _Given:
    """TCP and UDP of one number are one port if they lead to one place, or get two labels."""
    if len(namesakes) == 1:
        return namesakes
    tcp, udp = sorted(namesakes, key=lambda each: each.protocol)
    if tcp.to == udp.to:
        return {replace(tcp, protocol=""): namesakes[tcp]}
    return {tcp: namesakes[tcp], replace(udp, label=f"{udp.label}_udp"): namesakes[udp]}


def _with_ranges(singles: _Given) -> Iterator[tuple[Port, Part]]:
    def run_of(numbered: tuple[int, Port]) -> tuple[object, ...]:
        position, port = numbered
        return port.host_network, port.protocol, port.value - position, port.to - position

    ordered = sorted(singles, key=lambda each: (each.host_network, each.protocol, each.value))
    for _, numbered in groupby(enumerate(ordered), run_of):
        run = [port for _, port in numbered]
        if len(run) > _MOST_APART:
            yield replace(run[0], count=len(run)), singles[run[0]]
        else:
            yield from ((port, singles[port]) for port in run)


def _number(port: Part) -> int:
    """0 leaves it to Roost."""
    first, _, last = port["published"].text.partition("-")
    if first and not (first.isdecimal() and len(first) <= 5):
        port["published"].wrong("it must be a port's number, or a range of them")
        return 0
    if last and last != first:
        port["published"].warn(f"is a range for one port, and Roost takes its first, {first}")
    return int(first or 0)


def _host_network(mode: str, given: Part) -> str:
    try:
        address = ip_address(given.text.strip("[]") or 0)
    except ValueError:
        given.wrong("it must be an IP address")
        return LOOPBACK
    if address.is_unspecified:
        return INGRESS if mode == "ingress" else DEFAULT_HOST_NETWORK
    if address.version != 4:
        given.wrong("ports are published on IPv4 addresses only")
    elif str(address) != LOOPBACK_ADDRESS:
        given.warn(
            f"the service waits for a node that has {address} and names it:"
            f" `roost node --host-network {address}={address}`"
        )
        return str(address)
    return LOOPBACK
