"""The ports that a service publishes. Each carries TCP and UDP alike."""

from ipaddress import ip_address

from roost.formats.compose.translate.part import Part
from roost.model.job import Port
from roost.model.network import DEFAULT_HOST_NETWORK, INGRESS, LOOPBACK, LOOPBACK_ADDRESS
from roost.model.problem import quoted


def published_ports(service: Part) -> list[Port]:
    ports: dict[str, Port] = {}
    for given in service["ports"]:
        given["protocol"].one_of("tcp", "udp")
        target, number, where = given["target"].count(), _number(given), _host_network(given)
        label = f"p{number}" if number else f"to{target}"
        if where != INGRESS:
            label += "_" + ("host" if where == DEFAULT_HOST_NETWORK else where.replace(".", "_"))
        port = given.gives(Port(label=label, value=number, to=target, host_network=where))
        if (first := ports.setdefault(label, port)) != port:
            given.error(
                f"leads from {number} to {target}, but another port leads from there to"
                f" {first.to}; TCP and UDP of one number go to the same place"
            )
    return sorted(ports.values(), key=lambda each: (each.to, each.label))


def check_ingress_is_not_shared(ports: list[tuple[Part, Port]]) -> None:
    """For the ports of a whole stack, each with its service."""
    owners = {port.value: service for service, port in ports[::-1] if port.is_ingress}
    for service, port in ports:
        owner = owners.get(port.value)
        if port.value and owner is not None and owner.name != service.name:
            given = service.giver_of(port) or service["ports"]
            given.error(f"service {quoted(owner.name)} has port {port.value}, on every node")


def _number(port: Part) -> int:
    """0 leaves it to Roost."""
    first, _, last = port["published"].text.partition("-")
    if first and not (first.isdecimal() and len(first) <= 5):
        port["published"].wrong("it must be a port's number, or a range of them")
        return 0
    if last and last != first:
        port["published"].warn(f"is a range for one port, and Roost takes its first, {first}")
    return int(first or 0)


def _host_network(port: Part) -> str:
    mode, given = port["mode"].one_of("ingress", "host"), port["host_ip"]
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
